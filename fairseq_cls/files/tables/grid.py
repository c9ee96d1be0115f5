"""What spreadsheets of any format share: a header, perhaps below a title, and rows under it."""

import logging
import re
from abc import abstractmethod
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from statistics import median_low
from typing import NamedTuple

from fairseq_cls.errors import UserError
from fairseq_cls.files.tables.source import USUAL_HEADER, Record, Source, first_numbers, header_key

logger = logging.getLogger(__name__)

_ROWS_SEARCHED = 50
_LONGEST_NAME = 200
# A second row of headers explains the first, with labels such as "English summary" or 正文.
_WORDS = (
    "documents?|articles?|body|text|content|summary|summaries|headlines?|title|abstract|source|"
    "target|reference|translation|string|id|"
    "texte|contenu|résumé|titre|dokument|artikel|inhalt|zusammenfassung|titel|überschrift|"
    "documento|artículo|artigo|articolo|texto|testo|resumen|resumo|riassunto|título|titolo|"
    "документ|текст|статья|аннотация|резюме|заголовок|النص|نص|الملخص|ملخص|العنوان|عنوان"
)
_UNSPACED_WORDS = (
    "正文|原文|文章|文档|文檔|内容|內容|摘要|标题|標題|编号|編號|序号|"
    "本文|記事|要約|概要|見出し|タイトル|본문|문서|요약|제목"
)
_LANGUAGES = (
    "english|chinese|french|german|spanish|japanese|original|short|full|in|en|de|the|of|"
    "anglais|français|chinois|englisch|deutsch|inglés|español|[a-z]{2}|"
    "[中英日法德俄韩韓西][文语語]|中国語|日本語|영어|한국어|の"
)
_LABEL = re.compile(
    rf"(?:(?:{_LANGUAGES})[\W_]*){{0,2}}(?:(?:{_WORDS}|{_UNSPACED_WORDS})[\W_]*){{1,2}}"
    rf"(?:(?<![a-z])(?:{_LANGUAGES})[\W_]*){{0,2}}",
    re.IGNORECASE,
)
_LONGEST_LABEL = 40

GridRow = tuple[int, Sequence[str]]
"""Its number in a spreadsheet program, and its cells."""


class Header(NamedTuple):
    number: int
    cells: tuple[str, ...]
    known: tuple[int, int]
    """How many of its names were asked for, and how many are usual ones."""
    titles: int
    """Rows with text above it."""


class Grid(Source):
    def __init__(self, path: Path, header: Header | None, given: int | None) -> None:
        """`given` is the user's choice of the header's row."""
        if not header:
            raise UserError(
                f"{path} has no text in row {given}. Give the header's row as --header-row."
                if given
                else f"{path} is empty. Give it a header, and one row for each example."
            )
        super().__init__(path, header.cells)
        self._header, self._is_given = header, bool(given)
        self._warned: set[str] = set()
        self._keys = list(map(header_key, header.cells[: extent(header.cells)]))
        if header.titles and not given:
            logger.info(
                "%s: row %d is the header, and the text above it is not read. If that is wrong, "
                "pass --header-row N.",
                *(path, header.number),
            )

    @abstractmethod
    def _rows(self) -> Iterator[GridRow]: ...

    def records(self) -> Iterator[Record]:
        headers = self._header.cells
        padding = [""] * len(headers)
        repeats = []
        for number, cells in self._rows():
            if self._is_record(number, cells):
                yield Record(number, headers, [*cells, *padding][: len(headers)])
            elif number > self._header.number and has_text(cells):
                repeats.append(number)
        self._warn_once(repeats, "this is a header too, and is skipped")

    def _warn_once(self, rows: Sequence[int], fault: str) -> None:
        """A table is read several times."""
        if rows and fault not in self._warned:
            self._warned.add(fault)
            logger.warning("%s, row %s: %s.", self.path, first_numbers(rows), fault)

    def _is_record(self, number: int, cells: Sequence[str]) -> bool:
        if number <= self._header.number or not has_text(cells):
            return False
        if number == self._header.number + 1 and not self._is_given and _are_labels(cells):
            return False
        # Joined exports have one header each. The last name tells most rows from it at once.
        last = cells[len(self._keys) - 1] if len(cells) >= len(self._keys) else ""
        if last.lstrip()[:1].casefold() != self._keys[-1][:1] or len(last) > _LONGEST_NAME:
            return True
        return list(map(header_key, cells[: extent(cells)])) != self._keys


def _are_labels(cells: Sequence[str]) -> bool:
    """Whether a row is a second header: its cells are short, and most are such as "Summary"."""
    filled = [cell.strip() for cell in cells if cell.strip()]
    if len(filled) < 2 or max(map(len, filled)) > _LONGEST_LABEL:
        return False
    return 2 * sum(bool(_LABEL.fullmatch(cell)) for cell in filled) > len(filled)


def has_text(cells: Iterable[str]) -> bool:
    return any(map(str.strip, cells))


def extent(cells: Sequence[str]) -> int:
    """How many cells there are, up to the last with text."""
    return next((n for n in range(len(cells), 0, -1) if cells[n - 1].strip()), 0)


def find_header(
    rows: Iterable[GridRow], wanted: Collection[str], given: int | None
) -> Header | None:
    """The first row with known names or, failing that, the first as wide as most."""
    keys = set(map(header_key, wanted))

    def known(cells: Sequence[str]) -> tuple[int, int]:
        names = set(map(header_key, cells))
        return len(names & keys), sum(bool(USUAL_HEADER.fullmatch(name)) for name in names)

    filled = (row for row in rows if row[0] >= (given or 0) and has_text(row[1]))
    first = list(islice(filled, 1 if given else _ROWS_SEARCHED))
    if not first or (given and first[0][0] != given):
        return None
    counts = [sum(map(bool, map(str.strip, cells))) for _, cells in first]
    # A title can be a known name too, but has fewer cells.
    place = max(range(len(first)), key=lambda n: (known(first[n][1]), counts[n] > 1))
    if not any(known(first[place][1])):
        typical = median_low(counts[len(counts) // 2 :])
        # A header may leave one column unnamed, such as an index.
        place = next(
            n for n, count in enumerate(counts) if count >= max(typical - 1, min(typical, 2))
        )
    number, cells = first[place]
    return Header(number, tuple(cells), known(cells), place)
