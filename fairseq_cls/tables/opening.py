"""Which reader a path gets."""

from collections.abc import Sequence
from pathlib import Path

from fairseq_cls.errors import UserError
from fairseq_cls.tables import delimited, json_tables, parquet, workbook
from fairseq_cls.tables.aligned_files import AlignedFiles, column_files
from fairseq_cls.tables.options import Reading
from fairseq_cls.tables.source import Source
from fairseq_cls.text.binary import format_suffix
from fairseq_cls.text.files import TextFile

_UNREAD = (".xls", ".xlsb", ".ods", ".numbers", ".zip")
SUFFIXES = (*json_tables.SUFFIXES, *delimited.SUFFIXES, *workbook.SUFFIXES, *parquet.SUFFIXES)


def is_table(path: Path, reading: Reading) -> bool:
    """Otherwise it is plain text, unless the user names a column."""
    is_named_so = format_suffix(path) in (*SUFFIXES, *_UNREAD)
    return (
        is_named_so
        or bool(reading.given.get(path.resolve(), {}).get("delimiter"))
        or bool(column_files(path))
    )


def open_table(path: Path, reading: Reading, wanted: Sequence[str] = ()) -> Source:
    """`wanted` are the headers that will be asked for, which tell a header from a title."""
    suffix, options = format_suffix(path), reading.of(path)
    if path.is_dir() or not (path.exists() or suffix in SUFFIXES):
        return AlignedFiles(path, reading, wanted)
    if suffix in _UNREAD:
        raise UserError(f"{path}: {suffix} files cannot be read. Save the table as .xlsx or .csv.")
    if suffix in workbook.SUFFIXES:
        return workbook.Workbook(path, options, wanted, suffix)
    if suffix in parquet.SUFFIXES:
        return parquet.Parquet(path)
    file = TextFile(path, options.encoding)
    first = file.head.lstrip()[:1]
    if suffix in json_tables.SUFFIXES or (suffix not in SUFFIXES and first in "{["):
        return (json_tables.JsonList if first == "[" else json_tables.JsonLines)(path, file)
    return delimited.Delimited(path, file, options, wanted, suffix)
