"""Characters that a vocabulary lacks, written in ones that it has, so that none is lost."""

import html
import unicodedata
from collections.abc import Callable
from functools import cache
from html.entities import html5

import regex
from anyascii import anyascii

from fairseq_cls.text.languages import UNSPACED

_ENTITY = regex.compile(r"&#?\w+;")
# A short word goes with the one before it, since "um" alone is also German.
_WORD = regex.compile(
    rf"(?:(?<!\S)\S{{1,20}} (?=\w{{1,3}}\b))?[\w--{UNSPACED}]+|{UNSPACED}", regex.VERSION1
)


class Speller:
    """Ä becomes ä, Ł becomes L, and a symbol such as < becomes &lt; which reads back as itself."""

    def __init__(self, read_back: Callable[[str], str | None]) -> None:
        """`read_back` gives a text as its pieces spell it, or None if one of them is unknown."""
        self._read_back = read_back
        self._known: set[str] = {" ", "\n"}
        self._stand_ins: dict[str, str] = {}

    def lacking(self, text: str) -> set[str]:
        for character in (unusual := set(text) - self._known) - self._stand_ins.keys():
            written = self._read_back(character)
            # A tokenizer that reads ² as 2 would turn 10² into 102.
            is_flattened = unicodedata.category(character) == "No" and written != character
            if written is None or is_flattened:
                self._stand_ins[character] = self._stand_in(character)
            else:
                self._known.add(character)
        return unusual & self._stand_ins.keys()

    def respell(self, text: str) -> str:
        return "".join(self._parts(text)) if self.lacking(text) else text

    def origins(self, text: str) -> list[int]:
        """For each character of `respell(text)` and for its end, the position in `text`."""
        return [*(n for n, part in enumerate(self._parts(text)) for _ in part), len(text)]

    def read(self, written: str) -> str:
        """`written`, with each entity of ours turned back into its symbol."""

        def symbol(entity: regex.Match[str]) -> str:
            character = html.unescape(entity[0])
            is_ours = len(character) == 1 and self.respell(character) == entity[0]
            return character if is_ours else entity[0]

        return _ENTITY.sub(symbol, written)

    def restore(self, written: str, original: str) -> str:
        """Words that were copied from the respelled `original` get their own letters back."""
        if not self.lacking(original):
            return written
        for word in sorted(set(filter(self.lacking, _WORD.findall(original))), key=_longest_first):
            if (spelled := self.respell(word)) in written:
                stand_in = regex.compile(rf"(?<!\w){regex.escape(spelled)}(?!\w)")
                if not stand_in.search(original):
                    written = stand_in.sub(word.replace("\\", r"\\"), written)
        return written

    def _parts(self, text: str) -> list[str]:
        return [self._stand_ins.get(character, character) for character in text]

    def _stand_in(self, character: str) -> str:
        alike = anyascii(character)
        is_symbol = unicodedata.category(character).startswith(("S", "No"))
        entity = _entities().get(character, f"&#{ord(character)};")
        choices = [entity, alike] if is_symbol else [character.lower(), alike, entity]
        spelled = (each for each in choices if each.strip() and self._read_back(each) is not None)
        return next((each for each in spelled if each != character), character)


def _longest_first(word: str) -> tuple[int, str]:
    return -len(word), word


@cache
def _entities() -> dict[str, str]:
    """Each character's shortest name in HTML, in lower case if there is a choice."""
    names = sorted((name for name in html5 if name.endswith(";")), key=_longest_first)
    return {html5[name]: f"&{name}" for name in names}
