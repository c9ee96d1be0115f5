"""RECIPE/SPLIT.jsonl: the rows behind a score, from which a report is made."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from fairseq_cls.corpus.rows import Row
from fairseq_cls.errors import UserError
from fairseq_cls.storage import write_text
from fairseq_cls.tables.columns import further_references
from fairseq_cls.text.lines import join_lines


class JudgedRow(NamedTuple):
    line: int
    document: str
    references: list[str]
    """As written, and never through a vocabulary."""
    summary: str


def judged_rows(
    summaries: Sequence[str], rows: Sequence[Row], document: str, reference: str
) -> list[JudgedRow]:
    """Those that have a reference."""
    columns = reference, *further_references(reference)
    return [
        JudgedRow(row.line, row.cells[document], wanted, summary)
        for row, summary in zip(rows, summaries, strict=True)
        if (wanted := [text for column in columns if (text := row.cells.get(column))])
    ]


def write_judged(path: Path, rows: Sequence[JudgedRow]) -> None:
    write_text(path, join_lines(json.dumps(row._asdict(), ensure_ascii=False) for row in rows))


def read_judged(path: Path) -> list[JudgedRow]:
    """None at all from a run that an earlier release made."""
    try:
        lines = path.read_bytes().splitlines() if path.exists() else []
        return [JudgedRow(**json.loads(line)) for line in lines]
    except (ValueError, TypeError) as error:
        raise UserError(f"{path} is damaged ({error}). Repeat the run's command.") from None
