"""Distances between two summaries' pooled states: the ablations of Nguyen and Luu (2022)."""

import torch
from torch import Tensor


def pooled_distance(
    student: Tensor, teacher: Tensor, student_mask: Tensor, teacher_mask: Tensor, kind: str
) -> Tensor:
    """(B,) 1 minus the cosine, or the squared error per dimension; 0 where a side has no token.

    The arguments are those of `sinkhorn_divergence`, and `kind` is such as "max-mse".
    """
    pooling, _, measure = kind.partition("-")
    ours = _pool(student, student_mask, pooling)
    theirs = _pool(teacher.detach(), teacher_mask, pooling)
    if measure == "cosine":
        distance = 1 - torch.cosine_similarity(ours, theirs, dim=1)
    else:
        distance = (ours - theirs).square().mean(dim=1)
    return distance.where(student_mask.any(dim=1) & teacher_mask.any(dim=1), 0)


def _pool(states: Tensor, mask: Tensor, pooling: str) -> Tensor:
    states, real = states.to(torch.promote_types(states.dtype, torch.float32)), mask.unsqueeze(2)
    if pooling == "mean":
        return states.where(real, 0).sum(dim=1) / real.sum(dim=1).clamp(min=1)
    return states.where(real, -torch.inf).amax(dim=1).where(real.any(dim=1), 0)
