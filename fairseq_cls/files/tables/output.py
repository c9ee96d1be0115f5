"""Where summaries go: into lines, a copy of their table, or a new table."""

import gzip
import json
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from enum import Enum, auto
from itertools import tee
from pathlib import Path
from typing import IO, Any

from fairseq_cls.errors import UserError
from fairseq_cls.files.binary import format_suffix, is_gzipped
from fairseq_cls.files.storage import new_file
from fairseq_cls.files.tables import new_table
from fairseq_cls.files.tables.aligned_files import AlignedFiles
from fairseq_cls.files.tables.columns import ColumnReader, new_summary_column
from fairseq_cls.files.tables.json_tables import JsonLines, JsonList, plain
from fairseq_cls.files.tables.opening import SUFFIXES, UNREAD
from fairseq_cls.files.tables.source import Source
from fairseq_cls.text.normalization import normalize

_NOT_TEXT = (*SUFFIXES, *UNREAD, ".doc", ".docx", ".odt", ".pdf")


class _Form(Enum):
    LINES = auto()
    COPY = auto()
    NEW_TABLE = auto()


class Output:
    """Making one refuses a file's name that its content would belie."""

    def __init__(self, documents: ColumnReader, path: Path | None, header: str | None) -> None:
        self._documents, self._path, self._header = documents, path, normalize(header or "")
        self._suffix = format_suffix(path) if path else ""
        self._table = table = None if isinstance(documents.table, AlignedFiles) else documents.table
        self._form = self._choose_form()
        if table and self._form != _Form.LINES and not documents.can_be_reread:
            raise UserError(
                f"{table.path} is a pipe, and a table is read twice. Save it as a file."
            )

    def write(
        self, summarize: Callable[[Iterator[str]], Iterator[str]], source: str, target: str
    ) -> str | None:
        """Returns the new column's header, if there is one."""
        table, documents = self._table, iter(self._documents)
        header = None if self._form == _Form.LINES else self._new_header(target)
        with writing(self._path) as out:
            if not header:
                out.writelines(f"{summary}\n".encode() for summary in summarize(documents))
            elif table and self._form == _Form.COPY:
                table.copy_with_column(header, summaries := summarize(documents), out)
                next(summaries, None)  # its warnings come at its end
            else:
                headers, rows = list(table.headers if table else [f"doc_{source}"]), documents
                if not table:
                    documents, rows = tee(documents)
                both = zip(
                    _rows_of(table) if table else zip(rows), summarize(documents), strict=True
                )
                whole = ([*cells, summary] for cells, summary in both)
                new_table.write_table(self._suffix, [*headers, header], whole, out)
        return header

    def _choose_form(self) -> _Form:
        table, suffix = self._table, self._suffix
        if table and suffix in table.suffixes:
            return _Form.COPY
        if suffix in new_table.SUFFIXES and isinstance(table, JsonLines | JsonList | None):
            return _Form.NEW_TABLE
        if not table:
            if self._header or suffix in _NOT_TEXT:
                cause = (
                    f"{suffix} cannot be written"
                    if suffix in _NOT_TEXT
                    else "Lines have no --output-column"
                )
                raise UserError(f"{cause}. For a table, give an --output such as out.xlsx.")
            return _Form.LINES
        wants_lines = not self._header and (suffix == ".txt" or isinstance(table, JsonLines))
        if suffix in _NOT_TEXT or (table.is_binary and not wants_lines):
            raise UserError(
                f"{table.path} comes back in its own format. Give an --output that ends in "
                f"{table.suffixes[0]}, or in .txt for the summaries alone."
            )
        return _Form.LINES if wants_lines else _Form.COPY

    def _new_header(self, lang: str) -> str:
        table, chosen = self._table, self._header
        if table and chosen and table.has(chosen):
            raise UserError(f"{table.path} has a column {chosen}. Give another --output-column.")
        return chosen or (new_summary_column(table, lang) if table else f"summary_{lang}")


def _rows_of(table: Source) -> Iterator[list[str]]:
    for record in table.examples():
        values = dict(zip(record.headers, record.values, strict=True))
        yield _cells([values.get(header) for header in table.headers])


def _cells(values: Sequence[Any]) -> list[str]:
    return [
        value or ""
        if isinstance(value, str | None)
        else json.dumps(plain(value), ensure_ascii=False)
        for value in values
    ]


@contextmanager
def writing(path: Path | None) -> Iterator[IO[bytes]]:
    """Standard output, or a file that appears whole or not at all, gzipped if its name says so."""
    if not path:
        yield sys.stdout.buffer
        return
    with new_file(path) as stream:
        packed: Any = is_gzipped(path) and gzip.GzipFile("", "wb", fileobj=stream)
        with packed or nullcontext(stream) as out:
            yield out
