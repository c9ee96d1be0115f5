"""The user's table of documents and summaries, with neither torch nor fairseq."""
