"""ROUGE, with neither torch nor fairseq."""
