"""Reading a table from JSON Lines or from line-aligned text files."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from fairseq_cls.errors import UserError
from fairseq_cls.text.lines import aligned, read_lines
from fairseq_cls.text.vocabulary import normalize

_JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
_TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".xls", ".parquet")
_MOST_REFERENCES = 9
_FORMATS = "JSON Lines (.jsonl or .jsonl.gz), or text files with one line for each example"


class Row(NamedTuple):
    line: int
    cells: Mapping[str, str]
    """Normalised text for every column that was asked for; "" where the row has none."""

    def has(self, *columns: str) -> bool:
        return all(self.cells[column] for column in columns)


@dataclass(frozen=True)
class Table:
    path: Path | str
    """For messages. It can name several files."""
    rows: Sequence[Row]
    headers: Sequence[str]
    """The file's own column names."""
    sought: Mapping[str, str]
    """The header that was looked for, for each column."""

    def having(self, *columns: str) -> list[Row]:
        return [row for row in self.rows if row.has(*columns)]

    def require(self, *columns: str) -> None:
        """Raise unless some row has text in all of `columns`."""
        for column in columns:
            header = self.sought[column]
            if _key(header) not in map(_key, self.headers):
                raise UserError(
                    f"{self.path} has no column {header}; it has {', '.join(self.headers)}. "
                    f"Add it, or name the one to use with --column {column}=HEADER."
                )
        if not self.having(*columns):
            names = " and ".join(self.sought[column] for column in columns)
            raise UserError(f"{self.path} has no row with text in {names}. Fill some in.")


def further_references(column: str) -> list[str]:
    """The columns of an example's other references."""
    return [f"{column}_{number}" for number in range(2, _MOST_REFERENCES + 1)]


def read_tables(paths: Sequence[Path], headers: Mapping[str, str]) -> Table:
    """One after the other, with their line numbers running on. Each may lack any column."""
    if len(paths) == 1:
        return read_table(paths[0], headers)
    rows: list[Row] = []
    found: dict[str, None] = {}
    names = []
    for path in paths:
        table, before = read_table(path, headers, may_lack_all=True), rows[-1].line if rows else 0
        rows += (Row(before + row.line, row.cells) for row in table.rows)
        found |= dict.fromkeys(table.headers)
        names.append(f"{path} (from line {before + 1})" if before else str(path))
    return Table(" + ".join(names), rows, list(found), headers)


def read_table(path: Path, headers: Mapping[str, str], *, may_lack_all: bool = False) -> Table:
    """Read the columns that are the keys of `headers`, each from the header that it maps to.

    `path` is a JSON Lines file, or the prefix or folder of one text file for each column.
    """
    _refuse_other_tables(path)
    if path.is_dir() or not (path.exists() or _suffix(path) in _JSON_SUFFIXES):
        found, records = _read_aligned_files(path, list(headers.values()), may_lack_all)
    else:
        found, records = _parse_json_lines(read_lines(path), path)
    if not records:
        raise UserError(f"{path} is empty. Give it one line for each example.")
    rows = []
    for line, record in records.items():
        where = f"{path}, line {line}"
        cells = {column: _cell(record, header, where) for column, header in headers.items()}
        rows.append(Row(line, cells))
    return Table(path, rows, found, headers)


def read_column(
    path: Path, header: str | None, *, default: str | None, flag: str = "--column"
) -> list[str]:
    """One text for each line, blank ones too: a column of JSON Lines, or a plain file's lines.

    `header` is the user's choice, by `flag`. A file with no JSON suffix is plain text without it.
    """
    _refuse_other_tables(path)
    lines = read_lines(path)
    if header is None and _suffix(path) not in _JSON_SUFFIXES:
        return lines
    header = header or default or ""
    found, records = _parse_json_lines(lines, path)
    if records and _key(header) not in map(_key, found):
        cause = f"has no column {header}; it has" if header else "has the columns"
        usage = f"{flag}NAME" if flag.endswith("=") else f"{flag} NAME"
        raise UserError(f"{path} {cause} {', '.join(found)}. Name the one to use with {usage}.")
    numbers = range(1, len(lines) + 1)
    return [_cell(records.get(n, ()), header, f"{path}, line {n}") for n in numbers]


