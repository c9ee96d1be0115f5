"""Translators, documents sentence by sentence, and their alignments."""
