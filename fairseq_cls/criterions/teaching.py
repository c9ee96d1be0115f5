"""What our criteria share."""

import math
from collections.abc import Mapping
from typing import Any, ClassVar

from fairseq.criterions.label_smoothed_cross_entropy import LabelSmoothedCrossEntropyCriterion
from fairseq.logging import metrics
from torch import Tensor

from fairseq_cls.data.folder import DataFolder
from fairseq_cls.models.teacher_student import TeacherStudentModel
from fairseq_cls.store.trained import TrainedModel

CriterionOutput = tuple[Tensor, int, dict[str, Any]]


class SummingCriterion(LabelSmoothedCrossEntropyCriterion):
    """The base of our criteria, which imply our task and its defaults."""

    terms: ClassVar[tuple[str, ...]] = ()
    """The parts of the loss that are logged. Each is a sum over tokens."""
    revision: ClassVar[int] = 0
    """Raise it when the loss is corrected, and runs retrain what was trained with it."""

    def output(self, sample: Mapping[str, Any], loss: Tensor, **sums: Tensor) -> CriterionOutput:
        sample_size = sample["nsentences" if self.sentence_avg else "ntokens"]
        logs = {name: value.detach() for name, value in {"loss": loss, **sums}.items()}
        counts = {name: sample[name] for name in ("ntokens", "nsentences")}
        return loss, sample_size, {**logs, **counts, "sample_size": sample_size}

    @classmethod
    def reduce_metrics(cls, logging_outputs: list[dict[str, Any]]) -> None:
        super().reduce_metrics(logging_outputs)
        for name in cls.terms:
            # fairseq logs the loss in bits. Its terms get that scale, so that they add up to it.
            log_mean(logging_outputs, name, "sample_size", unit=math.log(2))


class TeachingCriterion(SummingCriterion):
    """The task attaches the teacher to the model of such a criterion."""

    compares_positions: ClassVar[bool] = False
    """Whether the teacher's and the student's summaries must be truncated alike."""
    links: str | None = None
    """The stream that joins the teacher's document to the student's, if one is needed."""

    def check_teacher(
        self, teacher: TrainedModel, student: TeacherStudentModel, folder: DataFolder
    ) -> None:
        """Refuse a teacher or data that this criterion cannot use."""


def log_mean(logs: list[dict[str, Any]], name: str, count: str, unit: float = 1) -> None:
    if any(name in log for log in logs):
        total, size = (sum(log.get(key, 0) for log in logs) for key in (name, count))
        metrics.log_scalar(name, total / size / unit, size, round=3)
