"""Joining the teacher's pieces of a document to the student's pieces of its pseudo-source.

The translator is forced to write each sentence's translation, and its attention is carried from
its own pieces to theirs through character offsets.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fairseq_cls.data.codec import Codec
from fairseq_cls.inference.device import in_batches
from fairseq_cls.inference.translation.documents import PseudoSource
from fairseq_cls.inference.translation.translator import Attention, Translator
from fairseq_cls.text.spans import Span, match_spans

_CHARACTERS_PER_PIECE = 8  # of a sentence and its translation together, roughly


class Alignment(NamedTuple):
    """Both forms are described in `fairseq_cls.data.links`."""

    lengths: tuple[int, int]
    """Of the teacher's and the student's document as they are stored, with their end marks."""
    positions: list[int]
    attention: list[int]
    """Empty unless it was asked for."""


def align_documents(
    translator: Translator,
    documents: Sequence[tuple[str, PseudoSource]],
    teacher: Codec,
    student: Codec,
    *,
    dense: bool,
) -> list[Alignment]:
    linkers = [_Linker(text, pseudo, teacher, student, dense) for text, pseudo in documents]
    jobs = [(linker, sentence) for linker in linkers for sentence in linker.sentences]
    pairs = [linker.texts(*sentence) for linker, sentence in jobs]
    sizes = [len(original) + len(translation) for original, translation in pairs]
    budget = translator.batch_pieces * _CHARACTERS_PER_PIECE
    attentions = in_batches(translator.attend, pairs, sizes, budget)
    for (linker, (ours, theirs)), attention in zip(jobs, attentions, strict=True):
        linker.add(attention, ours[0], theirs[0])
    return [linker.alignment() for linker in linkers]


def unaligned(document: str, source: str, teacher: Codec, student: Codec) -> Alignment:
    """For a source-language document that is no translation."""
    return _Linker(document, PseudoSource(source, [], 0, 0), teacher, student, False).alignment()


class _Linker:
    """Gathers one document's links, a sentence at a time."""

    def __init__(
        self, document: str, pseudo: PseudoSource, teacher: Codec, student: Codec, dense: bool
    ) -> None:
        self._document, self._source = document, pseudo.text
        self._teacher, self._student = teacher.spans(document), student.spans(pseudo.text)
        self._positions = np.full(len(self._teacher), -1)
        shape = len(self._teacher), len(self._student)
        self._weights = np.zeros(shape, np.float32) if dense else None
        read = [spans[-1][1] if spans else 0 for spans in (self._teacher, self._student)]
        self.sentences = [
            (ours, theirs)
            for ours, theirs in pseudo.sentences
            if ours[0] < read[0] and theirs[0] < min(theirs[1], read[1])
        ]
        """Those that have a translation, and that truncation leaves some of in both languages."""

    def texts(self, ours: Span, theirs: Span) -> tuple[str, str]:
        return self._document[slice(*ours)], self._source[slice(*theirs)]

    def add(self, attention: Attention, document_start: int, source_start: int) -> None:
        if not attention.weights.size:
            return
        columns = match_spans(self._teacher, attention.original, -document_start)
        rows = match_spans(attention.translation, self._student, source_start)
        inside = np.flatnonzero(columns >= 0)
        weights = attention.weights[:, columns[inside]]
        # The best step is found before truncation, so a word whose translation was cut off is
        # left unaligned, and not pinned to some other word.
        self._positions[inside] = rows[weights.argmax(axis=0)]
        if self._weights is not None:
            np.add.at(self._weights, (inside, rows[rows >= 0, None]), weights[rows >= 0])

    def alignment(self) -> Alignment:
        triples = []
        if self._weights is not None:
            thousandths = np.rint(1000 * self._weights).astype(int)
            linked = thousandths.nonzero()
            triples = np.column_stack([*linked, thousandths[linked]]).ravel().tolist()
        lengths = len(self._teacher) + 1, len(self._student) + 1
        return Alignment(lengths, self._positions.tolist(), triples)
