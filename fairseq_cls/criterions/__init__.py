"""Criteria that are registered with fairseq, and the terms that they sum."""

import fairseq_cls.patches  # noqa: F401
from fairseq_cls.criterions import named_sums, terms  # noqa: F401
from fairseq_cls.criterions.teaching import TeachingCriterion
from fairseq_cls.criterions.term import LossTerm, register_term

__all__ = ["LossTerm", "TeachingCriterion", "register_term"]
