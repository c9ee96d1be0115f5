"""The arithmetic of ROUGE-1.5.5, on text that is already cut into sentences and tokens."""

from collections import Counter
from collections.abc import Hashable, Sequence
from typing import NamedTuple

Tokens = Sequence[Hashable]


class Score(NamedTuple):
    """Recall, precision and F1, from 0 to 1."""

    r: float
    p: float
    f: float


class Text(NamedTuple):
    tokens: Tokens
    """What ROUGE-N counts. N-grams run across the ends of sentences."""
    sentences: Sequence[Tokens]
    """What ROUGE-L aligns: the same tokens, except under Perl's byte limit."""


class Overlap(NamedTuple):
    hits: int
    reference_size: int
    summary_size: int

    @property
    def recall(self) -> float:
        return self.hits / self.reference_size if self.hits else 0.0


def rouge(
    summary: Text, references: Sequence[Text], *, max_n: int = 3, best_reference: bool = False
) -> dict[str, Score]:
    """ROUGE-1 to ROUGE-`max_n` and ROUGE-L. References pool their counts, or the best is kept."""
    scores = {}
    for n in range(1, max_n + 1):
        found = _ngrams(summary.tokens, n)
        overlaps = [_ngram_overlap(found, _ngrams(each.tokens, n)) for each in references]
        if best_reference:  # Perl compares these recalls rounded, and ROUGE-L's as they are
            overlaps = [max(overlaps, key=lambda overlap: round(overlap.recall, 5))]
        scores[f"rouge{n}"] = _pooled(overlaps)
    overlaps = [_lcs_overlap(summary, each) for each in references]
    if best_reference:
        overlaps = [max(overlaps, key=lambda overlap: overlap.recall)]
    return {**scores, "rougeL": _pooled(overlaps)}


def _pooled(overlaps: Sequence[Overlap]) -> Score:
    hits, reference_size, summary_size = map(sum, zip(*overlaps, strict=True))
    if hits == 0:
        return Score(0.0, 0.0, 0.0)
    # As in Perl, F comes from the rounded R and P.
    r, p = round(hits / reference_size, 5), round(hits / summary_size, 5)
    return Score(r, p, round(p * r / (0.5 * p + 0.5 * r), 5))


def _ngrams(tokens: Tokens, n: int) -> Counter[Hashable]:
    return Counter(tokens if n == 1 else zip(*[tokens[i:] for i in range(n)], strict=False))


def _ngram_overlap(found: Counter[Hashable], wanted: Counter[Hashable]) -> Overlap:
    hits = sum(min(found[ngram], wanted[ngram]) for ngram in found.keys() & wanted.keys())
    return Overlap(hits, wanted.total(), found.total())


def _lcs_overlap(summary: Text, reference: Text) -> Overlap:
    """Each reference sentence counts the union of its subsequences with the summary's sentences."""
    marked: list[Hashable] = []
    for sentence in reference.sentences:
        places: dict[Hashable, int] = {}
        for i, token in enumerate(sentence):
            places[token] = places.get(token, 0) | 1 << i
        union = 0
        for other in summary.sentences:
            if not places.keys().isdisjoint(other):
                union |= _lcs_positions([places.get(token, 0) for token in other], len(sentence))
        marked += [token for i, token in enumerate(sentence) if union >> i & 1]
    found, wanted = Counter(summary.tokens), Counter(reference.tokens)
    hits = sum(min(count, found[token], wanted[token]) for token, count in Counter(marked).items())
    return Overlap(hits, sum(map(len, reference.sentences)), len(summary.tokens))


def _lcs_positions(matches: Sequence[int], length: int) -> int:
    """The reference positions, as bits, of the longest common subsequence that Perl picks.

    `matches` gives, for each summary token, the bits of the positions that hold the same token.
    A whole column of the usual table is one integer, with a bit set wherever the subsequence's
    length does not grow from the position before.
    """
    remaining = level = (1 << length) - 1
    stops = []
    for match in matches:
        if common := level & match:
            level = (level + common) | (level - common)
        stops.append(match | ~level)

    # Perl walks back through the reference until it meets a match or the length would fall.
    positions = 0
    for match, stop in zip(reversed(matches), reversed(stops), strict=True):
        if not (ahead := stop & remaining):
            break
        here = 1 << (ahead.bit_length() - 1)
        if here & match:
            positions |= here
            remaining = here - 1
        else:
            remaining = 2 * here - 1
    return positions
