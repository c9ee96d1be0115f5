"""One text for each example: a table's column, or a plain file's lines."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from fairseq_cls.errors import UserError
from fairseq_cls.tables.opening import is_table, open_table
from fairseq_cls.tables.options import Reading
from fairseq_cls.tables.source import Source, list_headers
from fairseq_cls.text.files import TextFile
from fairseq_cls.text.lines import lines_of

_MOST_REFERENCES = 9


class Column:
    """Each pass over it reads the file again."""

    def __init__(
        self,
        path: Path | None,
        reading: Reading,
        header: str | None,
        *,
        default: str | None,
        flag: str = "--column",
        references: bool = False,
    ) -> None:
        """
        Args:
            path: None for standard input.
            header: the user's choice, by `flag`. With it, a file of any name is a table.
            references: also read HEADER_2 and on.
        """
        self._header, self._flag = header or default or "", flag
        self._wanted = (self._header, *(further_references(self._header) if references else ()))
        self._file: Source | TextFile
        if path and (header or is_table(path, reading)):
            self._file = open_table(path, reading, list(filter(None, self._wanted)))
        else:
            self._file = TextFile(path, reading.of(path).encoding)

    @property
    def table(self) -> Source | None:
        return self._file if isinstance(self._file, Source) else None

    def __iter__(self) -> Iterator[str]:
        return (cells[0] for cells in self._rows())

    def columns(self) -> list[Sequence[str]]:
        """This one, and the further references that have text."""
        columns = list(zip(*self._rows(), strict=True)) or [()]
        return [columns[0], *filter(any, columns[1:])]

    def _rows(self) -> Iterator[Sequence[str]]:
        if isinstance(table := self._file, TextFile):
            yield from ((line,) for line in lines_of(table))
            return
        self._require_header(table)
        for record in table.examples():
            yield table.cells(record, self._wanted)
        self._require_header(table)

    def _require_header(self, table: Source) -> None:
        if table.headers and not (self._header and table.has(self._header)):
            cause = f"has no column {self._header}; it has" if self._header else "has the columns"
            usage = f"{self._flag}{'' if self._flag.endswith('=') else ' '}NAME"
            raise UserError(
                f"{table.path} {cause} {list_headers(table.headers)}. "
                f"Name the one to use with {usage}."
            )


def further_references(column: str) -> list[str]:
    """The columns of an example's other references."""
    return [f"{column}_{number}" for number in range(2, _MOST_REFERENCES + 1)]
