"""White space, accents and invisible marks: all that is ever changed in a user's text."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise

import regex

# The soft hyphen, the zero-width space, the word joiner and the byte-order mark. Other invisible
# characters shape Persian, Hindi or emoji, and stay.
_BREAK_HINTS = "\xad\u200b\u2060\ufeff"
_ITEM = re.compile(r"(?:[-*+•◦▪‣·–—]|#{1,6}|\(?(?:\d{1,2}|[a-z])[.)]) |[•・]|\d{1,2}、")
_ENDED = regex.compile(r"\p{Sentence_Terminal}[\p{Pe}\p{Pf}\"']*$")
_NARROWEST_PROSE = 50  # characters


def normalize(text: str) -> str:
    """One line, with composed accents and single spaces."""
    if not text.isascii():
        for hint in _BREAK_HINTS:
            text = text.replace(hint, "")
        text = unicodedata.normalize("NFC", text)
    return " ".join(text.split())


def unwrap(text: str) -> str:
    """As `normalize`, but a heading or an item of a list keeps its line."""
    if "\n" not in text:
        return normalize(text)
    lines = map(normalize, text.split("\n"))
    paragraphs = ["".join(_joined(list(each))) for filled, each in groupby(lines, bool) if filled]
    ends = [
        " " if _ENDED.search(each) and not _ITEM.match(n) else "\n"
        for each, n in pairwise(paragraphs)
    ]
    return "".join(each + end for each, end in zip(paragraphs, [*ends, ""], strict=False))


def end_of_bullet(line: str) -> int:
    """Where the text of a list's item starts, or 0."""
    return found.end() if (found := _ITEM.match(line)) else 0


def _joined(lines: Sequence[str]) -> Iterator[str]:
    width, items = max(map(len, lines)), sum(bool(_ITEM.match(line)) for line in lines)
    is_bare_list = width < _NARROWEST_PROSE and not any(map(_ENDED.search, lines))

    def breaks(line: str, following: str) -> bool:
        is_short = 2 * len(line) <= width
        if _ITEM.match(following) and (items > 1 or is_short or line.endswith((":", "："))):
            return True
        if following[0].islower() or line.endswith((",", "，", "、")) or _ENDED.search(line):
            return False  # the sentence goes on, or shows its own end
        is_whole_item = _ITEM.match(line) and len(line) < max(0.75 * width, _NARROWEST_PROSE)
        return bool(is_short or is_bare_list or is_whole_item or line.endswith((":", "：")))

    yield lines[0]
    for line, following in pairwise(lines):
        yield ("\n" if breaks(line, following) else " ") + following
