"""The settings of a search."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

from fairseq_cls.errors import UserError, check_range
from fairseq_cls.files.storage import check_kinds


@dataclass(frozen=True)
class Decoding:
    """Lengths count pieces."""

    beam: int = 5
    min_length: int = 1
    max_length: int | None = None
    """None for the longest summary that the model was trained on."""
    length_penalty: float = 1.0
    no_repeat_ngram: int = 3
    gnmt_penalty: bool = False
    """Divide by ((5 + length) / 6) ** length_penalty, and not by length ** length_penalty."""
    samples: int = 0
    """A network that copies draws so many, and takes their consensus. With 0 it uses the beam.

    `length_penalty` is then the weight of recall against precision.
    """

    @classmethod
    def stored(cls, settings: Mapping[str, Any]) -> "Decoding":
        """Raises a TypeError for one that a model folder cannot have."""
        decoding = cls(**settings)
        check_kinds(vars(decoding), **{field.name: field.type for field in fields(cls)})
        if (
            decoding.beam < 1
            or min(decoding.min_length, decoding.no_repeat_ngram, decoding.samples) < 0
        ):
            raise TypeError("a number of its search is too low")
        return decoding

    def changed(self, **changes: Any) -> "Decoding":
        """A bound on length that is not among `changes` gives way to one that is.

        So do samples to a beam.
        """
        new = replace(replace(self, samples=0) if "beam" in changes else self, **changes)
        longest = new.max_length or math.inf
        if "min_length" not in changes:
            return new.within(longest)
        is_in_the_way = "max_length" not in changes and new.min_length > longest
        return replace(new, max_length=None) if is_in_the_way else new

    def within(self, longest: float) -> "Decoding":
        """A minimum of half the maximum leaves room to end a sentence."""
        return self if self.min_length < longest else replace(self, min_length=int(longest) // 2)

    def longest(self, trained: int) -> int:
        """For a model that was trained on summaries of up to that length, with their end mark."""
        return max(trained - 1, self.min_length) if self.max_length is None else self.max_length

    def score(self, log_prob: float, length: int) -> float:
        """What ranks finished hypotheses."""
        divisor = (5 + length) / 6 if self.gnmt_penalty else length
        return float(log_prob / divisor**self.length_penalty)


def parse_decoding(texts: Mapping[str, str]) -> dict[str, Any]:
    """Fields of `Decoding`, from their names and values as a command line has them."""
    kinds = {field.name.replace("_", "-"): field.type for field in fields(Decoding)}
    changes: dict[str, Any] = {}
    for name, text in texts.items():
        if name not in kinds:
            raise UserError(f"There is no decoding.{name}. Choose from {', '.join(kinds)}.")
        try:
            if kinds[name] is bool:
                value: float = {"true": True, "false": False}[text.lower()]
            else:
                value = float(text) if kinds[name] is float else int(text)
        except (KeyError, ValueError):
            wanted = "true or false" if kinds[name] is bool else "a number"
            raise UserError(f"decoding.{name} is {text!r}. Give {wanted}.") from None
        if kinds[name] is not float:
            check_range(f"decoding.{name}", value, int(name in ("beam", "max-length")))
        changes[name.replace("-", "_")] = value
    check_range("decoding.min-length", changes.get("min_length", 0), 0, changes.get("max_length"))
    return changes
