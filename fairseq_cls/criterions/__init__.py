"""Criteria registered with fairseq. They only wire losses together."""

from fairseq_cls.compat import import_fairseq_quietly

import_fairseq_quietly()

from fairseq_cls.criterions import companions, gen_attn_teach, sinkhorn_kd  # noqa: E402, F401
from fairseq_cls.criterions.teaching import TeachingCriterion  # noqa: E402

__all__ = ["TeachingCriterion"]
