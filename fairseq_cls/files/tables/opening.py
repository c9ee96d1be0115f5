"""Which reader a path gets."""

import re
from collections.abc import Sequence
from pathlib import Path

from fairseq_cls.errors import UserError
from fairseq_cls.files.binary import format_suffix
from fairseq_cls.files.tables import delimited, json_tables, parquet, workbook
from fairseq_cls.files.tables.aligned_files import AlignedFiles, column_files
from fairseq_cls.files.tables.options import Options, Reading
from fairseq_cls.files.tables.source import USUAL_HEADER, Source, header_key
from fairseq_cls.files.text import TextFile
from fairseq_cls.text.garbling import GarblingCheck

UNREAD = (".xls", ".xlsb", ".ods", ".numbers", ".zip")
SUFFIXES = (*json_tables.SUFFIXES, *delimited.SUFFIXES, *workbook.SUFFIXES, *parquet.SUFFIXES)
_LONGEST_HEADER = 10_000


def is_table(path: Path, reading: Reading) -> bool:
    """Any other file is plain text, unless the user names a column."""
    has_delimiter = reading.given.get(path.resolve(), {}).get("delimiter")
    return format_suffix(path) in (*SUFFIXES, *UNREAD) or bool(has_delimiter or column_files(path))


def starts_with_our_columns(file: TextFile) -> bool:
    """As Excel's "Unicode Text" does, or a table on standard input."""
    first = file.head.lstrip()[:_LONGEST_HEADER].partition("\n")[0]
    if first.startswith(("{", "[")):
        names = re.findall(r'[{,]\s*"([^"]{1,40})"\s*:', file.head[:_LONGEST_HEADER])
    else:
        names = [name.strip('" \r') for name in re.split(f"[{delimited.DELIMITERS}]", first)]
    are_short = all(len(name) <= 40 for name in names)
    return are_short and any(USUAL_HEADER.fullmatch(header_key(name)) for name in names)


def open_table(path: Path, reading: Reading, wanted: Sequence[str] = ()) -> Source:
    """`wanted` are the headers that will be asked for, which tell a header from a title."""
    suffix, options = format_suffix(path), reading.of(path)
    if path.is_dir() or not (path.exists() or suffix in SUFFIXES):
        return AlignedFiles(path, reading, wanted)
    if suffix in UNREAD:
        raise UserError(f"{path}: {suffix} files cannot be read. Save the table as .xlsx or .csv.")
    if suffix in workbook.SUFFIXES:
        table: Source = workbook.Workbook(path, options, wanted, suffix)
    elif suffix in parquet.SUFFIXES:
        table = parquet.Parquet(path)
    else:
        return text_table(TextFile(path, options.encoding), options, wanted)
    table.check = GarblingCheck(sign) if (sign := options.sign_of_garbling) else None
    return table


def text_table(file: TextFile, options: Options, wanted: Sequence[str]) -> Source:
    path, first = Path(file.name), file.head.lstrip()[:1]
    suffix = format_suffix(path)
    if suffix in json_tables.SUFFIXES or (suffix not in SUFFIXES and first in "{["):
        reader = json_tables.JsonList if first == "[" else json_tables.JsonLines
        table: Source = reader(path, file)
    else:
        table = delimited.Delimited(path, file, options, wanted, suffix)
    table.check = file.garbling_check(sign) if (sign := options.sign_of_garbling) else None
    return table
