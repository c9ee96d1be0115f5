"""Pretrained encoder-decoders: T5, mT5, BART, mBART, M2M and NLLB."""
