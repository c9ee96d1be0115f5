"""A stage's objective, and the flags of fairseq-train that say it. Importing it needs no torch."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from fairseq_cls.runs.steps import from_step

if TYPE_CHECKING:
    from fairseq_cls.stages.stage import Network


class Term(NamedTuple):
    """One term of a stage's loss, by the name that it is registered under."""

    name: str
    teacher: Network | None = None
    weight: float = 1.0


CROSS_ENTROPY = (Term("cross_entropy"),)


def criterion_flags(terms: Sequence[Term], teacher: Network | None) -> list[object]:
    """A sum that has a name runs under it, and so takes its flags. `teacher` is --teacher."""
    if all(term.teacher in (None, teacher) for term in terms):
        match [(term.name, float(term.weight)) for term in terms]:
            case [("cross_entropy", 1)]:
                return ["--criterion", "label_smoothed_cross_entropy"]
            case [("cross_entropy", 1), ("sinkhorn", weight)]:
                return ["--criterion", "sinkhorn_kd", "--kd-weight", weight]
            case [("cross_entropy", 1), ("second_decoder", 1)]:
                return ["--criterion", "ncls_ms"]
            case [("cross_entropy", 1), ("translation", 1)]:
                return ["--criterion", "pivot"]
            case [("generation", 1)]:
                return ["--criterion", "gen_attn_teach", "--teach", "generation"]
            case [(("generation" | "cross_entropy") as first, weight), ("attention", rest)]:
                if math.isclose(weight + rest, 1):
                    teach = ["--teach", "both" if first == "generation" else "attention"]
                    return ["--criterion", "gen_attn_teach", *teach, "--generation-weight", weight]
    words = [
        f"{name}={weight}" + (f"@{from_step(own.folder)}" if own and own is not teacher else "")
        for name, own, weight in terms
    ]
    return ["--criterion", "sum_of_terms", "--terms", *words]
