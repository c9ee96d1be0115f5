"""The columns that a recipe needs, from one or several of the user's files."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from fairseq_cls.corpus.rows import Rows
from fairseq_cls.errors import UserError
from fairseq_cls.files.tables.opening import open_table
from fairseq_cls.files.tables.options import AS_FOUND, Reading
from fairseq_cls.files.tables.source import header_key, list_headers


@dataclass(frozen=True)
class Table:
    path: str
    """For messages. It can name several files."""
    unit: str
    """What a row's `line` counts."""
    rows: Rows
    headers: Sequence[str]
    """The file's own column names."""
    sought: Mapping[str, str]
    """The header that was looked for, for each column."""
    checks_text: bool

    def has(self, column: str) -> bool:
        return header_key(self.sought[column]) in map(header_key, self.headers)

    def having(self, *columns: str) -> Rows:
        return self.rows.having(*columns)

    def require(self, *columns: str) -> None:
        """Raise unless some row has text in all of `columns`."""
        for column in columns:
            if not self.has(column):
                raise UserError(
                    f"{self.path} has no column {self.sought[column]}; it has "
                    f"{list_headers(self.headers)}. Add it, or name the one to use with "
                    f"--column {column}=HEADER."
                )
        if not self.having(*columns):
            names = " and ".join(self.sought[column] for column in columns)
            raise UserError(f"{self.path} has no row with text in {names}. Fill some in.")


def read_table(
    paths: Sequence[Path], headers: Mapping[str, str], reading: Reading = AS_FOUND
) -> Table:
    """Read the columns that are the keys of `headers`, each from the header that it maps to.

    The files follow each other, with their numbers running on. Each may lack any column.
    """
    wanted, names = tuple(headers.values()), []
    sources = [open_table(path, reading, wanted) for path in paths]

    def numbered_cells() -> Iterator[tuple[int, list[str]]]:
        last = 0
        for source in sources:
            before = last
            for record in source.records():
                yield (last := before + record.number), source.cells(record, wanted)
            source.finish()
            if last == before:
                raise UserError(f"{source.path} is empty. Give it one row for each example.")
            names.append(f"{source.path}" + f" (from {source.unit} {before + 1})" * bool(before))

    rows = Rows.store(list(headers), numbered_cells())
    found = {header: None for source in sources for header in source.headers}
    checks_text = reading.of(None).check_text
    return Table(" + ".join(names), sources[0].unit, rows, list(found), headers, checks_text)
