"""Whether a text says anything."""

import regex

# A Chinese character or a Korean syllable can be a word. The letters of "n/a" are none.
_WORD = regex.compile(r"\p{Lo}|\p{L}\p{M}*\p{L}")
_LONGEST_FIGURE = 100


def has_words(text: str) -> bool:
    return bool(_WORD.search(text))


def bare_figure(text: str) -> str:
    """Of a text with no words: itself if it is a figure such as 10^3, and otherwise nothing."""
    return text if len(text) <= _LONGEST_FIGURE and any(map(str.isdigit, text)) else ""
