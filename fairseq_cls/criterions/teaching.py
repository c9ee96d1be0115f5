"""The base of criteria that have teachers, ours and a plugin's."""

import math
from collections.abc import Sequence
from typing import Any, ClassVar

from fairseq.criterions.label_smoothed_cross_entropy import LabelSmoothedCrossEntropyCriterion
from fairseq.logging import metrics
from torch import Tensor

from fairseq_cls.criterions.term import TERMS, Batch, LossTerm

CriterionOutput = tuple[Tensor, int, dict[str, Any]]
_BIT = math.log(2)


class TeachingCriterion(LabelSmoothedCrossEntropyCriterion):
    """Such a criterion implies our task and its defaults."""

    terms: ClassVar[tuple[str, ...]] = ()
    """The names of the sums of `output` that are logged."""
    revision: ClassVar[int] = 0
    """As that of a `LossTerm`."""
    summands: Sequence[LossTerm] = (LossTerm(None),)
    """The task provides what these need: by default, the teacher of --teacher."""

    def output(self, sample: Batch, loss: Tensor, **sums: Tensor) -> CriterionOutput:
        sample_size = sample["nsentences" if self.sentence_avg else "ntokens"]
        logs = {name: value.detach() for name, value in {"loss": loss, **sums}.items()}
        counts = {name: sample[name] for name in ("ntokens", "nsentences")}
        return loss, sample_size, {**logs, **counts, "sample_size": sample_size}

    @classmethod
    def reduce_metrics(cls, logging_outputs: list[dict[str, Any]]) -> None:
        super().reduce_metrics(logging_outputs)
        per_row = tuple(name for term in TERMS.values() for name in term.per_row)
        for name in filter(cls.is_logged, {key: None for log in logging_outputs for key in log}):
            # fairseq logs the loss in bits. Its terms get that scale, so that they add up to it.
            count, unit = ("nsentences", 1) if name.startswith(per_row) else ("sample_size", _BIT)
            total, size = (sum(log.get(key, 0) for log in logging_outputs) for key in (name, count))
            metrics.log_scalar(name, total / size / unit, size, round=3)

    @classmethod
    def is_logged(cls, name: str) -> bool:
        return name in cls.terms
