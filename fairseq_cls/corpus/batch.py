"""Summarizing files of one document each. One that cannot be read stops no other."""

import logging
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from tqdm import tqdm

from fairseq_cls.corpus.rows import Rows
from fairseq_cls.errors import UserError
from fairseq_cls.files.documents.opening import read_document
from fairseq_cls.files.journal import Journal
from fairseq_cls.files.tables.options import Reading
from fairseq_cls.text.identification import OVERRULE, Numbered, Stray, passages

logger = logging.getLogger(__name__)


class FileSummary(NamedTuple):
    file: str
    summary: str
    error: str
    """Why it has no summary, or ""."""


class Batch:
    """Making one reads all the files, and says at once which cannot be read."""

    def __init__(self, files: Sequence[Path], reading: Reading) -> None:
        self._files, self.errors = files, dict[int, str]()

        def read() -> Iterator[tuple[int, list[str]]]:
            for number, file in enumerate(tqdm(files, "reading", leave=False, disable=None)):
                try:
                    yield number, [read_document(file, reading)]
                except UserError as error:
                    self._fail(number, str(error))

        self._rows = Rows.store(["text"], read())

    def check_language(self, find_stray: Callable[[list[Numbered]], Stray | None]) -> None:
        for number, cells in self._rows:
            if stray := find_stray(passages(cells["text"])):
                found = f"seems to be in {stray.found}, and the model reads {stray.expected}"
                self._fail(number, f"{self._files[number]} {found}. {OVERRULE}")

    def summarize(
        self, summarize: Callable[[Iterable[str]], Iterator[str]], journal: Journal
    ) -> Iterator[FileSummary]:
        """A record for each file, in order."""
        if done := sum(text in journal for text in self._texts()):
            logger.info("%s of %s files were done before.", f"{done:,}", f"{len(self._files):,}")
        summaries = journal.recall(self._texts, summarize)
        for number, file in enumerate(tqdm(self._files, "summarizing", leave=False, disable=None)):
            error = self.errors.get(number, "")
            yield FileSummary(_printable(str(file)), "" if error else next(summaries), error)
        next(summaries, None)  # its warnings come at its end

    def _texts(self) -> Iterator[str]:
        return (cells["text"] for number, cells in self._rows if number not in self.errors)

    def _fail(self, number: int, error: str) -> None:
        if len(self._files) == 1:
            raise UserError(_printable(error))
        self.errors[number] = _printable(error)
        logger.warning("%s", self.errors[number])


def _printable(text: str) -> str:
    """A file's name need not be in any encoding."""
    return os.fsencode(text).decode(errors="backslashreplace")
