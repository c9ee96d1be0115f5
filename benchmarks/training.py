"""An update of ours, against stock fairseq-train's and against a plain transformers loop's.

usage: python benchmarks/training.py [tiny] [small] [t5]
"""

import json
import random
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import plain_loop
from timing import clock
from turns import Cost, in_turns, timed_updates

from corpus import cells, corpus_files
from fairseq_cls.files.lines import join_lines
from fairseq_cls.hardware.precision import has_fast_bf16
from fairseq_cls.inference.device import choose_device
from fairseq_cls.models.teacher_student import architecture_settings
from fairseq_cls.recipes.presets import PRESETS
from fairseq_cls.report.tables import render_table
from fairseq_cls.runs.commands import USER_DIR

_ROWS_AND_EPOCHS = {"tiny": (4992, 2), "small": (3840, 1), "t5": (384, 1)}
_VALIDATION_ROWS = 320
_OURS = ("--user-dir", USER_DIR, "--task", "cross_lingual_summarization")
_Pairs = Sequence[Sequence[str]]


def prepare(
    folder: Path, splits: Mapping[str, _Pairs], langs: Sequence[str], *flags: object
) -> Path:
    columns = f"doc_{langs[0]}", f"summary_{langs[1]}"
    for split, pairs in splits.items():
        lines = (json.dumps(dict(zip(columns, pair, strict=True))) for pair in pairs)
        (folder / f"{split}.jsonl").write_text(join_lines(lines))
        flags += (f"--{split}", folder / f"{split}.jsonl")
    flags += ("--source-lang", langs[0], "--target-lang", langs[1], "--no-text-check")
    command = [sys.executable, "-m", "fairseq_cls", "prepare", *flags, "--out", folder / "data"]
    subprocess.run(list(map(str, command)), check=True, stdout=sys.stderr)
    return folder / "data"


def schedule(rows: int, epochs: int, batch: int, lr: float, dropout: float) -> list[object]:
    updates = epochs * rows // batch
    return [
        *("--batch-size", batch, "--max-update", updates, "--total-num-update", updates),
        *("--lr", lr, "--lr-scheduler", "polynomial_decay", "--warmup-updates", updates // 15),
        *("--adam-betas", "(0.9, 0.98)", "--weight-decay", 0.01, "--clip-norm", 1),
        *("--criterion", "label_smoothed_cross_entropy", "--label-smoothing", 0.1),
        *("--dropout", dropout, "--validate-interval", epochs, "--log-format", "json"),
        *("--num-workers", 0, "--distributed-world-size", 1),
    ]


def ours(*flags: object) -> dict[str, list[object]]:
    runs = {"ours, fp32": [*flags, *_OURS, "--fp32"], "ours, bf16": [*flags, *_OURS]}
    return dict(list(runs.items())[: 1 + has_fast_bf16(choose_device())])


def from_scratch(name: str, folder: Path, splits: Mapping[str, _Pairs]) -> dict[str, list[object]]:
    preset = PRESETS[name]
    limits = ("--max-source-length", preset.max_source_length, "--vocab-size", preset.vocab_size)
    data = prepare(folder, splits, ("zh", "en"), *limits)
    size = *_ROWS_AND_EPOCHS[name], preset.batch_size or 1
    flags = [data, *schedule(*size, preset.teacher.lr, preset.teacher.dropout)]
    shape = [
        f"--{key.replace('_', '-')}{'' if value is True else f'={value}'}"
        for key, value in architecture_settings(preset.arch).items()
    ]
    stock = [*shape, *flags, "--optimizer=adam", "--arch=transformer", "--share-all-embeddings"]
    stock += ["-s", "doc_zh", "-t", "summary_en"]
    return {"stock fairseq-train": stock, **ours(*flags, "--arch", preset.arch)}


def fine_tuning(folder: Path, splits: Mapping[str, _Pairs]) -> dict[str, list[object]]:
    """T5 cannot spell Chinese, so the English summaries stand for French ones."""
    backbone = ("--backbone", plain_loop.MODEL)
    limits = ["--max-source-length", plain_loop.SOURCE_LENGTH]
    limits += ["--max-target-length", plain_loop.TARGET_LENGTH]
    data = prepare(folder, splits, ("en", "fr"), *backbone, *limits)
    flags = schedule(*_ROWS_AND_EPOCHS["t5"], plain_loop.BATCH, plain_loop.RATE, 0.1)
    return ours(data, *backbone, *flags, "--disable-validation")


def plain_updates(pairs: _Pairs) -> Iterator[Cost]:
    start = clock()
    for _ in plain_loop.PlainLoop().updates(*zip(*pairs, strict=True)):
        yield Cost(clock() - start, 0, 0)
        start = clock()


def validation_loss(log: Path) -> str:
    lines = log.read_text().splitlines() if log.exists() else []
    logged = [json.loads(line.partition("| valid | ")[2]) for line in lines if "valid_loss" in line]
    return str(logged[-1]["valid_loss"]) if logged else ""


def compare(name: str, folder: Path) -> Iterator[list[str]]:
    files, splits = corpus_files(folder), {}
    columns = "doc_en" if name == "t5" else "doc_zh", "summary_en"
    for split, count in {"train": _ROWS_AND_EPOCHS[name][0], "valid": _VALIDATION_ROWS}.items():
        pairs = list(zip(*(cells(files[split], column) for column in columns), strict=True))
        random.Random(1).shuffle(pairs)
        splits[split] = (pairs * count)[:count] if split == "train" else pairs[:count]
    commands = fine_tuning(folder, splits) if name == "t5" else from_scratch(name, folder, splits)
    runs = {"plain transformers loop": plain_updates(splits["train"])} if name == "t5" else {}
    for title, flags in commands.items():
        runs[title] = timed_updates([*flags, "--save-dir", folder / "saved"], folder / title)
    # Each has the same batches in an order of its own. Its first update also holds its start.
    means = {t: sum(c.seconds for c in own[1:]) / len(own[1:]) for t, own in in_turns(runs).items()}
    for title, seconds in means.items():
        ratio = next(iter(means.values())) / seconds
        yield [
            name,
            title,
            f"{1000 * seconds:.0f}",
            f"{ratio:.2f}",
            validation_loss(folder / title),
        ]


def main() -> None:
    rows = [["network", "trained by", "ms an update", "times as fast", "validation loss"]]
    for name in sys.argv[1:] or _ROWS_AND_EPOCHS:
        with tempfile.TemporaryDirectory() as folder:
            rows += compare(name, Path(folder))
    print(render_table(rows, "markdown", labels=2))


if __name__ == "__main__":
    main()
