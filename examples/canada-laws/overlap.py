"""Keeping repeated text out of a corpus, and evaluation text out of its training data."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

Record = dict[str, str]
_WORDS = 4  # in a run
_MOST_REPEATS = 10


def comparable(text: str) -> str:
    """In lower case, with no punctuation and every number alike."""
    return " ".join(re.findall(r"\w+", re.sub(r"\d+", "0", text.lower())))


def distinct(records: Sequence[Record]) -> Iterator[Record]:
    """Without common summaries, and with the first of documents that share half of their runs."""
    repeats = Counter(comparable(record["summary_en"]) for record in records)
    holders: defaultdict[str, list[int]] = defaultdict(list)
    sizes: list[int] = []
    french = set()
    for record in records:
        if repeats[comparable(record["summary_en"])] > _MOST_REPEATS:
            continue
        runs, other = _runs(record["doc_en"]), comparable(record["doc_fr"])
        shared = Counter(holder for run in runs for holder in holders.get(run, ()))
        if other in french or any(2 * n >= min(len(runs), sizes[h]) for h, n in shared.items()):
            continue
        for run in runs:
            holders[run].append(len(sizes))
        sizes.append(len(runs))
        french.add(other)
        yield record


def unseen_pairs(pairs: Iterable[Record], held_out: Sequence[Record]) -> Iterator[Record]:
    """Each once, unless it is a held-out summary or is mostly in the held-out documents."""
    banned, held_runs = summaries(held_out), set().union(*(_runs(r["doc_en"]) for r in held_out))
    for pair in pairs:
        runs = _runs(pair["en"])
        if not codecs(pair) & banned and len(runs & held_runs) < 0.8 * len(runs):
            banned |= codecs(pair)
            yield pair


def summaries(records: Iterable[Record]) -> set[str]:
    return {comparable(record[f"summary_{lang}"]) for record in records for lang in ("en", "fr")}


def codecs(pair: Record) -> set[str]:
    return {comparable(pair["en"]), comparable(pair["fr"])}


def _runs(text: str) -> set[str]:
    words = comparable(text).split()
    return {" ".join(words[n : n + _WORDS]) for n in range(max(1, len(words) - _WORDS + 1))}
