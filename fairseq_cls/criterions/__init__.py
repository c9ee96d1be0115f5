"""Criteria registered with fairseq. They only wire losses together."""

from fairseq_cls.compat import import_fairseq_quietly

import_fairseq_quietly()

from fairseq_cls.criterions.gen_attn_teach import GenAttnTeachCriterion  # noqa: E402
from fairseq_cls.criterions.sinkhorn_kd import SinkhornKDCriterion  # noqa: E402

TEACHING_CRITERIA = {"sinkhorn_kd": SinkhornKDCriterion, "gen_attn_teach": GenAttnTeachCriterion}
"""The criteria that need a teacher, and that imply our task and its defaults."""
