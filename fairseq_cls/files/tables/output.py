"""Where summaries go: into lines, a copy of their table, or a new table."""

import gzip
import json
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from itertools import tee
from pathlib import Path
from typing import IO, Any, Literal

from fairseq_cls.errors import UserError
from fairseq_cls.files.binary import format_suffix, is_gzipped
from fairseq_cls.files.storage import new_file
from fairseq_cls.files.tables import new_table
from fairseq_cls.files.tables.aligned_files import AlignedFiles
from fairseq_cls.files.tables.columns import ColumnReader, new_summary_column
from fairseq_cls.files.tables.json_tables import JsonLines, JsonList, plain
from fairseq_cls.files.tables.opening import SUFFIXES, UNREAD
from fairseq_cls.files.tables.source import Record, Source
from fairseq_cls.text.columns import doc_in, summary_in
from fairseq_cls.text.normalization import normalize

_NOT_TEXT = (*SUFFIXES, *UNREAD, ".doc", ".docx", ".odt", ".pdf")
_FILE, _ERROR = "file", "error"
_Summarize = Callable[[Iterator[str]], Iterator[str]]


class Output:
    """Making one refuses a file's name that its content would belie."""

    def __init__(self, documents: ColumnReader, path: Path | None, header: str | None) -> None:
        self._documents, self._path, self._header = documents, path, normalize(header or "")
        self._suffix = format_suffix(path) if path else ""
        self._table = table = None if isinstance(documents.table, AlignedFiles) else documents.table
        self._form = self._choose_form()
        if table and self._form != "lines" and not documents.can_be_reread:
            raise UserError(
                f"{table.path} is a pipe, and a table is read twice. Save it as a file."
            )

    def write(self, summarize: _Summarize, source: str, target: str) -> str | None:
        """Returns the new column's header, if there is one."""
        header = None if self._form == "lines" else self._new_header(target)
        documents = iter(self._documents)
        with _writing(self._path) as out:
            if not header:
                out.writelines(f"{summary}\n".encode() for summary in summarize(documents))
            elif self._table and self._form == "copy":
                self._table.copy_with_column(header, summaries := summarize(documents), out)
                next(summaries, None)  # its warnings come at its end
            elif self._table:
                both = zip(self._table.examples(), summarize(documents), strict=True)
                rows = ([*_cells(record, self._table), summary] for record, summary in both)
                new_table.write_table(self._suffix, [*self._table.headers, header], rows, out)
            else:
                documents, again = tee(documents)
                pairs = zip(again, summarize(documents), strict=True)
                new_table.write_table(self._suffix, [doc_in(source), header], pairs, out)
        return header

    def _choose_form(self) -> Literal["lines", "copy", "new table"]:
        table, suffix = self._table, self._suffix
        if table and suffix in table.suffixes:
            return "copy"
        if suffix in new_table.SUFFIXES and isinstance(table, JsonLines | JsonList | None):
            return "new table"
        if not table:
            fix = "For a table, give an --output such as out.xlsx."
            if suffix in _NOT_TEXT:
                raise UserError(f"{suffix} cannot be written. {fix}")
            if self._header:
                raise UserError(f"Lines have no --output-column. {fix}")
            return "lines"
        wants_lines = not self._header and (suffix == ".txt" or isinstance(table, JsonLines))
        if suffix in _NOT_TEXT or (table.is_binary and not wants_lines):
            raise UserError(
                f"{table.path} comes back in its own format. Give an --output that ends in "
                f"{table.suffixes[0]}, or in .txt for the summaries alone."
            )
        return "lines" if wants_lines else "copy"

    def _new_header(self, lang: str) -> str:
        table, chosen = self._table, self._header
        if table and chosen and table.has(chosen):
            raise UserError(f"{table.path} has a column {chosen}. Give another --output-column.")
        return chosen or (new_summary_column(table, lang) if table else summary_in(lang))


class FileOutput:
    """A record for each file. Making one refuses a name that is no table's."""

    def __init__(self, path: Path | None, header: str | None, *, of_one_file: bool) -> None:
        self._path, self._header = path, normalize(header or "")
        self._suffix = format_suffix(path) if path else ""
        self._are_lines = self._suffix == ".txt" or (of_one_file and not (path or header))
        if self._suffix in _NOT_TEXT and self._suffix not in new_table.SUFFIXES:
            raise UserError(f"{self._suffix} cannot be written. Give an --output such as out.xlsx.")
        if self._header in (_FILE, _ERROR) or (self._header and self._are_lines):
            raise UserError(f"The output can have no column {header}. Leave out --output-column.")

    def write(self, records: Iterable[tuple[str, str, str]], lang: str) -> None:
        """Each is a file's name, its summary, and why it has none."""
        with _writing(self._path) as out:
            if self._are_lines:
                out.writelines(f"{summary}\n".encode() for _, summary, _ in records)
            else:
                headers = _FILE, self._header or summary_in(lang), _ERROR
                new_table.write_table(self._suffix, headers, records, out)


def _cells(record: Record, table: Source) -> Iterator[str]:
    """The text under each of the table's headers. A nested value is written as JSON."""
    values = dict(zip(record.headers, record.values, strict=True))
    for value in map(values.get, table.headers):
        is_text = isinstance(value, str | None)
        yield (value or "") if is_text else json.dumps(plain(value), ensure_ascii=False)


@contextmanager
def _writing(path: Path | None) -> Iterator[IO[bytes]]:
    """Standard output, or a file that appears whole or not at all, gzipped if its name says so."""
    if not path:
        yield sys.stdout.buffer
        return
    with new_file(path) as stream:
        packed: Any = is_gzipped(path) and gzip.GzipFile("", "wb", fileobj=stream)
        with packed or nullcontext(stream) as out:
            yield out
