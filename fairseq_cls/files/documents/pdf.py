"""The paragraphs of a PDF, without its running headers, page numbers and table of contents."""

import logging
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

from fairseq_cls.errors import UserError
from fairseq_cls.files.binary import open_seekable
from fairseq_cls.files.limits import check_page_count
from fairseq_cls.files.tables.source import first_numbers
from fairseq_cls.text.normalization import paragraphs_of
from fairseq_cls.text.words import has_words

logger = logging.getLogger(__name__)

_MARGIN = 0.12  # of a page's height
_NEXT_LINE = 1.6  # times the size of the type, at most
_PAGE_NUMBER = re.compile(r"\W*(#|[ivx]+|(\w+\.? )?#( ?/ ?| \w{1,3} )#|(page|seite|p\.) #)\W*")
_OF_CONTENTS = re.compile(r"(\. ?){5}\s*\w{1,4}$")
_NEW_PARAGRAPH = 1.3  # times the usual distance between lines
_OTHER_SIZE = 1.12
_BROKEN_WORD = re.compile(r"\b(\w+)[\x02\ufffe]\n?(\w*)")  # with PDFium's mark for its hyphen


class _Line(NamedTuple):
    text: str
    size: float
    top: float
    bottom: float
    """These two are of its first and its last character. A broken word joins printed lines."""
    in_margin: bool

    @property
    def pattern(self) -> str:
        return re.sub(r"\d+", "#", " ".join(self.text.lower().split()))

    @property
    def is_page_number(self) -> bool:
        return bool(_PAGE_NUMBER.fullmatch(self.pattern))

    def adjoins(self, other: "_Line") -> bool:
        gap = max(self.bottom - other.top, other.bottom - self.top)
        return 0.5 * self.size < gap < _NEXT_LINE * self.size


def paragraphs(file: Path) -> list[str]:
    pages, pictured = _read(file)
    pages = _without_furniture(pages)
    scanned = [
        number for number in pictured if not any(has_words(s.text) for s in pages[number - 1])
    ]
    if 2 * len(scanned) > len(pages):
        raise UserError(
            f"{file} is a scan: {len(scanned)} of its {len(pages)} pages are pictures with no "
            "text. Have the text recognised first, as with ocrmypdf."
        )
    if scanned:
        logger.warning(
            "%s: these pages are pictures, and are not read: %s", file, first_numbers(scanned)
        )
    blocks = _blocks(
        [line for page in pages for line in page if not _OF_CONTENTS.search(line.text)]
    )
    return paragraphs_of(_mend_words("\n\n".join(blocks)))


def _read(file: Path) -> tuple[list[list[_Line]], list[int]]:
    """Each page's lines, and the numbers of those that have a picture."""
    import pypdfium2 as pdfium

    pages, pictured = [], []
    with open_seekable(file) as stream:
        try:
            with pdfium.PdfDocument(stream) as document:
                check_page_count(file, len(document))
                for number, page in enumerate(document, 1):
                    pages.append(list(_lines(page)))
                    if any(page.get_objects([pdfium.raw.FPDF_PAGEOBJ_IMAGE])):
                        pictured.append(number)
                    page.close()
        except pdfium.PdfiumError as error:
            if error.err_code in (pdfium.raw.FPDF_ERR_PASSWORD, pdfium.raw.FPDF_ERR_SECURITY):
                raise UserError(f"{file} is locked. Save a copy without its password.") from None
            raise UserError(f"{file} is damaged, or no PDF. Copy or export it again.") from None
    return pages, pictured


def _lines(page: Any) -> Iterator[_Line]:
    from pypdfium2.raw import FPDFText_GetCharIndexFromTextIndex as character_at

    printed, (_, foot, _, head) = page.get_textpage(), page.get_bbox()
    text, margin = printed.get_text_range(errors="replace"), _MARGIN * (head - foot)
    place = 0  # in UTF-16, as PDFium counts
    for line in text.split("\r\n"):
        length = len(line.rstrip().encode("utf-16-le")) // 2
        start = len(line) - len(line.lstrip())
        if length:
            spread = (place + start + (length - 1 - start) * n // 4 for n in range(5))
            boxes = [printed.get_charbox(max(character_at(printed, n), 0), True) for n in spread]
            size = max(upper - lower for _, lower, _, upper in boxes)
            top, bottom = boxes[0][1], boxes[-1][1]
            in_margin = top > head - margin or top + size < foot + margin
            yield _Line(line.strip(), size, top, bottom, in_margin)
        place += len(line.encode("utf-16-le")) // 2 + 2


def _without_furniture(pages: Sequence[Sequence[_Line]]) -> list[list[_Line]]:
    """Page numbers, and lines that come again at the same place, but for their digits."""

    def key(line: _Line) -> tuple[str, int]:
        return line.pattern, round(line.top / 5)

    counts = Counter(each for page in pages for each in {key(s) for s in page if s.in_margin})

    def body(page: Sequence[_Line]) -> list[_Line]:
        suspects = {s for s in page if s.in_margin and (counts[key(s)] > 1 or s.is_page_number)}
        # The body can reach into a margin, and say the same on two pages.
        while joined := {a for a in suspects for b in page if b not in suspects and a.adjoins(b)}:
            suspects -= joined
        return [line for line in page if line not in suspects]

    return list(map(body, pages))


def _blocks(lines: Sequence[_Line]) -> Iterator[str]:
    """A gap or another size of type ends one. A new column or page does not."""
    gaps = [gap for a, b in pairwise(lines) if (gap := a.bottom - b.top) > a.size / 2]
    widest, block = _NEW_PARAGRAPH * median(gaps or [0]), [line.text for line in lines[:1]]
    for last, line in pairwise(lines):
        small, large = sorted([last.size, line.size])
        is_apart = last.bottom - line.top > widest or large > _OTHER_SIZE * small
        if is_apart and not line.text[0].islower():
            yield "\n".join(block)
            block = []
        block.append(line.text)
    yield "\n".join(block)


def _mend_words(text: str) -> str:
    """A word that a line's end has broken keeps its hyphen if it has one elsewhere."""
    compounds = set(re.findall(r"\b(?=(\w+-\w+))", text.lower()))

    def mend(broken: re.Match[str]) -> str:
        first, second = broken.groups()
        is_compound = f"{first}-{second}".lower() in compounds or not second[:1].islower()
        return f"{first}{'-' * is_compound}{second}"

    return _BROKEN_WORD.sub(mend, text)
