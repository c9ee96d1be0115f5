"""What the user should know about a table's rows before hours of training."""

import logging
from collections.abc import Mapping

import numpy as np

from fairseq_cls.corpus.rows import Rows
from fairseq_cls.corpus.table import Table
from fairseq_cls.tables.source import first_numbers
from fairseq_cls.text.language import other_language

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
            if train and column in train.columns:
                seen = rows.select(np.isin(rows.hashes(column), train.hashes(column)))
                what = f"whose {column} also occurs in training, which flatters scores"
                _log_rows(what, seen, table.unit, logging.WARNING)
        lang = column.removeprefix("doc_").removeprefix("summary_")
        if found := other_language(rows.texts(column), lang):
            logger.warning(
                "  warning: %s seems to be in %s, not %s. Check the languages and --column.",
                *(table.sought[column], found, lang.partition("_")[0]),
            )


def repeats(rows: Rows, column: str) -> Rows:
    is_repeat = np.ones(len(rows), bool)
    is_repeat[np.unique(rows.hashes(column), return_index=True)[1]] = False
    return rows.select(is_repeat)


def _log_rows(what: str, rows: Rows, unit: str, level: int = logging.INFO) -> None:
    if rows:
        numbers = first_numbers(rows[:6].lines.tolist())
        logger.log(level, "  rows %s: %s (at %s %s)", what, f"{len(rows):,}", unit, numbers)
