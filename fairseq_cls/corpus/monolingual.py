"""The rows of the zero-shot recipes, which train on the target language alone."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path

from fairseq_cls.corpus.checks import log_leak, log_table
from fairseq_cls.corpus.rows import Rows
from fairseq_cls.corpus.splits import Splits, apart_from, check_columns, count_distinct, hold_out
from fairseq_cls.corpus.table import read_table
from fairseq_cls.errors import UserError
from fairseq_cls.files.tables.options import Reading

logger = logging.getLogger(__name__)


class MonolingualCorpus:
    """The training file's source-language columns are never read."""

    def __init__(
        self,
        source_lang: str,
        target_lang: str,
        files: Mapping[str, Sequence[Path]],
        headers: Mapping[str, str],
        reading: Reading,
    ) -> None:
        """The arguments are those of `Corpus`."""
        check_columns(source_lang, target_lang, headers)
        self.source_lang, self.target_lang = source_lang, target_lang
        self.source, self.document = f"doc_{source_lang}", f"doc_{target_lang}"
        self.summary = f"summary_{target_lang}"
        self.headers, self.tables = headers, {}
        for split, paths in files.items():
            columns = (self.document, self.summary, *([self.source] if split != "train" else []))
            self.tables[split] = read_table(paths, {c: headers.get(c, c) for c in columns}, reading)

        self.tables["train"].require(self.document, self.summary)
        self._train = self.tables["train"].having(self.document, self.summary)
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

    @property
    def validates_on_back_translations(self) -> bool:
        return not self.source_valid

    def training_text(self) -> list[Sequence[str]]:
        return [self._train.texts(name) for name in (self.document, self.summary)]

    def teacher_splits(self) -> Splits:
        test = {"test": self.tables["test"].rows} if "test" in self.tables else {}
        return {"train": self._train, "valid": self._valid, **test}

    def student_splits(self) -> Splits:
        """The training rows, and perhaps the validation rows, still lack their pseudo-source."""
        return {**self.teacher_splits(), "valid": self.source_valid or self._valid}

    def log_counts(self) -> None:
        for split, table in self.tables.items():
            incomplete = {} if split == "test" else self._incomplete(table.rows)
            log_table(split, table, incomplete, None if split == "train" else self._train)
        if test := self.tables.get("test"):
            log_leak(test, self._train)
        if self.holds_out:
            logger.info("Training rows held out for validation: %s", f"{len(self._valid):,}")

    def _incomplete(self, rows: Rows) -> dict[str, Rows]:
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
