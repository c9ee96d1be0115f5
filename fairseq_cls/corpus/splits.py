"""Which rows of the user's files train, validate and test a model."""

import logging
import random
from array import array
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np

from fairseq_cls.corpus.checks import (
    check_languages,
    count_and_place,
    log_leak,
    log_splits,
    repeats,
)
from fairseq_cls.corpus.rows import Rows
from fairseq_cls.corpus.table import Table, read_table
from fairseq_cls.errors import UserError
from fairseq_cls.files.tables.options import AS_FOUND, Reading
from fairseq_cls.text.columns import doc_in, summary_in

logger = logging.getLogger(__name__)

_HELD_OUT_SHARE = 0.05
_MOST_HELD_OUT = 1000

Splits = Mapping[str, Rows]


@dataclass(eq=False)
class CorpusFiles:
    """The user's training, validation and test files, and how to read them."""

    source_lang: str
    target_lang: str
    files: Mapping[str, Sequence[Path]]
    """By split: "train", and optionally "valid" and "test"."""
    headers: Mapping[str, str]
    """The user's own names for columns."""
    reading: Reading = AS_FOUND

    def table(self, split: str, *columns: str) -> Table:
        sought = {column: self.headers.get(column, column) for column in columns}
        return read_table(self.files[split], sought, self.reading)


@dataclass(eq=False)
class Corpus(CorpusFiles):
    """The rows of the supervised recipes, whose models read source-language documents."""

    also: Sequence[str] = ()
    """Columns that are read as well, and change no split."""
    is_taught: bool = False

    def __post_init__(self) -> None:
        source, target = self.source_lang, self.target_lang
        check_columns(source, target, self.headers)
        self.columns = doc_in(source), summary_in(source), summary_in(target)
        self.document, self.source_summary, self.target_summary = self.columns
        self.tables = {split: self.table(split, *self.columns, *self.also) for split in self.files}
        for table in self.tables.values():
            table.require(self.document)

        self._train = self.tables["train"].having(self.document)
        self.held_out_lines: list[int] = []
        if "valid" in self.files:
            self._valid = self.tables["valid"].having(self.document)
            self._train = apart_from(self._train, self._valid, self.tables["train"])
        else:
            self._valid = self._train[:0]
            self._hold_out(self.target_summary)
        self._hold_out(self.source_summary)

    def has(self, summary: str) -> bool:
        return bool(self._train.having(summary))

    def training_text(self) -> dict[str, Sequence[str]]:
        """By column. It ignores subsets, so that one teacher serves them all."""
        return {name: self._train.having(name).texts(name) for name in self.columns}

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
        if keep is not None:
            train = seeded_subset(train, keep, seed)
        splits = {"train": train, "valid": valid}
        if "test" in self.tables:
            splits["test"] = self.tables["test"].rows  # all, so that output line i is row i's
        return splits

    def log_counts(self) -> None:
        held_out = len(self.held_out_lines)
        log_splits(self.tables, self._incomplete, self._train, self.document, held_out)

    def _incomplete(self, split: str) -> dict[str, Rows]:
        verb, rows = "train" if split == "train" else "validate", self.tables[split].rows
        document, source, target = self.columns
        read = rows.having(document)
        if self.is_taught and split == "train":
            return {
                f"no {document}, which are not used": rows.lacking(document),
                f"no {target}, which get one from --taught-by": read.lacking(target),
            }
        for_teacher, for_students = read.having(source), read.having(target)
        return {
            f"no {document}, which are not used by supervised recipes": rows.lacking(document),
            "no summary, which are not used": read.lacking(source).lacking(target),
            f"no {target}, which {verb} the teacher": for_teacher.lacking(target),
            f"no {source}, which {verb} students without the teacher": for_students.lacking(source),
        }

    def _hold_out(self, summary: str) -> None:
        candidates = self._train.having(summary)
        if self._valid.having(summary) or count_distinct(candidates, self.document) < 2:
            return
        self._train, chosen = hold_out(self._train, candidates, self.document)
        self.held_out_lines += chosen.lines.tolist()
        if summary == self.source_summary:
            # Rows held out for the teacher alone must not enlarge the students' validation set.
            chosen = chosen.with_column(self.target_summary, [""] * len(chosen))
        self._valid = Rows.of(chosen.columns, chain(self._valid, chosen))


