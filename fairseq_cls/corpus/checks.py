"""What the user should know about a table's rows before hours of training."""

import logging
import re
from collections.abc import Mapping

import numpy as np

from fairseq_cls.corpus.rows import Rows
from fairseq_cls.corpus.table import Table
from fairseq_cls.files.tables.source import first_numbers
from fairseq_cls.text.identification import other_language, sample

logger = logging.getLogger(__name__)


def log_table(
    split: str, table: Table, incomplete: Mapping[str, Rows], train: Rows | None = None
) -> None:
    """`incomplete` maps a lack, and what follows from it, to the rows that have it."""
    logger.info("%s: %s rows in %s", split, f"{len(table.rows):,}", table.path)
    columns = list(filter(table.has, table.sought))
    if empty := [f"{n:,} in {c}" for c in columns if (n := len(table.rows.lacking(c)))]:
        logger.info("  empty cells: %s", ", ".join(empty))
    for lack, rows in incomplete.items():
        _log_rows(f"with {lack}", rows, table.unit)
    for column in columns:
        rows = table.having(column)
        if column.startswith("doc_"):
            _log_rows(f"that repeat an earlier {column}", repeats(rows, column), table.unit)
    check_languages(table, train)


def log_leak(table: Table, train: Rows, effect: str = "flatters scores") -> None:
    """Of a test set."""
    leaked = table.rows.sharing(train, *train.document_columns)
    _log_rows(f"whose document also occurs in training, which {effect}", leaked, table.unit)


def check_languages(table: Table, train: Rows | None = None) -> None:
    """Refuse a column in another language, or in another kind of Chinese than `train` has."""
    for column in filter(table.has, table.sought) if table.checks_text else ():
        _check_language(table, column, train)


def _check_language(table: Table, column: str, train: Rows | None) -> None:
    lang = re.sub(r"^(doc|summary)_|_\d$", "", column)
    seen = _sample(train, column) if train and column in train.columns else []
    if stray := other_language(_sample(table.rows, column), lang, "".join(t for _, t in seen)):
        where = f"{table.path}, {table.unit} {stray.number}"
        raise stray.refusal(where, table.sought[column], "Check the languages and --column")


def _sample(rows: Rows, column: str) -> list[tuple[int, str]]:
    filled = rows.having(column)
    spread = filled.select(slice(None, None, len(filled) // 1000 + 1))
    return sample((row.line, row.cells[column]) for row in spread)


def repeats(rows: Rows, column: str) -> Rows:
    is_repeat = np.ones(len(rows), bool)
    is_repeat[np.unique(rows.hashes(column), return_index=True)[1]] = False
    return rows.select(is_repeat)


def _log_rows(what: str, rows: Rows, unit: str) -> None:
    if rows:
        numbers = first_numbers(rows[:6].lines.tolist())
        logger.info("  rows %s: %s (at %s %s)", what, f"{len(rows):,}", unit, numbers)
