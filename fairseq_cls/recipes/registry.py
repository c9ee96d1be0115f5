"""The recipes that `run` knows, by name. Listing them needs no torch."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from fairseq_cls.errors import UserError

if TYPE_CHECKING:
    from fairseq_cls.recipes.plan import Planner
    from fairseq_cls.runs.system import System

    Plans = Callable[[Planner], System]

# These name other things in a run folder, or in --set.
_RESERVED = ("steps", "all", "student", "teacher", "translator", "decoding")


class Recipe(NamedTuple):
    name: str
    plan: Plans
    zero_shot: bool
    """Whether its teacher is the target-language summarizer."""


_RECIPES: dict[str, Recipe] = {}


def recipe(name: str, *, zero_shot: bool = False) -> Callable[[Plans], Plans]:
    """Register a function that returns `steps.student(...)` as the recipe `name`.

    The student learns from triples or, with `zero_shot`, from back-translated documents.
    """

    def register(plan: Plans) -> Plans:
        if not re.fullmatch(r"\w[\w-]*", name) or name in (*_RESERVED, *_RECIPES):
            raise UserError(
                f"A recipe cannot be called {name!r}. Give it an unused name of letters, digits "
                "and hyphens."
            )
        _RECIPES[name] = Recipe(name, plan, zero_shot)
        return plan

    return register


def find_recipes(names: Sequence[str]) -> list[Recipe]:
    if unknown := [name for name in names if name not in _RECIPES]:
        raise UserError(f"There is no recipe {unknown[0]}. Choose from {', '.join(_RECIPES)}.")
    return [_RECIPES[name] for name in dict.fromkeys(names)]
