"""Time and peak memory of reading, preparing and summarizing, as a CSV file grows.

usage: python benchmarks/scale.py [RECORDS...]
"""

import csv
import os
import subprocess
import sys
import tempfile
import time
from itertools import cycle
from pathlib import Path

from fairseq_cls.corpus.demo import demo_records
from fairseq_cls.report.tables import render_table

_SIZES = (30_000, 300_000, 3_000_000)
_COLUMNS = ("doc_zh", "summary_zh", "summary_en")
_CORPUS = ("--source-lang", "zh", "--target-lang", "en", "--train")
# The least work for the network, so that what is timed is the path of the rows.
_TOY = [
    f"--set=all.{part}-{size}"
    for part in ("encoder", "decoder")
    for size in ("embed-dim=16", "ffn-embed-dim=16", "layers=1", "attention-heads=1")
]
_SHORTEST_SEARCH = ("--beam", 1, "--max-length", 1, "--batch-size", 256, "--engine", "fairseq")


def write_table(path: Path, size: int) -> None:
    """The demo's briefs, each with a number that makes it unique."""
    with path.open("w", encoding="utf-8", newline="") as stream:
        writer = csv.writer(stream)
        writer.writerow(_COLUMNS)
        for number, brief in zip(range(size), cycle(demo_records(10_000))):
            writer.writerow(f"{brief[column]} {number}" for column in _COLUMNS)


def measure(*arguments: object) -> tuple[float, float]:
    """Seconds, and peak memory in MB."""
    command, start = [sys.executable, "-m", "fairseq_cls", *map(str, arguments)], time.monotonic()
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"{arguments[0]} failed")
    return time.monotonic() - start, usage.ru_maxrss / 1024


def main() -> None:
    sizes = list(map(int, sys.argv[1:])) or _SIZES
    with tempfile.TemporaryDirectory() as name:
        table, run, data, out = (Path(name, each) for each in ("in.csv", "run", "data", "out.csv"))
        write_table(table, 200)
        measure(
            "run", "ncls", *_CORPUS, table, "--out", run, "--preset=tiny", "--max-update=1", *_TOY
        )
        commands = [
            ["preview", table],
            ["prepare", *_CORPUS, table, "--out", data, "--overwrite"],
            ["summarize", run / "ncls/model", table, "--output", out, *_SHORTEST_SEARCH],
        ]
        measured = {}
        for size in sizes:
            write_table(table, size)
            measured[size] = [measure(*command) for command in commands]

    rows = [["command", "records", "seconds", "time a record, against the smallest", "peak MB"]]
    for place, command in enumerate(commands):
        first = measured[sizes[0]][place][0] / sizes[0]
        for size in sizes:
            seconds, megabytes = measured[size][place]
            figures = f"{seconds:.1f}", f"{seconds / size / first:.2f}", f"{megabytes:.0f}"
            rows.append([str(command[0]), f"{size:,}", *figures])
    print(render_table(rows, "markdown"))


if __name__ == "__main__":
    main()
