"""Checkpoints and model folders."""

import fairseq_cls.patches  # noqa: F401
