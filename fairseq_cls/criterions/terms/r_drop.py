"""Agreeing with oneself under another dropout (Liang et al. 2021)."""

from typing import Any

from fairseq_cls.criterions.term import Batch, LossTerm, Sums, register_term
from fairseq_cls.models.teacher_student import NetworkOutput


@register_term("r_drop")
class RDrop(LossTerm):
    """The KL divergence in both directions.

    The two passes are alike, so the second needs no gradient: its mean would be that of the first.
    """

    needs_teacher, needs_second_pass = False, True

    def __call__(self, batch: Batch, student: NetworkOutput, teacher: Any) -> Sums:
        ours, theirs = student.packed_log_probs, teacher.packed_log_probs
        divergence = ((ours.exp() - theirs.exp()) * (ours - theirs)).sum(dim=1)
        return {self.name: divergence.where(student.packing.pack(student.mask), 0).sum()}
