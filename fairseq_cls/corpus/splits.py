"""Which rows train, validate and test the teacher and the student."""

import logging
import random
from array import array
from collections.abc import Mapping, Sequence
from itertools import chain
from pathlib import Path

import numpy as np

from fairseq_cls.corpus.checks import log_leak, log_table, repeats
from fairseq_cls.corpus.rows import Rows
from fairseq_cls.corpus.table import Table, read_table
from fairseq_cls.errors import UserError
from fairseq_cls.files.tables.options import AS_FOUND, Reading
from fairseq_cls.files.tables.source import first_numbers

logger = logging.getLogger(__name__)

_HELD_OUT_SHARE = 0.05
_MOST_HELD_OUT = 1000

Splits = Mapping[str, Rows]


class Corpus:
    """The user's training, validation and test files, read and checked."""

    def __init__(
        self,
        source_lang: str,
        target_lang: str,
        files: Mapping[str, Sequence[Path]],
        headers: Mapping[str, str],
        reading: Reading = AS_FOUND,
    ) -> None:
        """`files` maps "train", and optionally "valid" and "test"; `headers` renames columns."""
        check_columns(source_lang, target_lang, headers)
        self.source_lang, self.target_lang = source_lang, target_lang
        self.document = f"doc_{source_lang}"
        self.source_summary = f"summary_{source_lang}"
        self.target_summary = f"summary_{target_lang}"
        self.columns = (self.document, self.source_summary, self.target_summary)
        sought = {column: headers.get(column, column) for column in self.columns}
        self.tables = {split: read_table(paths, sought, reading) for split, paths in files.items()}
        for table in self.tables.values():
            table.require(self.document)

        self._train, self._held_out = self.tables["train"].having(self.document), 0
        if "valid" in files:
            self._valid = self.tables["valid"].having(self.document)
            self._train = apart_from(self._train, self._valid, self.tables["train"])
        else:
            self._valid = self._train[:0]
            self._hold_out(self.target_summary)
        self._hold_out(self.source_summary)

    def has(self, summary: str) -> bool:
        return bool(self._train.having(summary))

    def training_text(self) -> list[Sequence[str]]:
        """Each column's text. It ignores subsets, so that one teacher serves them all."""
        return [self._train.having(name).texts(name) for name in self.columns]

    def validation_rows(self, summary: str) -> Rows:
        return self._valid.having(summary)

    def splits(self, summary: str, *, keep: int | None = None, seed: int = 1) -> Splits:
        """The rows for a model that writes the column `summary`, with `keep` training rows."""
        self.tables["train"].require(self.document, summary)
        train = self._train.having(summary)
        valid = self.validation_rows(summary)
        if not valid and "valid" in self.tables:
            self.tables["valid"].require(self.document, summary)
        if not train or not valid:
            raise UserError(
                f"{self.tables['train'].path} has too few rows with {self.document} and {summary} "
                "to both train and validate, on different documents. Add rows, or pass --valid."
            )
        if keep is not None and keep > len(train):
            raise UserError(
                f"--triples is {keep}, but {self.tables['train'].path} has only {len(train)} "
                f"training rows with {summary}. Lower it, or leave it out."
            )
        splits = {
            "train": train if keep is None else seeded_subset(train, keep, seed),
            "valid": valid,
        }
        if "test" in self.tables:
            splits["test"] = self.tables["test"].rows  # all, so that output line i is row i's
        return splits

    def log_counts(self) -> None:
        """Say what every training and validation row is used for."""
        for split, table in self.tables.items():
            incomplete = {} if split == "test" else self._incomplete(split)
            log_table(split, table, incomplete, None if split == "train" else self._train)
        if test := self.tables.get("test"):
            log_leak(test, self._train)
        if self._held_out:
            logger.info("Training rows held out for validation: %s", f"{self._held_out:,}")

    def _incomplete(self, split: str) -> dict[str, Rows]:
        verb, rows = "train" if split == "train" else "validate", self.tables[split].rows
        document, source, target = self.columns
        read = rows.having(document)
        for_teacher, for_students = read.having(source), read.having(target)
        return {
            f"no {document}, which are not used by supervised recipes": rows.lacking(document),
            "no summary, which are not used": read.lacking(source).lacking(target),
            f"no {target}, which {verb} the teacher only": for_teacher.lacking(target),
            f"no {source}, which {verb} students without the teacher": for_students.lacking(source),
        }

    def _hold_out(self, summary: str) -> None:
        candidates = self._train.having(summary)
        if self._valid.having(summary) or count_distinct(candidates, self.document) < 2:
            return
        self._train, chosen = hold_out(self._train, candidates, self.document)
        self._held_out += len(chosen)
        if summary == self.source_summary:
            # Rows held out for the teacher alone must not enlarge the students' validation set.
            chosen = chosen.with_column(self.target_summary, [""] * len(chosen))
        self._valid = Rows.of(self.columns, chain(self._valid, chosen))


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


def hold_out(rows: Rows, candidates: Rows, document: str) -> tuple[Rows, Rows]:
    """The rows that are left, and those of a few of `candidates`' documents, the same in every run.

    Rows that share a `document` stay on one side.
    """
    distinct = candidates.without(repeats(candidates, document))
    count = min(max(1, round(len(distinct) * _HELD_OUT_SHARE)), _MOST_HELD_OUT)
    chosen = rows.sharing(seeded_subset(distinct, count, seed=0), document)
    return rows.without(chosen), chosen


def count_distinct(rows: Rows, column: str) -> int:
    return len(np.unique(rows.hashes(column)))


def apart_from(train: Rows, valid: Rows, table: Table) -> Rows:
    """Without the documents of `valid`, unless it has them all: that is a check of the fit."""
    shared = train.sharing(valid, *train.document_columns)
    if len(shared) == len(train) > 0:
        logger.warning("--valid has every document of --train, so its scores show only the fit.")
        return train
    if shared:
        logger.info(
            "Rows of %s that are not trained on, since --valid has their document: %s (at %s %s)",
            *(table.path, f"{len(shared):,}", table.unit, first_numbers(shared[:6].lines.tolist())),
        )
    return train.without(shared)


def seeded_subset(rows: Rows, count: int, seed: int) -> Rows:
    """`count` rows in their own order. With one seed, a subset lies within every larger one."""
    order = array("q", range(len(rows)))
    random.Random(seed).shuffle(order)
    return rows.select(np.sort(order[:count]))
