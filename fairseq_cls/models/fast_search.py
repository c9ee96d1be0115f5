"""CTranslate2's beam search, made to give the results of fairseq's."""

from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import Any

import torch
from torch import Tensor

from fairseq_cls.data.side import Side
from fairseq_cls.models.device import in_batches
from fairseq_cls.models.search import BeamSearch, Decoding
from fairseq_cls.models.teacher_student import TeacherStudentModel


def token_names(ids: Iterable[int]) -> list[str]:
    """CTranslate2 takes strings. Ids in digits are unique, which a dictionary's need not be."""
    return list(map(str, ids))


class FastSearch(BeamSearch):
    """CTranslate2 gives a forbidden piece's probability to the others, and fairseq does not.

    So it searches with no rules, and fairseq redoes the rows that break one. Rounded weights
    cannot give fairseq's text anyway, and with those CTranslate2 applies the rules itself.
    """

    def __init__(
        self, network: TeacherStudentModel, target: Side, decoding: Decoding, translator: Any
    ) -> None:
        super().__init__(network, target, decoding)
        self._decoding, self._translator = decoding, translator
        # CTranslate2 would also forbid a repeat across the separator.
        self._own_rules = "int8" in translator.compute_type and target.separator < 0

    def best_of(self, documents: Sequence[Tensor], batch_size: int) -> list[Tensor]:
        found = in_batches(
            self._search, documents, list(map(len, documents)), most_items=batch_size
        )
        unruly = [document for document, ids in zip(documents, found, strict=True) if not ids]
        redone = iter(super().best_of(unruly, batch_size))
        return [torch.tensor(ids) if ids else next(redone) for ids in found]

    def _search(self, documents: Sequence[Tensor]) -> list[list[int] | None]:
        decoding, marks = self._decoding, self._target.dictionary
        results = self._translator.translate_batch(
            [token_names(document.tolist()) for document in documents],
            beam_size=decoding.beam,
            num_hypotheses=decoding.beam,
            max_input_length=0,
            max_decoding_length=self._longest + 1,
            min_decoding_length=decoding.min_length if self._own_rules else 0,
            no_repeat_ngram_size=decoding.no_repeat_ngram if self._own_rules else 0,
            suppress_sequences=[token_names([mark]) for mark in (marks.pad(), marks.unk())],
            length_penalty=1,  # so a score is the mean over pieces
            return_scores=True,
            return_end_token=True,
        )
        return [self._choose(result.hypotheses, result.scores) for result in results]

    def _choose(self, hypotheses: list[list[str]], means: list[float]) -> list[int] | None:
        def score(index: int) -> float:
            length = len(hypotheses[index])
            return self._penalized(means[index] * length ** (1 - self._plain_power), length)

        ranked = sorted(range(len(means)), key=score, reverse=True)
        best, *others = (list(map(int, hypotheses[index])) for index in ranked[:2])
        if self._own_rules:
            return [*best[:-1], self._target.dictionary.eos()]
        return best if all(map(self._keeps_rules, [best, *others])) else None

    def _keeps_rules(self, ids: list[int]) -> bool:
        if ids[-1] != self._target.dictionary.eos() or len(ids) <= self._decoding.min_length:
            return False
        parts = (list(part) for _, part in groupby(ids, lambda id: id == self._target.separator))
        return not any(_repeats(part, self._decoding.no_repeat_ngram) for part in parts)


def _repeats(ids: list[int], size: int) -> bool:
    ngrams = list(zip(*(ids[start:] for start in range(size)), strict=False))
    return len(set(ngrams)) < len(ngrams)
