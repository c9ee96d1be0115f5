"""Whether a text says anything."""

import regex

# A Chinese character or a Korean syllable can be a word. The letters of "n/a" are none.
_WORD = regex.compile(r"\p{Lo}|\p{L}\p{M}*\p{L}")


def has_words(text: str) -> bool:
    return bool(_WORD.search(text))
