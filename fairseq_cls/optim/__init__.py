"""The optimizer that is registered with fairseq."""

import fairseq_cls.patches  # noqa: F401
