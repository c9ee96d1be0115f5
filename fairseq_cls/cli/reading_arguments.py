"""The options that settle how a file is read, which every command that reads one takes."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from fairseq_cls.files.tables.options import Reading


def add_reading_arguments(parser: ArgumentParser) -> None:
    group = parser.add_argument_group(
        "reading files",
        "A table is CSV, TSV, XLSX, Parquet, JSON, JSON Lines, or the prefix or folder of\n"
        "line-aligned text files, gzipped or not. These options are rarely needed. Each holds for\n"
        "every file or, as FILE=VALUE, for one.",
    )
    for name, (parse, metavar, text) in _OPTIONS.items():
        group.add_argument(
            f"--{name.replace('_', '-')}",
            type=partial(_for_file, parse),
            action="append",
            default=[],
            metavar=metavar,
            help=text,
        )
    group.add_argument(
        "--no-text-check",
        dest="check_text",
        action="store_false",
        help="accept text that seems garbled, or to be in another language",
    )


def reading_from(args: Namespace) -> Reading:
    given: dict[Path | None, dict[str, Any]] = {None: {"check_text": args.check_text}}
    for name in _OPTIONS:
        for path, value in getattr(args, name):
            given.setdefault(path, {})[name] = value
    return Reading(given)


def _for_file(parse: Callable[[str], Any], text: str) -> tuple[Path | None, Any]:
    file, _, value = text.rpartition("=")
    if file and (path := Path(file).expanduser()).exists():
        return path.resolve(), parse(value)
    if file and parse is not str:  # a sheet's name may hold "="
        raise ArgumentTypeError(f"{file} does not exist: check the path")
    return None, parse(text)


def _encoding(text: str) -> str:
    try:
        "a".encode(text).decode(text, "replace")
    except (LookupError, UnicodeError):
        raise ArgumentTypeError(
            f"{text!r} is unknown: give a name such as utf-8, utf-16-le, cp1252, gb18030 or cp932"
        ) from None
    return text


def _delimiter(text: str) -> str:
    delimiter = "\t" if text.lower() in ("tab", "\\t") else text
    if len(delimiter) != 1 or delimiter in '"\r\n':
        raise ArgumentTypeError(f"{text!r} cannot divide cells: give one character, or tab")
    return delimiter


def _one_of(*choices: str) -> Callable[[str], str]:
    def choice(text: str) -> str:
        if text not in choices:
            raise ArgumentTypeError(f"{text!r} is unknown: give {' or '.join(choices)}")
        return text

    return choice


def _row(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise ArgumentTypeError(f"{text!r} is no row: give 1 or more")
    return int(text)


_OPTIONS: dict[str, tuple[Callable[[str], Any], str, str]] = {
    "encoding": (_encoding, "NAME", "such as utf-8, cp1252, gb18030 or cp932"),
    "delimiter": (_delimiter, "CHARACTER", "between cells, such as ';' or tab"),
    "quotes": (
        _one_of("enclose", "text"),
        "{enclose,text}",
        "whether double quotes enclose cells or are only text",
    ),
    "short_rows": (_one_of("pad", "refuse"), "{pad,refuse}", "pad: the missing cells are empty"),
    "header_row": (_row, "N", "the row with the columns' names"),
    "sheet": (str, "NAME", "of a workbook"),
}
