"""Rows of text that wait in a temporary file, so that a corpus of any size takes little memory."""

import marshal
import tempfile
import weakref
from array import array
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, overload

import numpy as np

from fairseq_cls.files.storage import using_temporary_files
from fairseq_cls.text.columns import DOCUMENT, Column

_KEPT_IN_MEMORY = 2**23


class Row(NamedTuple):
    line: int
    """Or, in a spreadsheet, its row."""
    cells: Mapping[str, str]
    """Unwrapped text for every column that was asked for; "" where the row has none."""

    def has(self, *columns: str) -> bool:
        return all(self.cells[column] for column in columns)


class _Store:
    """In memory are only each row's line and offset, and a hash of each cell: 0 if it is empty."""

    def __init__(self, columns: Sequence[str], rows: Iterable[tuple[int, list[str]]]) -> None:
        self.columns = tuple(columns)
        self._file = tempfile.SpooledTemporaryFile(_KEPT_IN_MEMORY)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self.lines, self._offsets, hashes = array("q"), array("q", [0]), array("q")
        with using_temporary_files():
            for line, cells in rows:
                self._offsets.append(self._offsets[-1] + self._file.write(marshal.dumps(cells)))
                self.lines.append(line)
                hashes.extend(hash(cell.replace("\n", " ").lower()) for cell in cells)
            self._file.flush()
        self.hashes = np.asarray(hashes).reshape(len(self.lines), len(columns))

    def cells(self, index: int) -> Sequence[str]:
        self._file.seek(start := self._offsets[index])
        cells: Sequence[str] = marshal.loads(self._file.read(self._offsets[index + 1] - start))
        return cells


@dataclass(frozen=True, eq=False)
class Rows(Sequence[Row]):
    """A selection of stored rows."""

    _store: _Store
    _indices: np.ndarray

    @classmethod
    def store(cls, columns: Sequence[str], rows: Iterable[tuple[int, list[str]]]) -> "Rows":
        """From each row's line and cells."""
        store = _Store(columns, rows)
        return cls(store, np.arange(len(store.lines)))

    @classmethod
    def of(cls, columns: Sequence[str], rows: Iterable[Row]) -> "Rows":
        return cls.store(columns, ((r.line, [r.cells[name] for name in columns]) for r in rows))

    @property
    def columns(self) -> tuple[str, ...]:
        return self._store.columns

    @property
    def document_columns(self) -> list[str]:
        return [column for column in self.columns if Column(column).kind == DOCUMENT]

    @property
    def lines(self) -> np.ndarray:
        return np.take(self._store.lines, self._indices)

    @property
    def whole(self) -> "Rows":
        """All that these were selected from."""
        return Rows(self._store, np.arange(len(self._store.lines)))

    def hashes(self, column: str) -> np.ndarray:
        """Equal for text that is equal but for its case, within one process."""
        return np.asarray(self._store.hashes[self._indices, self.columns.index(column)])

    def texts(self, column: str) -> Sequence[str]:
        return _Texts(self._store, self._indices, self.columns.index(column))

    def select(self, places: Any) -> "Rows":
        """By a mask, positions or a slice."""
        return Rows(self._store, self._indices[places])

    def having(self, *columns: str) -> "Rows":
        return self.select(np.all([self.hashes(column) != 0 for column in columns], axis=0))

    def lacking(self, column: str) -> "Rows":
        return self.select(self.hashes(column) == 0)

    def without(self, others: "Rows") -> "Rows":
        return self.select(~np.isin(self._indices, others._indices))

    def sharing(self, others: "Rows", *columns: str) -> "Rows":
        """Those with a text that one of `others` has too, in any of `columns` that both have."""
        found = np.zeros(len(self), bool)
        for column in set(columns) & set(self.columns) & set(others.columns):
            found |= np.isin(self.hashes(column), others.having(column).hashes(column))
        return self.select(found)

    def with_column(self, column: str, texts: Iterable[str]) -> "Rows":
        """A copy, in which `column` is new or replaced."""
        both = zip(self, texts, strict=True)
        rows = (Row(row.line, {**row.cells, column: text}) for row, text in both)
        return Rows.of(list(dict.fromkeys([*self.columns, column])), rows)

    def __len__(self) -> int:
        return len(self._indices)

    def __iter__(self) -> Iterator[Row]:
        return map(self._row, self._indices.data)

    @overload
    def __getitem__(self, place: int) -> Row: ...
    @overload
    def __getitem__(self, place: slice) -> "Rows": ...
    def __getitem__(self, place: int | slice) -> "Row | Rows":
        return self.select(place) if isinstance(place, slice) else self._row(self._indices[place])

    def _row(self, index: int) -> Row:
        cells = zip(self.columns, self._store.cells(index), strict=True)
        return Row(self._store.lines[index], dict(cells))


@dataclass(frozen=True, eq=False)
class _Texts(Sequence[str]):
    _store: _Store
    _indices: np.ndarray
    _column: int

    def __len__(self) -> int:
        return len(self._indices)

    def __iter__(self) -> Iterator[str]:
        return (self._store.cells(index)[self._column] for index in self._indices.data)

    def __getitem__(self, place: Any) -> Any:
        if isinstance(place, slice):
            return _Texts(self._store, self._indices[place], self._column)
        return self._store.cells(self._indices[place])[self._column]
