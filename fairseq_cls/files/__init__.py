"""Bytes and formats: reading what users save, and writing whole or not at all."""
