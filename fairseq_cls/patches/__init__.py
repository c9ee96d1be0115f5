"""Every change to fairseq."""
