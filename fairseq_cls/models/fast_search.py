"""CTranslate2's beam search, made to give the results of fairseq's."""

import math
from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import Any, NamedTuple

import torch
from torch import Tensor

from fairseq_cls.data.side import Side
from fairseq_cls.models.device import in_batches
from fairseq_cls.models.search import BeamSearch, Decoding
from fairseq_cls.models.teacher_student import TeacherStudentModel

_Ids = list[int]
_NARROW, _HYPOTHESES = 128, 60  # a width, and the fastest batch that was measured at it


class _Entry(NamedTuple):
    score: float
    ids: _Ids
    owes: bool
    """Whether its score still lacks the charge for its end mark."""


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
        self._translator, self._most_rows = translator, 0  # no limit
        if translator.device == "cpu":
            # A narrow model gains more from states that stay in the cache than from long products.
            relative_size = (network.decoder.output_embed_dim / _NARROW) ** 2
            hypotheses = _HYPOTHESES * max(relative_size, 1) * torch.get_num_threads()
            self._most_rows = math.ceil(hypotheses / decoding.beam)

    def best_of(self, documents: Sequence[Tensor], batch_size: int) -> list[Tensor]:
        rounded = "int8" in self._translator.compute_type
        found: dict[int, Tensor] = {}
        for search in [self._under_its_own_rules] * rounded + [self._with_no_rules]:
            rows = [row for row in range(len(documents)) if row not in found]
            left = [documents[row] for row in rows]
            results = in_batches(search, left, list(map(len, left)), most_items=batch_size)
            found |= {row: torch.tensor(ids) for row, ids in zip(rows, results, strict=True) if ids}
        unruly = [document for row, document in enumerate(documents) if row not in found]
        redone = iter(super().best_of(unruly, batch_size))
        return [found[row] if row in found else next(redone) for row in range(len(documents))]

    def _under_its_own_rules(self, documents: Sequence[Tensor]) -> list[_Ids | None]:
        """None for an output in two parts, since it also forbids a repeat from one to the other."""
        rules = self._decoding.min_length, self._decoding.no_repeat_ngram
        return [
            None if self._target.separator in best else best
            for best, *_ in self._search(documents, *rules)
        ]

    def _with_no_rules(self, documents: Sequence[Tensor]) -> list[_Ids | None]:
        """None if the winner or the runner-up breaks a rule. Mended, the latter might have won."""
        return [
            ranked[0] if all(map(self._keeps_rules, ranked[:2])) else None
            for ranked in self._search(documents, 0, 0)
        ]

    def _search(self, documents: Sequence[Tensor], shortest: int, ngram: int) -> list[list[_Ids]]:
        """Each document's hypotheses, the best first."""
        marks = self._target.dictionary
        sources = [token_names(document.tolist()) for document in documents]
        results = self._translator.translate_batch(
            sources,
            max_batch_size=self._most_rows,
            beam_size=self._decoding.beam,
            num_hypotheses=self._decoding.beam,
            max_input_length=0,
            max_decoding_length=self._longest,
            min_decoding_length=shortest,
            no_repeat_ngram_size=ngram,
            suppress_sequences=[token_names([mark]) for mark in (marks.pad(), marks.unk())],
            length_penalty=1,  # so a score is the mean over pieces
            return_scores=self._decoding.beam > 1,
            return_end_token=True,
        )
        return list(map(self._ranked, sources, results))

    def _ranked(self, source: list[str], result: Any) -> list[_Ids]:
        """fairseq ends a hypothesis at the limit, and charges it for that end mark.

        The charge takes a pass of the network, so it counts as 0 until the hypothesis leads.
        """
        end, ranked = self._target.dictionary.eos(), []
        for names, mean in zip(result.hypotheses, result.scores or [0], strict=True):
            ids = list(map(int, names))
            owes = ids[-1] != end
            ranked.append(self._entry(mean * len(ids), ids + [end] * owes, owes))
        while len(ranked) > 1 and (leader := max(ranked)).owes:
            names = token_names(leader.ids[:-1])
            (forced,) = self._translator.score_batch([source], [names], max_input_length=0)
            ranked[ranked.index(leader)] = self._entry(sum(forced.log_probs), leader.ids, False)
        return [each.ids for each in sorted(ranked, reverse=True)]

    def _entry(self, log_prob: float, ids: _Ids, owes: bool) -> _Entry:
        return _Entry(
            self._penalized(log_prob / len(ids) ** self._plain_power, len(ids)), ids, owes
        )

    def _keeps_rules(self, ids: _Ids) -> bool:
        if not self._decoding.no_repeat_ngram:
            return len(ids) > self._decoding.min_length
        parts = (list(part) for _, part in groupby(ids, lambda id: id == self._target.separator))
        repeats = any(_repeats(part, self._decoding.no_repeat_ngram) for part in parts)
        return len(ids) > self._decoding.min_length and not repeats


def _repeats(ids: _Ids, size: int) -> bool:
    ngrams = list(zip(*(ids[start:] for start in range(size)), strict=False))
    return len(set(ngrams)) < len(ngrams)
