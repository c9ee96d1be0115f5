"""What the user should know about a table's rows before hours of training."""

import logging
from collections.abc import Callable, Mapping

import numpy as np

from fairseq_cls.corpus.rows import Rows
from fairseq_cls.corpus.table import Table
from fairseq_cls.files.tables.source import first_numbers
from fairseq_cls.text.columns import DOCUMENT, Column
from fairseq_cls.text.identification import han_script, other_language, sample

logger = logging.getLogger(__name__)


def log_splits(
    tables: Mapping[str, Table],
    incomplete: Callable[[str], Mapping[str, Rows]],
    train: Rows,
    document: str,
    held_out: int,
) -> None:
    """Say what every training and validation row is used for."""
    for split, table in tables.items():
        lacks = {} if split == "test" else incomplete(split)
        log_table(split, table, lacks, None if split == "train" else train)
    if test := tables.get("test"):
        log_leak(test, test.rows.sharing(train, document))
    if held_out:
        logger.info("Training rows held out for validation: %s", f"{held_out:,}")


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
        if Column(column).kind == DOCUMENT:
            _log_rows(f"that repeat an earlier {column}", repeats(rows, column), table.unit)
    check_languages(table, train)


def log_leak(table: Table, leaked: Rows, effect: str = "flatters scores") -> None:
    """`leaked` are the rows of a test set whose document was trained on."""
    _log_rows(f"whose document also occurs in training, which {effect}", leaked, table.unit)


def check_languages(table: Table, train: Rows | None = None) -> None:
    """Refuse a column in another language, or in another kind of Chinese than `train` has."""
    for column in filter(table.has, table.sought) if table.checks_text else ():
        seen = _sample(train, column) if train and column in train.columns else []
        known = han_script("".join(text for _, text in seen))
        if stray := other_language(_sample(table.rows, column), Column(column).lang, known):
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


def count_and_place(rows: Rows, unit: str) -> str:
    """As in "2 (at line 7, 8)"."""
    return f"{len(rows):,} (at {unit} {first_numbers(rows[:6].lines.tolist())})"


def _log_rows(what: str, rows: Rows, unit: str) -> None:
    if rows:
        logger.info("  rows %s: %s", what, count_and_place(rows, unit))
