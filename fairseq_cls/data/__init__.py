"""Data folders and batches, built on fairseq."""

import fairseq_cls.patches  # noqa: F401
