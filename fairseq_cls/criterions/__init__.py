"""Criteria registered with fairseq. They only wire losses together."""

from fairseq_cls.criterions.sinkhorn_kd import SinkhornKDCriterion

TEACHING_CRITERIA = {"sinkhorn_kd": SinkhornKDCriterion}
"""The criteria that need a teacher, and that imply our task and its defaults."""
