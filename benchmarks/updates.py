"""The time and peak memory of one update under fairseq-train, for each criterion.

usage: python benchmarks/updates.py [tiny] [base]
On a GPU it also trains at the size of Nguyen and Luu's decoder and summaries.
"""

import random
import sys
import tempfile
from collections.abc import Iterator
from operator import truediv
from pathlib import Path
from statistics import median
from typing import NamedTuple

import torch
from turns import in_turns, timed_updates

from fairseq_cls.corpus.rows import Rows
from fairseq_cls.data.codec import Codec
from fairseq_cls.data.links import ALIGNMENT, write_links
from fairseq_cls.report.tables import render_table
from fairseq_cls.runs.commands import USER_DIR, run_fairseq
from fairseq_cls.stages.preparation import write_streams
from fairseq_cls.store.export import export_model
from fairseq_cls.text.vocabulary import SPECIALS, Vocabulary


class Size(NamedTuple):
    vocabulary: int
    document: int
    summary: int
    batch: int
    batches: int


_SIZES = {
    "tiny": Size(4000, 64, 10, 32, 60),
    "base": Size(32_000, 128, 19, 8, 12),
    "bert": Size(105_000, 511, 69, 16, 20),
}
_ROLES = {"document": "doc_a", "summary": "summary_b"}
_ROLES |= {"teacher_document": "doc_b", "teacher_summary": "summary_b"}
_ON_GPU = torch.cuda.is_available()
_SMOOTHED = ("--criterion", "label_smoothed_cross_entropy")


def write_data(folder: Path, size: Size) -> None:
    """Random words, since an update's cost depends on shapes alone."""
    generator, words = random.Random(0), [f"w{n}" for n in range(size.vocabulary - len(SPECIALS))]
    lengths = {"doc_a": size.document, "doc_b": size.document, "summary_b": size.summary}
    cells = (
        [" ".join(generator.choices(words, k=length - 1)) for length in lengths.values()]
        for _ in range(size.batch * size.batches)
    )
    rows, vocabulary = (
        Rows.store(list(lengths), enumerate(cells, 1)),
        Vocabulary((*SPECIALS, *words)),
    )
    codecs = {name: Codec(name[-1], vocabulary, length) for name, length in lengths.items()}
    folder.mkdir()
    write_streams(folder, {"train": rows}, _ROLES, codecs)
    links = (size.document, size.document), list(range(size.document - 1))
    write_links(folder, "train", ALIGNMENT, [links] * len(rows))


def training_flags(folder: Path, size: Size) -> list[object]:
    return [
        *(folder / "data", "--batch-size", size.batch, "--max-epoch", 2, "--num-workers", 0),
        *("--lr", 1e-4, "--lr-scheduler", "fixed", "--clip-norm", 1),
        *("--warmup-updates", 0, "--label-smoothing", 0.1, "--disable-validation"),
        *("--distributed-world-size", 1, "--save-dir", folder / "saved"),
    ]


def compare(name: str, folder: Path) -> Iterator[list[str]]:
    size, arch = _SIZES[name], f"teacher_student_{name}"
    write_data(folder / "data", size)
    ours = ("--user-dir", USER_DIR, "--task", "cross_lingual_summarization", "--arch", arch)
    briefly = [*training_flags(folder, size), *ours, *_SMOOTHED, "--max-update", 1]
    run_fairseq("train", briefly, folder=folder, log=folder / "log")
    (teacher := folder / "teacher").mkdir()
    export_model((folder / "saved/checkpoint_last.pt").rename(folder / "teacher.pt"), teacher)
    runs = {
        "cross-entropy": (*ours, *_SMOOTHED),
        **{
            criterion: (*ours, "--criterion", criterion, "--teacher", teacher)
            for criterion in ("sinkhorn_kd", "gen_attn_teach")
        },
    }
    common = training_flags(folder, size)
    costs = in_turns({t: timed_updates([*common, *runs[t]], folder / f"{t}.log") for t in runs})
    times = {title: [each.seconds for each in own] for title, own in costs.items()}
    plain = costs["cross-entropy"][-1]
    for title, (*_, own) in costs.items():
        slowdowns = list(map(truediv, times[title], times["cross-entropy"]))
        # An epoch's first update also holds the start of training or of that epoch.
        epochs = slowdowns[1 : size.batches], slowdowns[size.batches + 1 :]
        memory = own.peak / plain.peak, (own.peak - own.idle) / (plain.peak - plain.idle)
        yield [
            *(name, title, *(f"{ratio:.2f}" for ratio in (*map(median, epochs), *memory))),
            *(f"{1000 * median(times[title][size.batches :]):.0f}", f"{own.peak / 2**20:.0f}"),
        ]


def main() -> None:
    rows = [["size", "criterion", "time, first epoch", "later epochs"]]
    rows[0] += ["peak memory", "beyond the imports", "ms", "MB"]
    for name in sys.argv[1:] or ["tiny", "base", *["bert"] * _ON_GPU]:
        with tempfile.TemporaryDirectory() as folder:
            rows += compare(name, Path(folder))
    print(render_table(rows, "markdown", labels=2))


if __name__ == "__main__":
    main()
