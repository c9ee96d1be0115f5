"""Text files, and text as pieces, with neither torch nor fairseq."""
