"""The recipes. Each plans the steps of one system. Listing them needs no torch."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar

from fairseq_cls.errors import UserError

if TYPE_CHECKING:
    from fairseq_cls.recipes.experiment import System
    from fairseq_cls.recipes.supervised import Supervised
    from fairseq_cls.recipes.zero_shot import ZeroShot

CROSS_ENTROPY = ("--criterion", "label_smoothed_cross_entropy")
_Steps = TypeVar("_Steps")


def monolingual(steps: Supervised) -> System:
    return steps.teacher()


def ncls(steps: Supervised) -> System:
    return steps.student("ncls", CROSS_ENTROPY, taught=False)


def sinkhorn(steps: Supervised) -> System:
    flags = ("--criterion", "sinkhorn_kd", "--kd-weight", steps.kd_weight)
    return steps.student("sinkhorn", flags, taught=True)


def monolingual_target(steps: ZeroShot) -> System:
    return steps.teacher()


def pseudo_source(steps: ZeroShot) -> System:
    return steps.student("pseudo-source", teach=None)


def teach_generation(steps: ZeroShot) -> System:
    return steps.student("teach-generation", teach="generation")


def teach_attention(steps: ZeroShot) -> System:
    return steps.student("teach-attention", teach="attention")


def gen_attn(steps: ZeroShot) -> System:
    return steps.student("gen-attn", teach="both")


def _by_name(*recipes: Callable[[_Steps], System]) -> dict[str, Callable[[_Steps], System]]:
    return {recipe.__name__.replace("_", "-"): recipe for recipe in recipes}


SUPERVISED = _by_name(monolingual, ncls, sinkhorn)
ZERO_SHOT = _by_name(monolingual_target, pseudo_source, teach_generation, teach_attention, gen_attn)


def check_recipes(names: list[str]) -> None:
    known = [*SUPERVISED, *ZERO_SHOT]
    if unknown := [name for name in names if name not in known]:
        raise UserError(f"There is no recipe {unknown[0]}. Choose from {', '.join(known)}.")
