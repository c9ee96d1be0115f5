"""Which rows train, validate and test the teacher and the student."""

import logging
import random
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

from fairseq_cls.corpus.table import Row, Table, read_tables
from fairseq_cls.errors import UserError

logger = logging.getLogger(__name__)

_HELD_OUT_SHARE = 0.05
_MOST_HELD_OUT = 1000

Splits = Mapping[str, Sequence[Row]]


class Corpus:
    """The user's training, validation and test files, read and checked."""

    def __init__(
        self,
        source_lang: str,
        target_lang: str,
        files: Mapping[str, Sequence[Path]],
        headers: Mapping[str, str],
    ) -> None:
        """`files` maps "train", and optionally "valid" and "test"; `headers` renames columns."""
        check_columns(source_lang, target_lang, headers)
        self.source_lang, self.target_lang = source_lang, target_lang
        self.document = f"doc_{source_lang}"
        self.source_summary = f"summary_{source_lang}"
        self.target_summary = f"summary_{target_lang}"
        self.columns = (self.document, self.source_summary, self.target_summary)
        sought = {column: headers.get(column, column) for column in self.columns}
        self.tables = {split: read_tables(paths, sought) for split, paths in files.items()}
        for table in self.tables.values():
            table.require(self.document)

        self._train = self.tables["train"].having(self.document)
        self._valid = self.tables["valid"].having(self.document) if "valid" in files else []
        if "valid" not in files:
            self._hold_out(self.target_summary)
        self._hold_out(self.source_summary)

    def has(self, summary: str) -> bool:
        return any(row.has(summary) for row in self._train)

    def training_text(self) -> list[list[str]]:
        """Each column's text. It ignores subsets, so that one teacher serves them all."""
        return [[row.cells[name] for row in self._train if row.has(name)] for name in self.columns]

    def validation_rows(self, summary: str) -> list[Row]:
        return [row for row in self._valid if row.has(summary)]

    def splits(self, summary: str, *, keep: int | None = None, seed: int = 1) -> Splits:
        """The rows for a model that writes the column `summary`, with `keep` training rows."""
        self.tables["train"].require(self.document, summary)
        train = [row for row in self._train if row.has(summary)]
        valid = self.validation_rows(summary)
        if not valid and "valid" in self.tables:
            self.tables["valid"].require(self.document, summary)
        if not train or not valid:
            raise UserError(
                f"{self.tables['train'].path} has too few rows with {self.document} and {summary} "
                "to both train and validate. Add rows, or pass --valid."
            )
        if keep is not None and keep > len(train):
            raise UserError(
                f"--triples is {keep}, but {self.tables['train'].path} has only {len(train)} "
                f"training rows with {summary}. Lower it, or leave it out."
            )
        splits: dict[str, Sequence[Row]] = {
            "train": train if keep is None else seeded_subset(train, keep, seed),
            "valid": valid,
        }
        if "test" in self.tables:
            splits["test"] = self.tables["test"].rows  # all, so that output line i is row i's
        return splits

    def log_counts(self) -> None:
        """Say what every training and validation row is used for."""
        for split, table in self.tables.items():
            logger.info("%s: %s rows in %s", split, f"{len(table.rows):,}", table.path)
            if split != "test":
                log_unusual_rows(table, partial(self._fault, split))
        if held_out := len(self.tables["train"].having(self.document)) - len(self._train):
            logger.info("Training rows held out for validation: %s", f"{held_out:,}")

    def _fault(self, split: str, row: Row) -> str | None:
        verb = "train" if split == "train" else "validate"
        if not row.has(self.document):
            return f"no {self.document}, which are not used by supervised recipes"
        if not row.has(self.source_summary) and not row.has(self.target_summary):
            return "no summary, which are not used"
        if not row.has(self.target_summary):
            return f"no {self.target_summary}, which {verb} the teacher only"
        if not row.has(self.source_summary):
            return f"no {self.source_summary}, which {verb} students without the teacher"
        return None

    def _hold_out(self, summary: str) -> None:
        candidates = [row for row in self._train if row.has(summary)]
        if any(row.has(summary) for row in self._valid) or len(candidates) < 2:
            return
        self._train, chosen = hold_out(self._train, candidates)
        # Rows held out for the teacher alone must not enlarge the students' validation set.
        hidden = {self.target_summary: ""} if summary == self.source_summary else {}
        self._valid += [Row(row.line, {**row.cells, **hidden}) for row in chosen]


def check_columns(source_lang: str, target_lang: str, headers: Mapping[str, str]) -> None:
    if source_lang.casefold() == target_lang.casefold():
        raise UserError(
            f"--source-lang and --target-lang are both {source_lang}. Give two languages; "
            "the recipe monolingual needs text in the first one only."
        )
    languages = source_lang, target_lang
    known = [kind + lang for kind in ("doc_", "summary_", "") for lang in languages]
    if unknown := [column for column in headers if column not in known]:
        raise UserError(
            f"--column {unknown[0]} is not a column here. Use one of {', '.join(known)}."
        )


def log_unusual_rows(table: Table, describe: Callable[[Row], str | None]) -> None:
    notes: dict[str, list[int]] = {}
    for row in table.rows:
        if note := describe(row):
            notes.setdefault(note, []).append(row.line)
    for note, lines in notes.items():
        logger.info("  rows with %s: %s (at line %s)", note, f"{len(lines):,}", first_lines(lines))


def first_lines(lines: Sequence[int]) -> str:
    return ", ".join(map(str, lines[:5])) + (", ..." if len(lines) > 5 else "")


def hold_out(rows: Sequence[Row], candidates: Sequence[Row]) -> tuple[list[Row], list[Row]]:
    """The rows that are left, and a small share of `candidates`, which is the same in every run."""
    count = min(max(1, round(len(candidates) * _HELD_OUT_SHARE)), _MOST_HELD_OUT)
    chosen = seeded_subset(candidates, count, seed=0)
    lines = {row.line for row in chosen}
    return [row for row in rows if row.line not in lines], chosen


def seeded_subset(rows: Sequence[Row], count: int, seed: int) -> list[Row]:
    """`count` rows in their own order. With one seed, a subset lies within every larger one."""
    order = list(range(len(rows)))
    random.Random(seed).shuffle(order)
    return [rows[index] for index in sorted(order[:count])]