@dataclass(eq=False)
class MonolingualCorpus(CorpusFiles):
    """The rows of the zero-shot recipes, which read only the target language of --train."""

    held_out_lines: Sequence[int] = ()
    """They validate another stage of the same model, and so are not trained on."""

    def __post_init__(self) -> None:
        check_columns(self.source_lang, self.target_lang, self.headers)
        self.source, self.document = doc_in(self.source_lang), doc_in(self.target_lang)
        self.summary = summary_in(self.target_lang)
        self.tables = {}
        for split in self.files:
            source = [] if split == "train" else [self.source]
            self.tables[split] = self.table(split, self.document, self.summary, *source)

        self.tables["train"].require(self.document, self.summary)
        rows = self.tables["train"].rows
        held_out = rows.select(np.isin(rows.lines, self.held_out_lines))
        rows = rows.without(rows.sharing(held_out, self.document))
        self._train = rows.having(self.document, self.summary)
        self._valid = self.source_valid = self._train[:0]
        if valid := self.tables.get("valid"):
            self._valid = valid.having(self.document, self.summary)
            self.source_valid = valid.having(self.source, self.summary)
            if not self.source_valid:
                valid.require(self.document, self.summary)
            self._train = apart_from(self._train, valid.rows, self.tables["train"])
        self.holds_out = not self._valid
        if self.holds_out:
            if count_distinct(self._train, self.document) < 2:
                raise UserError(
                    f"{self.tables['train'].path} has too few rows with {self.document} and "
                    f"{self.summary} to both train and validate. Add rows, or pass --valid."
                )
            self._train, self._valid = hold_out(self._train, self._train, self.document)

    def training_text(self) -> dict[str, Sequence[str]]:
        return {name: self._train.texts(name) for name in (self.document, self.summary)}

    def teacher_splits(self) -> Splits:
        test = {"test": self.tables["test"].rows} if "test" in self.tables else {}
        return {"train": self._train, "valid": self._valid, **test}

    def student_splits(self) -> Splits:
        """The training rows, and perhaps the validation rows, still lack their pseudo-source."""
        return {**self.teacher_splits(), "valid": self.source_valid or self._valid}

    def log_counts(self) -> None:
        held_out = len(self._valid) if self.holds_out else 0
        log_splits(self.tables, self._incomplete, self._train, self.document, held_out)

    def check_beside_others(self) -> None:
        """As `log_counts`, where the same rows have been counted for their other columns."""
        for split, table in self.tables.items():
            check_languages(table, None if split == "train" else self._train)
        if test := self.tables.get("test"):
            log_leak(test, test.rows.sharing(self._train, self.document))

    def _incomplete(self, split: str) -> dict[str, Rows]:
        rows = self.tables[split].rows
        source, document, summary = self.source, self.document, self.summary
        unused, written = "which zero-shot recipes do not use", rows.having(summary)
        found = {
            f"no {summary}, {unused}": rows.lacking(summary),
            f"no {document}, {unused}": (bare := written.lacking(document)),
        }
        if source in rows.columns:
            found[f"no {document}, {unused}"] = bare.lacking(source)
            found[f"no {document}, which validate students only"] = bare.having(source)
            if self.source_valid:
                for_teacher = written.having(document).lacking(source)
                found[f"no {source}, which validate the teacher only"] = for_teacher
        return found


def check_columns(source_lang: str, target_lang: str, headers: Mapping[str, str]) -> None:
    if source_lang.casefold() == target_lang.casefold():
        raise UserError(
            f"--source-lang and --target-lang are both {source_lang}. Give two languages; "
            "the recipe monolingual needs text in the first one only."
        )
    check_headers((source_lang, target_lang), headers)


def check_headers(languages: Sequence[str], headers: Mapping[str, str]) -> None:
    known = [*map(doc_in, languages), *map(summary_in, languages), *languages]
    if unknown := [column for column in headers if column not in known]:
        choices = ", ".join(known)
        raise UserError(f"--column {unknown[0]} is not a column here. Use one of {choices}.")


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
        message = "Rows of %s that are not trained on, since --valid has their document: %s"
        logger.info(message, table.path, count_and_place(shared, table.unit))
    return train.without(shared)


def seeded_subset(rows: Rows, count: int, seed: int) -> Rows:
    """`count` rows in their own order. With one seed, a subset lies within every larger one."""
    order = array("q", range(len(rows)))
    random.Random(seed).shuffle(order)
    return rows.select(np.sort(order[:count]))
