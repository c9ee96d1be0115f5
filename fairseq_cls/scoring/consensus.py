"""The minimum-Bayes-risk choice among a model's summaries: the one that its others agree with."""

from collections import Counter
from collections.abc import Hashable, Sequence

import numpy as np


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
