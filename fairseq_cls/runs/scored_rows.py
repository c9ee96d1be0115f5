"""RECIPE/SPLIT.jsonl: the rows behind a score, from which a report is made."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from fairseq_cls.corpus.rows import Row
from fairseq_cls.errors import UserError
from fairseq_cls.files.lines import join_lines
from fairseq_cls.files.storage import write_text
from fairseq_cls.files.tables.columns import further_references


class ScoredRow(NamedTuple):
    line: int
    document: str
    references: list[str]
    """As written, and never through a vocabulary."""
    summary: str


def scored_rows(
    summaries: Sequence[str], rows: Sequence[Row], document: str, reference: str
) -> list[ScoredRow]:
    """Those that have a reference."""
    columns = reference, *further_references(reference)
    return [
        ScoredRow(row.line, row.cells[document], wanted, summary)
        for row, summary in zip(rows, summaries, strict=True)
        if (wanted := [text for column in columns if (text := row.cells.get(column))])
    ]


def write_scored(path: Path, rows: Sequence[ScoredRow]) -> None:
    write_text(path, join_lines(json.dumps(row._asdict(), ensure_ascii=False) for row in rows))


def read_scored(path: Path) -> list[ScoredRow]:
    """None at all from a run that an earlier release made."""
    try:
        lines = path.read_bytes().splitlines() if path.exists() else []
        return [ScoredRow(**json.loads(line)) for line in lines]
    except (ValueError, TypeError) as error:
        raise UserError(f"{path} is damaged ({error}). Repeat the run's command.") from None
