"""The scores of the recipe ncls with T5, against those of a plain transformers loop.

usage: python benchmarks/fine_tuning.py FOLDER SRC TGT TRIPLES RUN
FOLDER has train, valid and test as .jsonl.gz. RUN is a new run folder. The two
train at the same time, on one core each, for one epoch.
"""

import math
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from plain_loop import BATCH, MODEL, SOURCE_LENGTH, TARGET_LENGTH, PlainLoop

from fairseq_cls.corpus.splits import Corpus
from fairseq_cls.report.tables import percent, render_table
from fairseq_cls.scoring import score


def start_ours(files: Mapping[str, Path], corpus: Corpus, triples: int, run: Path) -> Any:
    """It is validated only after its last update, so that neither picks a best checkpoint."""
    updates = math.ceil(triples / BATCH)
    flags = {
        **files,
        **{"source-lang": corpus.source_lang, "target-lang": corpus.target_lang, "out": run},
        **{"backbone": MODEL, "start-from": "scratch", "triples": triples, "max-update": updates},
        **{"max-source-length": SOURCE_LENGTH, "max-target-length": TARGET_LENGTH},
    }
    changes = {"save-interval-updates": updates, "validate-interval-updates": updates}
    command = [sys.executable, "-m", "fairseq_cls", "run", "ncls", "--preset=tiny"]
    words = [f"--{flag}={value}" for flag, value in flags.items()]
    words += [f"--set=all.{flag}={value}" for flag, value in changes.items()]
    return subprocess.Popen([*command, *words], stdout=sys.stderr)


def compare(files: Mapping[str, Path], source: str, target: str, triples: int, run: Path) -> str:
    corpus = Corpus(source, target, {split: [path] for split, path in files.items()}, {})
    splits = corpus.splits(corpus.target_summary, keep=triples)
    ours = start_ours(files, corpus, triples, run)
    plain, columns = PlainLoop(), (corpus.document, corpus.target_summary)
    for _ in plain.updates(*(splits["train"].texts(column) for column in columns)):
        pass
    documents, references = (list(splits["test"].texts(column)) for column in columns)
    theirs = plain.summarize(documents)
    if ours.wait():
        sys.exit("fairseq-cls run failed.")
    written = (run / "ncls/test.txt").read_text(encoding="utf-8").splitlines()
    table = [["", "ROUGE-1", "ROUGE-2", "ROUGE-L"]]
    for name, texts in {"plain loop": theirs, "ncls": written}.items():
        means = score(texts, references, lang=target).mean
        scores = (percent(means[metric].f) for metric in ("rouge1", "rouge2", "rougeL"))
        table.append([name, *scores])
    return render_table(table, "markdown")


def main() -> None:
    torch.set_num_threads(1)
    folder, source, target, triples, run = sys.argv[1:]
    files = {split: Path(folder, f"{split}.jsonl.gz") for split in ("train", "valid", "test")}
    print(compare(files, source, target, int(triples), Path(run)))


if __name__ == "__main__":
    main()
