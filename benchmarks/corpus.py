"""The text that the benchmarks read: that of scripts/benchmark.sh --corpus, or else the demo's."""

import os
from pathlib import Path

from fairseq_cls.corpus.demo import write_demo
from fairseq_cls.files.tables.columns import ColumnReader
from fairseq_cls.files.tables.options import Reading


def corpus_files(work: Path) -> dict[str, Path]:
    """By split. Each has documents and summaries in English and in Chinese."""
    if not (folder := os.environ.get("BENCHMARK_CORPUS")):
        write_demo(work / "demo")
    found = Path(folder) if folder else work / "demo"
    return {split: min(found.glob(f"{split}.*")) for split in ("train", "valid", "test")}


def cells(table: Path, header: str) -> list[str]:
    return list(ColumnReader(table, Reading(), header, default=None))
