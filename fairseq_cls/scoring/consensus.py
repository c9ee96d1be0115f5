"""The minimum-Bayes-risk choice among a model's summaries: the one that its others agree with."""

from collections import Counter
from collections.abc import Container, Hashable, Sequence
from itertools import pairwise

import numpy as np

_PAIRS = 1 / 3  # words alone would reward a heap of likely ones, in any order
_FLUENCY = 0.1  # of a nat for each piece, against ROUGE
_HEADING = 5  # words
_NEAR, _SHORT_WORD, _STEM = 5, 3, 5


def rank(
    texts: Sequence[Sequence[str]],
    first_reference: int,
    fluency: Sequence[float],
    invented: Container[str],
    recall_weight: float = 1.0,
    untranslated: Container[str] = (),
) -> list[int]:
    """Their indices, the best first. `fluency` is each text's mean log-probability.

    Clumsy wording spoils a heading. A paragraph does say a word twice, or quote one in its own
    script, so there it counts for less.
    """
    lengths = np.array([max(len(words), 1) for words in texts])
    clumsy = [count_echoes(words) + sum(word in untranslated for word in words) for words in texts]
    wording = (_FLUENCY * np.array(fluency) - clumsy / lengths) * min(_HEADING / lengths.mean(), 1)
    untrue = np.array([sum(word in invented for word in words) for words in texts]) / lengths
    merits = agreement(texts, first_reference, recall_weight) + wording - untrue
    return list(map(int, np.argsort(-merits, kind="stable")))


def agreement(
    texts: Sequence[Sequence[str]], first_reference: int, recall_weight: float = 1.0
) -> np.ndarray:
    """`expected_overlap` of words and of word pairs. The first and the last word pair up too."""
    pairs = [list(pairwise(["", *words, ""])) for words in texts]
    one, two = (expected_overlap(each, first_reference, recall_weight) for each in (texts, pairs))
    return np.asarray((1 - _PAIRS) * one + _PAIRS * two)


def count_echoes(words: Sequence[str]) -> int:
    """The longer words that begin like one just before them, as in "Migrate the migration"."""
    stems = [word.removesuffix("s")[:_STEM] for word in words]
    return sum(
        len(stem) > _SHORT_WORD and stem in stems[max(n - _NEAR, 0) : n]
        for n, stem in enumerate(stems)
    )


def expected_overlap(
    texts: Sequence[Sequence[Hashable]], first_reference: int, recall_weight: float = 1.0
) -> np.ndarray:
    """Each text's mean ROUGE-1 against those from `first_reference` on, itself aside.

    Recall counts `recall_weight` times as much as precision, so a higher one favours longer texts.
    """
    columns: dict[Hashable, int] = {}
    rows = [
        [columns.setdefault((w, n), len(columns)) for w, times in counts for n in range(times)]
        for counts in (Counter(text).items() for text in texts)
    ]
    has = np.zeros((len(texts), len(columns)), np.float32)
    for row, own in zip(has, rows, strict=True):
        row[own] = 1
    lengths, recall_weight = has.sum(axis=1), max(recall_weight, 0)
    means = (lengths[:, None] + recall_weight * lengths) / (1 + recall_weight)
    scores = np.where(means > 0, has @ has.T / np.maximum(means, 1e-9), 0)
    counted = ~np.eye(len(texts), dtype=bool) & (np.arange(len(texts)) >= first_reference)
    return np.asarray((scores * counted).sum(axis=1) / np.maximum(counted.sum(axis=1), 1))
