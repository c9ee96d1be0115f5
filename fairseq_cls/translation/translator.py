"""What back-translation needs of a translator, and calling one in batches."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol, TypeVar

import numpy as np

from fairseq_cls.models.device import within_memory
from fairseq_cls.text.spans import Span

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


class Attention(NamedTuple):
    """Over a sentence and its translation, with no prefix, language tag, padding or end mark."""

    weights: np.ndarray
    """(translation, original) from the last decoder layer, averaged over heads."""
    original: Sequence[Span]
    translation: Sequence[Span]


class Translator(Protocol):
    max_length: int
    """The most pieces that it is given at once."""
    batch_pieces: int

    def save(self, folder: Path) -> None:
        """Fill the empty `folder`, from which it then opens with no network."""

    def spans(self, sentence: str) -> list[Span]:
        """The pieces that it would read."""

    def generate(self, sentences: Sequence[str], beam: int, longest: int) -> list[list[int]]:
        """Each translation's ids, without special ones. One of `longest` ids had not ended."""

    def decode(self, ids: Sequence[int]) -> str: ...

    def attend(self, pairs: Sequence[tuple[str, str]]) -> list[Attention]:
        """Its attention when it is forced to write each pair's second text from the first."""


def in_batches(
    work: Callable[[Sequence[_Item]], list[_Result]],
    items: Sequence[_Item],
    sizes: Sequence[int],
    budget: int,
) -> list[_Result]:
    """`work` on batches of like sizes that hold at most `budget`. Results keep the items' order."""
    order = sorted(range(len(items)), key=lambda index: -sizes[index])
    results: dict[int, _Result] = {}
    while len(results) < len(order):
        start = len(results)
        batch = order[start : start + max(budget // max(sizes[order[start]], 1), 1)]
        results.update(
            zip(batch, within_memory(work, [items[index] for index in batch]), strict=True)
        )
    return [results[index] for index in range(len(items))]
