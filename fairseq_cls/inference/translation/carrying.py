"""What a translator cannot read, such as 10^3 or 5 µm, goes around it and into the translation."""

from collections.abc import Sequence
from itertools import count

import regex

from fairseq_cls.text.languages import UNSPACED
from fairseq_cls.text.normalization import end_of_bullet
from fairseq_cls.text.sentences import join_sentences
from fairseq_cls.text.spelling import Speller

_READABLE_RESPELLED = regex.compile(r"(?![{}\\])[\p{Latin}\p{P}]")
_LETTER = regex.compile(r"\p{L}")


class Carried:
    """One sentence. A name that no language has, such as X1, holds the place of each such part."""

    def __init__(self, sentence: str, speller: Speller) -> None:
        # A translator drops a bullet, or takes it for a reason to copy the line.
        start = end_of_bullet(sentence)
        self._bullet, sentence = sentence[:start], sentence[start:]
        self._sentence, self._speller = sentence, speller
        lacking = sorted(c for c in speller.lacking(sentence) if not _READABLE_RESPELLED.match(c))
        pieces = _part_with("".join(lacking)).split(sentence) if lacking else [sentence]
        self._parts = pieces[1::2]
        self.between: list[str] = [speller.respell(piece.strip()) for piece in pieces[::2]]
        """The text around those parts."""
        names = (f"X{n}" for n in count(1) if f"X{n}" not in sentence)
        self._names = [next(names) for _ in self._parts]
        pieces[1::2] = self._names
        has_words = any(map(has_letters, self.between))
        self.masked = speller.respell("".join(pieces)) if has_words else ""
        """What to translate. Empty if that leaves no word."""

    def unmask(self, translation: str) -> str | None:
        """None if the translator lost a name."""
        if not self.masked:
            return self._bullet + self._sentence
        parts = dict(zip(self._names, self._parts, strict=True))
        name = regex.compile(r"X\d+")
        if not parts.keys() <= set(name.findall(translation)):
            return None
        translation = self._speller.restore(translation, self._sentence)
        return self._bullet + name.sub(lambda found: parts.get(found[0], found[0]), translation)

    def splice(self, translations: Sequence[str]) -> str:
        """From the translations of `between`."""
        pieces = [""] * (2 * len(translations) - 1)
        pieces[::2] = [self._speller.restore(each, self._sentence) for each in translations]
        pieces[1::2] = self._parts
        return self._bullet + regex.sub(r" (?=[.,]$)", "", join_sentences(pieces)[0])


def has_letters(text: str) -> bool:
    return bool(_LETTER.search(text))


def _part_with(characters: str) -> regex.Pattern[str]:
    """Words that hold one of `characters`, with a number on either side."""
    lacking = f"[{regex.escape(characters, special_only=False)}]"
    inner = rf"[\S--{UNSPACED}--[，。、]]"
    word = rf"(?:(?<!{inner}){inner}*?)?{lacking}(?:{lacking}|{inner}(?<![.,;:!?](?!\S)))*"
    number = r"\d+(?:[.,]\d+)*"
    part = rf"((?:(?<!\S){number} )?{word}(?: {word})*(?: {number}\b)?)"
    return regex.compile(part, regex.VERSION1)
