"""Pure functions of tensors. They need torch, and know nothing of fairseq."""

from fairseq_cls.losses.relay import relay_attention
from fairseq_cls.losses.sinkhorn import SinkhornResult, sinkhorn_divergence

__all__ = ["SinkhornResult", "relay_attention", "sinkhorn_divergence"]
