"""What back-translation needs of a translator."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

from fairseq_cls.text.spans import Span
from fairseq_cls.text.spelling import Speller


class Attention(NamedTuple):
    """Over a sentence and its translation, with no prefix, language tag, padding or end mark."""

    weights: np.ndarray
    """(translation, original) from the last decoder layer, averaged over heads."""
    original: Sequence[Span]
    translation: Sequence[Span]


class Translator(Protocol):
    reads: str
    """The language."""
    speller: Speller
    max_length: int
    """The most pieces that it is given at once."""
    batch_pieces: int

    @property
    def workers(self) -> int:
        """How many threads may call `generate` at once."""

    @property
    def symbols(self) -> Sequence[str]:
        """The pieces that it reads."""

    def save(self, folder: Path) -> None:
        """Fill the empty `folder`, from which it then opens with no network."""

    def spans(self, sentence: str) -> list[Span]:
        """The pieces that it would read."""

    def generate(self, sentences: Sequence[str], beam: int, longest: int) -> list[list[int]]:
        """Each translation's ids, without special ones. One of `longest` ids had not ended."""

    def decode(self, ids: Sequence[int]) -> str: ...

    def attend(self, pairs: Sequence[tuple[str, str]]) -> list[Attention]:
        """Its attention when it is forced to write each pair's second text from the first."""
