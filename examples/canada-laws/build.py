"""Build an English and French corpus from a checkout of justicecanada/laws-lois-xml.

A provision is a document, and its marginal note the summary.
"""

import gzip
import hashlib
import json
from argparse import ArgumentParser
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path

from overlap import Record, codecs, distinct, summaries, unseen_pairs
from provisions import french_version, read_law

from fairseq_cls.files.outputs import is_vacant, new_folder

ATTRIBUTION = """Contains information licensed under the Open Government Licence – Canada
(https://open.canada.ca/en/open-government-licence-canada). Source: Department of Justice Canada.
Excerpted and altered; not an official version and not endorsed by the Government of Canada.
"""
_COLUMNS = ("id", "doc_en", "summary_en", "doc_fr", "summary_fr")
# The corpus behind the manual's figures lacks these very large ones.
_LEFT_OUT = {"C-46", "E-15", "I-3.3", "C.R.C.,_c._945", "SOR-96-433"}
_HELD_OUT = ("valid", "test", "reserve")
_MOST_RECORDS, _MOST_PAIRS, _LARGEST_HELD_OUT_ACT = 53_000, 100_000, 100


def read_laws(repository: Path) -> tuple[list[Record], list[Record]]:
    """Records and parallel pairs, each in a fixed shuffled order."""
    records, pairs = [], []
    for english in sorted(repository.glob("eng/*/*.xml")):
        if english.stem in _LEFT_OUT:
            continue
        if not (french := french_version(repository, english)).exists():
            print(f"{english} has no French version, and is left out.")
            continue
        own_records, own_pairs = read_law(english, french)
        records += own_records
        pairs += own_pairs
    records.sort(key=lambda record: _hash(record["id"]))
    return records, sorted(pairs, key=lambda pair: _hash(pair["en"] + pair["fr"]))


def split_by_act(records: Iterable[Record], size: int) -> dict[str, list[Record]]:
    """Small Acts fill each held-out set up to `size`, and the rest train."""
    acts = defaultdict(list)
    for record in records:
        acts[record["act"]].append(record)
    splits: dict[str, list[Record]] = {name: [] for name in (*_HELD_OUT, "train")}
    for act in sorted(acts, key=_hash):
        smallest, count = min(_HELD_OUT, key=lambda name: len(splits[name])), len(acts[act])
        fits = count <= _LARGEST_HELD_OUT_ACT and len(splits[smallest]) + count <= size
        splits[smallest if fits else "train"] += acts[act]
    return splits


def parallel_text(pairs: Sequence[Record], splits: dict[str, list[Record]]) -> list[Record]:
    """From the training Acts. A zero-shot run must not find a summary's translation in it."""
    acts, written = {record["act"] for record in splits["train"]}, summaries(splits["train"])
    held_out = [record for name in _HELD_OUT for record in splits[name]]
    unseen = unseen_pairs((pair for pair in pairs if pair["act"] in acts), held_out)
    return [pair for pair in islice(unseen, _MOST_PAIRS) if not codecs(pair) & written]


def write(path: Path, rows: Sequence[Record], columns: Sequence[str]) -> None:
    lines = (json.dumps({c: row[c] for c in columns}, ensure_ascii=False) + "\n" for row in rows)
    path.write_bytes(gzip.compress("".join(sorted(lines, key=_hash)).encode(), mtime=0))
    print(f"{path.name}: {len(rows):,} rows")


def _hash(text: str) -> str:
    return hashlib.sha1(text.encode()).hexdigest()


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("repository", type=Path)
    parser.add_argument("out", type=Path, help="a new folder")
    parser.add_argument("--held-out", type=int, default=1000, help="rows of valid, and of test")
    args = parser.parse_args()
    if not is_vacant(args.out):
        parser.error(f"{args.out} exists. Give a new folder.")
    records, pairs = read_laws(args.repository)
    if not records:
        parser.error(f"{args.repository} has no laws in eng/ and fra/. Give a whole checkout.")
    splits = split_by_act(islice(distinct(records), _MOST_RECORDS), args.held_out)
    with new_folder(args.out) as draft:
        for name in ("train", "valid", "test"):
            write(draft / f"{name}.jsonl.gz", splits[name], _COLUMNS)
        write(draft / "parallel.train.jsonl.gz", parallel_text(pairs, splits), ("en", "fr"))
        (draft / "ATTRIBUTION.txt").write_text(ATTRIBUTION, encoding="utf-8")


if __name__ == "__main__":
    main()
