"""Whole pretrained sequence-to-sequence models: T5, mT5, BART, mBART, M2M and NLLB."""
