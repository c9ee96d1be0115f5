"""The user's files, each read once, and only for the columns that a recipe asks for."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from fairseq_cls.corpus.checks import check_languages, log_table
from fairseq_cls.corpus.monolingual import MonolingualCorpus
from fairseq_cls.corpus.parallel import ParallelText, Translations
from fairseq_cls.corpus.rows import Rows
from fairseq_cls.corpus.splits import Corpus
from fairseq_cls.corpus.table import Table, read_table
from fairseq_cls.files.tables.aligned_files import table_files
from fairseq_cls.files.tables.options import Reading

logger = logging.getLogger(__name__)


@dataclass
class Inputs:
    source_lang: str
    target_lang: str
    files: Mapping[str, Sequence[Path]]
    """By split."""
    headers: Mapping[str, str]
    reading: Reading
    parallel_file: Path | None = None
    translations_file: Path | None = None
    _parallel: dict[str, ParallelText] = field(default_factory=dict)

    @property
    def paths(self) -> list[Path]:
        tables = (path for paths in self.files.values() for path in paths)
        return table_files(*tables, self.parallel_file, self.translations_file)

    def read_now(self, *, zero_shot: bool) -> object:
        """What such a recipe starts from, so that a bad file is refused before torch loads."""
        return (self.monolingual, self.translations) if zero_shot else self.corpus

    @cached_property
    def corpus(self) -> Corpus:
        corpus = Corpus(self.source_lang, self.target_lang, self.files, self.headers, self.reading)
        corpus.log_counts()
        return corpus

    @cached_property
    def monolingual(self) -> MonolingualCorpus:
        corpus = MonolingualCorpus(
            self.source_lang, self.target_lang, self.files, self.headers, self.reading
        )
        corpus.log_counts()
        return corpus

    @cached_property
    def source_documents(self) -> Rows:
        """The training rows that have one."""
        column = f"doc_{self.source_lang}"
        table = self._read("train", column)
        rows = table.having(column)
        logger.info(
            "train: %s of %s rows have a %s", f"{len(rows):,}", f"{len(table.rows):,}", column
        )
        check_languages(table)
        return rows

    @cached_property
    def unused_documents(self) -> Sequence[str]:
        """Those of --train, for a recipe that trains nothing and only checks that it reads them."""
        column = f"doc_{self.source_lang}"
        return (
            self._read("train", column).having(column).texts(column) if self.files["train"] else []
        )

    @cached_property
    def cross_lingual_valid(self) -> Rows:
        """For a recipe that trains nothing, and so holds no row out."""
        columns = f"doc_{self.source_lang}", f"summary_{self.target_lang}"
        if "valid" not in self.files:
            return Rows.of(columns, [])
        table = self._read("valid", *columns)
        log_table(
            "valid",
            table,
            {f"no {c}, which are not scored": table.rows.lacking(c) for c in columns},
        )
        return table.having(*columns)

    @cached_property
    def translations(self) -> Translations | None:
        path = self.translations_file
        return Translations(path, self.monolingual, self.reading) if path else None

    def parallel(self, original: str, wanted: str) -> ParallelText | None:
        if self.parallel_file and original not in self._parallel:
            self._parallel[original] = ParallelText(
                self.parallel_file, original, wanted, self.headers, self.reading
            )
            if len(self._parallel) == 1:
                self._parallel[original].log_counts()
        return self._parallel.get(original)

    def _read(self, split: str, *columns: str) -> Table:
        sought = {column: self.headers.get(column, column) for column in columns}
        table = read_table(self.files[split], sought, self.reading)
        table.require(*columns)
        return table
