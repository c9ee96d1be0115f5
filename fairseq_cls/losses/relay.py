"""Carrying the teacher's attention over to the student's document (Duan et al. 2019, 3.3)."""

import torch
from torch import Tensor

from fairseq_cls.defaults import RELAY_K


def relay_attention(
    teacher_attention: Tensor, alignment: Tensor, source_length: int, k: int = RELAY_K
) -> Tensor:
    """Where the student should attend: the translations of the teacher's `k` favourite positions.

    Each gets 1/k, and two that share a translation add up. An unaligned position is never picked:
    with fewer than `k` aligned ones they share the mass, and with none the row is all 0.

    Args:
        teacher_attention: (B, summary, document).
        alignment: (B, document) source positions, or -1. Padding and the end mark must be -1.
        source_length: the padded length of the student's document.
    Returns:
        (B, summary, source_length), in fp32 or wider, with no gradient.
    """
    if k < 1:
        raise ValueError(f"k is {k}; it must be 1 or more")
    if teacher_attention.dim() != 3 or alignment.shape != teacher_attention.shape[::2]:
        raise ValueError(
            f"teacher_attention is {tuple(teacher_attention.shape)} and alignment is "
            f"{tuple(alignment.shape)}; they must be (B, summary, document) and (B, document)"
        )
    if alignment.is_cpu and (alignment >= source_length).any():  # a GPU would wait for this
        raise ValueError(
            f"alignment points at position {int(alignment.max())}, but source_length is "
            f"{source_length}; set positions that were truncated to -1"
        )
    attention = _widened(teacher_attention.detach())
    positions = alignment.long().unsqueeze(1).expand_as(attention)
    eligible = attention.masked_fill(positions < 0, -torch.inf)
    picks = positions.gather(2, eligible.topk(min(k, eligible.size(2))).indices)
    real = (picks >= 0).to(attention.dtype)
    shares = real / real.sum(dim=2, keepdim=True).clamp(min=1)
    target = attention.new_zeros(*attention.shape[:2], source_length)
    return target.scatter_add_(2, picks.clamp(min=0), shares)


def relay_densely(teacher_attention: Tensor, translator_attention: Tensor) -> Tensor:
    """The product of (B, summary, document) and (B, document, source), each row scaled to sum to 1.

    `translator_attention[b, j, i]` is the attention on j of the step that wrote i.
    """
    attention = _widened(teacher_attention.detach())
    with torch.autocast(attention.device.type, enabled=False):
        product = attention @ translator_attention.to(attention.dtype)
    return product / product.sum(dim=2, keepdim=True).clamp(min=torch.finfo(product.dtype).tiny)


def attention_distance(student_attention: Tensor, target: Tensor) -> Tensor:
    """(B, summary) Euclidean distances (eq. 2), and 0 where the target is all 0.

    The gradient is 0, not undefined, where the two agree.
    """
    distance: Tensor = torch.linalg.vector_norm(_widened(student_attention) - target, dim=2)
    return distance * target.any(dim=2)


def _widened(tensor: Tensor) -> Tensor:
    return tensor.to(torch.promote_types(tensor.dtype, torch.float32))
