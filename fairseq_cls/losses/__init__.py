"""Pure functions of tensors. They need torch, and know nothing of fairseq."""

from fairseq_cls.losses.sinkhorn import SinkhornResult, sinkhorn_divergence

__all__ = ["SinkhornResult", "sinkhorn_divergence"]
