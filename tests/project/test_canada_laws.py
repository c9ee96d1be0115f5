"""The example's corpus builder, on invented laws."""

import gzip
import json
import random

from support import ROOT, executable

BUILD = ROOT / "examples/canada-laws/build.py"


def words(seed, count=30):
    letters = random.Random(seed)
    return " ".join("".join(letters.choices("abcdefgh", k=5)) for _ in range(count))


def section(label, note, text, more=""):
    return (
        f"<Section><MarginalNote>{note}</MarginalNote><Label>{label}</Label>"
        f"<Text>{text}</Text>{more}<HistoricalNote>1999, c. 7</HistoricalNote></Section>"
    )


def write_law(repository, name):
    for lang, folder in (("en", "eng/acts"), ("fr", "fra/lois")):
        own = f"{name}{lang}"
        body = (
            section(1, words(own, 2), words(f"{own}1")),
            section(2, words(f"{own}2", 2), words(f"{own}2"), "<TableGroup/>"),
            section(3, "Short title", words(f"{own}3")),
            section(4, words(f"{own}4", 2), words(f"{own}1")),  # repeats the first
        )
        (path := repository / folder / f"{name}.xml").parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"<Statute><Body>{''.join(body)}</Body></Statute>")


def test_acts_are_split_whole_and_the_parallel_text_leaks_nothing(tmp_path):
    laws, out = tmp_path / "laws", tmp_path / "corpus"
    executable("python", BUILD, laws, out).refused("has no laws")
    for number in range(7):
        write_law(laws, f"A-{number}")
    executable("python", BUILD, laws, out, "--held-out", 1).ok()
    train, valid, test, parallel = (
        [
            json.loads(line)
            for line in gzip.decompress((out / f"{name}.jsonl.gz").read_bytes()).splitlines()
        ]
        for name in ("train", "valid", "test", "parallel.train")
    )
    assert [len(rows) for rows in (train, valid, test)] == [4, 1, 1]
    for row in train + valid + test:
        act, _, label = row["id"].partition("#")
        assert label in "14" and row["doc_fr"] == words(f"{act}fr1")
    english = {pair["en"] for pair in parallel}
    assert {row["doc_en"] for row in train} <= english
    assert not english & {row["summary_en"] for row in train}
    assert not english & {row["doc_en"] for row in valid + test}
    assert "Open Government Licence" in (out / "ATTRIBUTION.txt").read_text()
    executable("python", BUILD, laws, out).refused("exists")
