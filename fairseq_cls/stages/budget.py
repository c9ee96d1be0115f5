"""The time that a run expects to take, and the effort at which it keeps within --minutes."""

import math
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from fairseq_cls.stages.pace import Lengths, Pace

PLANNED_SHARE = 0.85  # the rest is for a slower machine, and for loading and scoring
_START_SECONDS = 12.0
_FEWEST_UPDATES = 20
_LEAST_EFFORT = 0.001


class Source(NamedTuple):
    """Rows that a stage learns from."""

    column: Hashable
    """Stages that read the same share what frozen layers make of it."""
    rows: int
    lengths: Lengths


@dataclass(frozen=True)
class Training:
    pace: Pace
    sources: Sequence[Source]
    wanted: int
    """Its updates, were there time for all."""
    batch: int
    """The rows of one update, on one process."""
    overhead: float
    """What teachers add to an update, as a factor."""
    is_preparatory: bool
    is_fixed: bool = False

    def updates(self, effort: float) -> int:
        """Where time is short, the stages that only prepare the last give way first."""
        if self.is_fixed:
            return self.wanted
        share = effort if self.is_preparatory else math.sqrt(effort)
        return max(round(self.wanted * share), min(self.wanted, _FEWEST_UPDATES))

    def passes(self, effort: float) -> float:
        return self.updates(effort) * self.batch / sum(each.rows for each in self.sources)

    def seconds(self, effort: float) -> float:
        passes = self.passes(effort)
        each = (
            self.pace.training(passes * rows / self.batch, passes * rows, lengths)
            for _, rows, lengths in self.sources
        )
        return _START_SECONDS + self.overhead * sum(each)


@dataclass
class Budget:
    minutes: float
    effort: float = 1.0
    """The share of their wanted updates that trainings get."""
    trainings: dict[Hashable, Training] = field(default_factory=dict)
    other_seconds: dict[Hashable, float] = field(default_factory=dict)

    def seconds(self, effort: float) -> float:
        passes, once = defaultdict[Hashable, float](float), dict[Hashable, float]()
        for each in self.trainings.values():
            for column, rows, lengths in each.sources:
                whole = each.pace.freezing(rows, lengths)
                passes[column] += whole * each.passes(effort)
                if not each.pace.machine.has_gpu:  # only a CPU keeps their output
                    once[column] = max(whole, once.get(column, 0))
        frozen = sum(min(every, once.get(column, every)) for column, every in passes.items())
        trained = sum(each.seconds(effort) for each in self.trainings.values())
        return frozen + trained + sum(self.other_seconds.values())

    def affordable_effort(self) -> float:
        """In steps of 5%, so that rounding on another machine gives the same."""
        effort = 1.0
        while effort > _LEAST_EFFORT and self.seconds(effort) > PLANNED_SHARE * 60 * self.minutes:
            effort *= 0.95
        return effort
