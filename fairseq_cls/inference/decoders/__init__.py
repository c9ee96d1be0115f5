"""Beam search, by fairseq or by CTranslate2."""
