"""Teaching the next word's distribution (Duan et al. 2019, eq. 1)."""

from typing import NamedTuple

import torch
from torch import Tensor


class GenerationLoss(NamedTuple):
    cross_entropy: Tensor
    """Of the student's distribution under the teacher's, at each position."""
    kl: Tensor
    """The same less the teacher's entropy, so 0 where they agree. It has no gradient."""


def generation_loss(student_log_probs: Tensor, teacher_logits: Tensor) -> GenerationLoss:
    """Both are (..., vocabulary). Only the student gets a gradient."""
    teacher_log_probs = torch.log_softmax(teacher_logits.detach(), -1, student_log_probs.dtype)
    teacher = teacher_log_probs.exp()
    entropy = -teacher_log_probs.mul_(teacher).sum(dim=-1)
    del teacher_log_probs  # at the size of the vocabulary, each of these counts
    cross_entropy = -(teacher * student_log_probs).sum(dim=-1)
    return GenerationLoss(cross_entropy, cross_entropy.detach() - entropy)