def read_further_references(path: Path, header: str | None, *, default: str) -> list[list[str]]:
    """As `read_column`, for the columns HEADER_2 and on that the file has."""
    if header is None and _suffix(path) not in _JSON_SUFFIXES:
        return []
    found = set(map(_key, _parse_json_lines(read_lines(path), path)[0]))
    columns = (name for name in further_references(header or default) if _key(name) in found)
    return [read_column(path, name, default=None) for name in columns]


def _refuse_other_tables(path: Path) -> None:
    if _suffix(path) in _TABLE_SUFFIXES:
        raise UserError(f"{path}: {_suffix(path)} files cannot be read. Convert it to {_FORMATS}.")


_Record = Sequence[tuple[str, Any]]  # pairs, so that a repeated key is seen and not overwritten


def _parse_json_lines(lines: Sequence[str], path: Path) -> tuple[list[str], dict[int, _Record]]:
    decoder = json.JSONDecoder(
        object_pairs_hook=tuple, parse_int=str, parse_float=str, parse_constant=lambda _: None
    )
    records: dict[int, _Record] = {}
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            record, cause = decoder.decode(line.strip()), "it is another kind of JSON value"
        except json.JSONDecodeError as error:
            record, cause = None, f"{error.msg.removesuffix(' at')} at character {error.colno}"
        except RecursionError:
            record, cause = None, "it is nested too deeply"
        if not isinstance(record, tuple):
            raise UserError(
                f"{path}, line {number}: this is not a JSON object ({cause}). Put one whole object "
                "on each line, or give line-aligned text files by their prefix, as PREFIX for "
                "PREFIX.doc_zh and PREFIX.summary_en."
            )
        records[number] = record
    return list({header: None for record in records.values() for header, _ in record}), records


def _read_aligned_files(
    path: Path, headers: Sequence[str], may_lack_all: bool
) -> tuple[list[str], dict[int, _Record]]:
    folder, prefix = (path, "") if path.is_dir() else (path.parent, f"{path.name}.")
    files: dict[str, list[Path]] = {}
    for file in sorted(folder.glob("*")):
        if file.name.startswith(prefix) and file.is_file():
            header = file.name.removeprefix(prefix).removesuffix(".gz").removesuffix(".txt")
            files.setdefault(header, []).append(file)
    if not files:
        raise UserError(
            f"{path} is not a file, and there are no text files such as "
            f"{folder / (prefix + headers[0])}. Check the path."
        )
    wanted = {_key(header) for header in headers}
    used = [(header, file) for header in files if _key(header) in wanted for file in files[header]]
    if not used and may_lack_all:  # its rows still count, so that line numbers hold
        kinds = ("doc_", "summary_")
        used = [(header, files[header][0]) for header in files if _key(header).startswith(kinds)][
            :1
        ]
    if not used:
        raise UserError(
            f"{folder / (prefix + headers[0])} does not exist; beside it are {', '.join(files)}. "
            f"Give a JSON Lines file, or name the text files with --column {headers[0]}=NAME."
        )
    names = [header for header, _ in used]
    rows = enumerate(aligned([(file, read_lines(file)) for _, file in used]), 1)
    return list(files), {number: tuple(zip(names, cells, strict=True)) for number, cells in rows}


def _cell(record: _Record, header: str, where: str) -> str:
    values = [value for name, value in record if _key(name) == _key(header)]
    if len(values) > 1:
        raise UserError(f"{where}: {header} is given {len(values)} times. Keep one.")
    if not values or values[0] is None:
        return ""
    if not isinstance(values[0], str):
        raise UserError(f"{where}: {header} is not text. Write it as one JSON string.")
    try:
        values[0].encode()
    except UnicodeEncodeError:
        raise UserError(
            f"{where}: {header} holds half a character (a lone \\uD800 to \\uDFFF). Remove it."
        ) from None
    return normalize(values[0])


def _key(header: str) -> str:
    return header.strip().casefold()


def _suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix
