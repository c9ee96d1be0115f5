"""Show a file's records as every command reads them, one JSON object a line.

Headers are in lower case, and each run of white space is one space.

examples:
  fairseq-cls preview articles.xlsx --limit 3
  fairseq-cls preview export.csv --column body --encoding gb18030
"""

import json
import logging
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from fairseq_cls.cli.arguments import COUNT, REPEATED
from fairseq_cls.cli.reading_arguments import add_reading_arguments, reading_from
from fairseq_cls.errors import UserError
from fairseq_cls.files.tables.columns import ColumnReader
from fairseq_cls.files.tables.json_tables import plain
from fairseq_cls.files.tables.opening import open_table
from fairseq_cls.files.tables.options import Reading
from fairseq_cls.files.tables.source import Record, Source, header_key, list_headers
from fairseq_cls.text.normalization import normalize

logger = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("file", type=Path, metavar="FILE", help="a table, or plain text")
    add("--limit", **COUNT, help="show only the first N records")
    add("--column", **REPEATED, metavar="[COLUMN=]HEADER", help="show only such columns")
    add_reading_arguments(parser)


def execute(args: Namespace) -> None:
    count = 0
    for record in islice(_records(args.file, reading_from(args), args.column), args.limit):
        # Half a character, in a header or a nested value, is shown as its escape.
        print(json.dumps(record, ensure_ascii=False).encode(errors="backslashreplace").decode())
        count += 1
    if not count:
        raise UserError(f"{args.file} is empty. Give it one row for each example.")
    logger.info("Records shown: %s", f"{count:,}")


def _records(path: Path, reading: Reading, columns: Sequence[str]) -> Iterator[dict[str, Any]]:
    chosen = {text.partition("=")[0]: text.partition("=")[2] or text for text in columns}
    if headers := tuple(chosen.values()):
        table: Source | None = open_table(path, reading, headers)
    else:
        table = (lines := ColumnReader(path, reading, None, default=None)).table
    if not table:
        yield from ({"text": normalize(line)} for line in lines)
        return
    for record in table.records():
        if chosen:
            cells = zip(chosen, table.cells(record, headers), strict=True)
            yield {header_key(column): normalize(cell) for column, cell in cells}
        else:
            yield _all_cells(table, record)
    table.finish()
    if missing := [header for header in headers if not table.has(header)]:
        raise UserError(
            f"{path} has no column {missing[0]}; it has {list_headers(table.headers)}. "
            "Give one of those as --column."
        )


def _all_cells(table: Source, record: Record) -> dict[str, Any]:
    cells: dict[str, Any] = {}
    for place, (header, value) in enumerate(zip(record.headers, record.values, strict=True), 1):
        is_text = value is None or isinstance(value, str)
        shown = normalize(table.text(value, record, header)) if is_text else plain(value)
        if (name := header_key(header)) and name not in cells:
            cells[name] = shown
        elif name or shown:
            cells[f"{name} (column {place})".lstrip()] = shown
    return cells
