"""The arithmetic of ROUGE-1.5.5, on text that is already cut into sentences and tokens."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import NamedTuple

Sentences = Sequence[Sequence[str]]


class Score(NamedTuple):
    """Recall, precision and F1, from 0 to 1."""

    r: float
    p: float
    f: float


class Overlap(NamedTuple):
    hits: int
    reference_size: int
    summary_size: int


def ngram_overlap(summary: Sentences, reference: Sentences, n: int) -> Overlap:
    """ROUGE-N's counts. N-grams run across the ends of sentences."""
    found, wanted = _ngrams(summary, n), _ngrams(reference, n)
    return Overlap((found & wanted).total(), wanted.total(), found.total())


def lcs_overlap(summary: Sentences, reference: Sentences) -> Overlap:
    """Summary-level ROUGE-L's counts: the union of each reference sentence's subsequences."""
    marked: Counter[str] = Counter()
    for sentence in reference:
        positions = {i for other in summary for i in _lcs_positions(sentence, other)}
        marked.update(sentence[i] for i in positions)
    found = Counter(chain.from_iterable(summary))
    return Overlap((marked & found).total(), sum(map(len, reference)), found.total())


def pooled_score(overlaps: Iterable[Overlap]) -> Score:
    """Add up one overlap for each reference. As in Perl, F comes from the rounded R and P."""
    hits, reference_size, summary_size = map(sum, zip(*overlaps, strict=True))
    if hits == 0:
        return Score(0.0, 0.0, 0.0)
    r, p = round(hits / reference_size, 5), round(hits / summary_size, 5)
    return Score(r, p, round(p * r / (0.5 * p + 0.5 * r), 5))


def _ngrams(sentences: Sentences, n: int) -> Counter[tuple[str, ...]]:
    tokens = list(chain.from_iterable(sentences))
    return Counter(zip(*(tokens[start:] for start in range(n)), strict=False))


def _lcs_positions(reference: Sequence[str], summary: Sequence[str]) -> list[int]:
    """Positions in `reference` of the longest common subsequence that Perl picks."""
    lengths = [[0] * (len(summary) + 1)]
    for token in reference:
        above, row = lengths[-1], [0]
        for j, other in enumerate(summary):
            row.append(above[j] + 1 if token == other else max(above[j + 1], row[j]))
        lengths.append(row)

    positions = []
    i, j = len(reference), len(summary)
    while i and j:
        if reference[i - 1] == summary[j - 1]:
            i, j = i - 1, j - 1
            positions.append(i)
        elif lengths[i - 1][j] >= lengths[i][j - 1]:
            i -= 1
        else:
            j -= 1
    return positions
