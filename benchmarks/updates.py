"""The time and peak memory of one update under fairseq-train, for each criterion.

usage: python benchmarks/updates.py [tiny] [base]
On a GPU it trains in fp16, also at the size of Nguyen and Luu's decoder and summaries.
"""

import random
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from itertools import product
from operator import truediv
from pathlib import Path
from statistics import median
from subprocess import PIPE
from typing import NamedTuple

import torch

from fairseq_cls.corpus.rows import Rows
from fairseq_cls.data.codec import Codec
from fairseq_cls.data.links import ALIGNMENT, write_links
from fairseq_cls.models.teacher_student import architecture_settings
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


class Costs(NamedTuple):
    seconds: list[float]
    """Of each update, with the making of its batch."""
    peak: float
    idle: float


_SIZES = {
    "tiny": Size(4000, 64, 10, 32, 60),
    "base": Size(32_000, 128, 19, 8, 12),
    "bert": Size(105_000, 511, 69, 16, 20),
}
_ROLES = {"document": "doc_a", "summary": "summary_b"}
_ROLES |= {"teacher_document": "doc_b", "teacher_summary": "summary_b"}
_TIMED_TRAINING = Path(__file__).with_name("timed_training.py")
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
        *("--distributed-world-size", 1, "--save-dir", folder / "saved", *["--fp16"] * _ON_GPU),
    ]


def in_turns(folder: Path, size: Size, runs: Mapping[str, Sequence[object]]) -> dict[str, Costs]:
    """Each has its own process. They take turns, so that a slow moment hits them alike."""
    common = [sys.executable, _TIMED_TRAINING, *training_flags(folder, size), "--no-save"]
    reports: dict[str, list[list[float]]] = {title: [] for title in runs}
    with ExitStack() as stack:
        log = stack.enter_context((folder / "log").open("w"))
        start = partial(subprocess.Popen, stdin=PIPE, stdout=PIPE, stderr=log, text=True)
        processes = {
            title: stack.enter_context(start(list(map(str, [*common, *flags]))))
            for title, flags in runs.items()
        }
        for _, (title, process) in product(range(2 * size.batches), processes.items()):
            assert process.stdin and process.stdout
            print(file=process.stdin, flush=True)
            if not (line := next((each for each in process.stdout if each[:5] == "cost "), None)):
                sys.exit((folder / "log").read_text())
            reports[title].append(list(map(float, line.split()[1:])))
    return {
        title: Costs([seconds for seconds, *_ in lines], *lines[-1][1:])
        for title, lines in reports.items()
    }


def compare(name: str, folder: Path) -> Iterator[list[str]]:
    size, arch = _SIZES[name], f"teacher_student_{name}"
    write_data(folder / "data", size)
    ours = ("--user-dir", USER_DIR, "--task", "cross_lingual_summarization", "--arch", arch)
    briefly = [*training_flags(folder, size), *ours, *_SMOOTHED, "--max-update", 1]
    run_fairseq("train", briefly, folder=folder, log=folder / "log")
    (teacher := folder / "teacher").mkdir()
    export_model((folder / "saved/checkpoint_last.pt").rename(folder / "teacher.pt"), teacher)
    shape = [
        f"--{key.replace('_', '-')}{'' if value is True else f'={value}'}"
        for key, value in architecture_settings(arch).items()
    ]
    stock = ("--optimizer=adam", "--arch=transformer", *shape, "--share-all-embeddings")
    runs = {
        "cross-entropy": (*ours, *_SMOOTHED),
        "stock translation": (*stock, "-s", "doc_a", "-t", "summary_b", *_SMOOTHED),
        **{
            criterion: (*ours, "--criterion", criterion, "--teacher", teacher)
            for criterion in ("sinkhorn_kd", "gen_attn_teach")
        },
    }
    costs = in_turns(folder, size, runs)
    plain = costs["cross-entropy"]
    for title, own in costs.items():
        slowdowns = list(map(truediv, own.seconds, plain.seconds))
        # An epoch's first update also holds the start of training or of that epoch.
        epochs = slowdowns[1 : size.batches], slowdowns[size.batches + 1 :]
        memory = own.peak / plain.peak, (own.peak - own.idle) / (plain.peak - plain.idle)
        yield [
            *(name, title, *(f"{ratio:.2f}" for ratio in (*map(median, epochs), *memory))),
            *(f"{1000 * median(own.seconds[size.batches :]):.0f}", f"{own.peak / 2**20:.0f}"),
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
