"""What openpyxl does not tell of a sheet that it streams: merged cells and unsaved formulas."""

from collections.abc import Iterable, Iterator
from typing import IO, Any, NamedTuple
from xml.sax import ContentHandler

from fairseq_cls.files.tables.grid import GridRow, has_text


class Merge(NamedTuple):
    left: int
    top: int
    right: int
    bottom: int


class Unsaved(str):
    """Stands for a formula that was saved without its value."""


class SheetSurvey(ContentHandler):
    def __init__(self, xml: IO[bytes]) -> None:
        from defusedxml.sax import parse

        super().__init__()
        self.merges: list[Merge] = []
        self._unsaved: dict[int, list[int]] = {}
        self._row = self._column = 0
        self._tag, self._has_formula, self._has_value = "", False, False
        parse(xml, self)

    def as_shown(self, rows: Iterable[GridRow]) -> Iterator[GridRow]:
        """A merged cell's text is in each of its rows that holds anything of its own."""
        starting: dict[int, list[Merge]] = {}
        for merge in self.merges:
            starting.setdefault(merge.top, []).append(merge)
        carried: dict[Merge, str] = {}
        for number, stored in rows:
            cells = dict(enumerate(stored, 1))
            cells |= dict.fromkeys(self._unsaved.get(number, ()), Unsaved("="))
            carried = {merge: text for merge, text in carried.items() if merge.bottom >= number}
            if carried and has_text(cells.values()):
                cells |= {merge.left: text for merge, text in carried.items()}
            carried |= {merge: cells.get(merge.left, "") for merge in starting.get(number, ())}
            yield number, [cells.get(column, "") for column in range(1, max(cells, default=0) + 1)]

    def startElement(self, name: str, attrs: Any) -> None:
        from openpyxl.utils import coordinate_to_tuple, range_boundaries

        self._tag = name.rpartition(":")[2]
        if self._tag == "row":
            self._row, self._column = int(float(attrs.get("r", self._row + 1))), 0
        elif self._tag == "c":
            self._column = coordinate_to_tuple(attrs["r"])[1] if "r" in attrs else self._column + 1
            # A formula whose value is "" is saved with this type.
            self._has_formula, self._has_value = False, attrs.get("t") in ("str", "inlineStr")
        elif self._tag == "f":
            self._has_formula = True
        elif self._tag == "mergeCell":
            self.merges.append(Merge(*(edge or 1 for edge in range_boundaries(attrs["ref"]))))

    def characters(self, content: str) -> None:
        self._has_value |= self._tag == "v" and bool(content.strip())

    def endElement(self, name: str) -> None:
        if name.rpartition(":")[2] == "c" and self._has_formula and not self._has_value:
            self._unsaved.setdefault(self._row, []).append(self._column)
