"""The recipes that `run` knows, by name. Listing them needs no torch."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Sequence
from typing import TYPE_CHECKING, NamedTuple

from fairseq_cls.errors import UserError

if TYPE_CHECKING:
    from fairseq_cls.recipes.plan import Model, Plan

    Plans = Callable[[Plan], Model]

# These name other things in a run folder, or in --set.
_RESERVED = ("steps", "all", "student", "teacher", "translator", "decoding")


class Recipe(NamedTuple):
    name: str
    plan: Plans
    zero_shot: bool
    """Whether its teacher is the target-language summarizer."""
    from_scratch: bool = False
    """Whether it cannot take a backbone, so that none is chosen for its run."""


_RECIPES: dict[str, Recipe] = {}


def recipe(
    name: str, *, zero_shot: bool = False, from_scratch: bool = False
) -> Callable[[Plans], Plans]:
    """Register a function that takes a `Plan` and returns a model, as the recipe `name`.

    A `zero_shot` recipe learns from no summary of a source-language document.
    """

    def register(plan: Plans) -> Plans:
        check_name(name, "recipe", _RECIPES)
        _RECIPES[name] = Recipe(name, plan, zero_shot, from_scratch)
        return plan

    return register


def check_name(name: str, of: str, taken: Collection[str]) -> None:
    if not re.fullmatch(r"\w[\w-]*", name) or name in (*_RESERVED, *taken):
        raise UserError(f"A {of} cannot be called {name!r}. Give an unused name, such as my-{of}.")


def find_recipes(names: Sequence[str]) -> list[Recipe]:
    if unknown := [name for name in names if name not in _RECIPES]:
        raise UserError(f"There is no recipe {unknown[0]}. Choose from {', '.join(_RECIPES)}.")
    return [_RECIPES[name] for name in dict.fromkeys(names)]
