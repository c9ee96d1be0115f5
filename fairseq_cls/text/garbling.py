"""Refusing a column whose text is garbled, so that nothing is trained on it or scored with it."""

from collections import Counter
from collections.abc import Callable

from fairseq_cls.errors import UserError
from fairseq_cls.text.identification import OVERRULE

_SAMPLED = 1000
_MOST_GARBLED = 0.2  # scraped corpora have a few such rows


Sign = Callable[[str], bool]


def is_mojibake(text: str) -> bool:
    import ftfy  # ASCII need not wait for it

    text = text.replace("\x85", " ")  # a line break, to Unicode
    return ftfy.fix_encoding(text) != text


def is_garbled(text: str) -> bool:
    return "\ufffd" in text or is_mojibake(text)


class GarblingCheck:
    """Give it each cell of a file, and then call `finish`."""

    def __init__(self, sign: Sign, guessed: str = "utf-8", damage: Callable[[], str] = str) -> None:
        """`guessed` is an encoding that nobody named. `damage` says where it is not UTF-8."""
        self._guessed, self._damage = None if guessed.startswith("utf") else guessed, damage
        self._sign = sign
        self._seen, self._garbled = Counter[str](), Counter[str]()
        self._first: dict[str, str] = {}

    def add(self, column: str, text: str, where: Callable[[], str]) -> None:
        if text.isascii():
            return
        if self._guessed and _was_utf8(text, self._guessed):
            raise UserError(f"{self._damage()} As it is, {where()} would read as {text[:30]!r}.")
        if self._seen[column] < _SAMPLED:
            self._seen[column] += 1
            if self._sign(text[:500]):
                self._garbled[column] += 1
                self._first.setdefault(
                    column, f"{where()}: {column} is garbled, as in {text[:40]!r}"
                )
            if self._seen[column] == _SAMPLED:
                self._judge(column)

    def finish(self) -> None:
        for column in self._garbled:
            self._judge(column)

    def _judge(self, column: str) -> None:
        if self._garbled[column] > _MOST_GARBLED * self._seen[column]:
            raise UserError(
                f"{self._first[column]}. It was read or saved in the wrong encoding: check "
                f"--encoding, or export it again from the original. {OVERRULE}"
            )


def _was_utf8(text: str, encoding: str) -> bool:
    """No detector knows UTF-8 with a damaged byte. Each takes it for an older encoding."""
    data = text.encode(encoding, "ignore")
    as_utf8 = data.decode(errors="replace")
    faults = as_utf8.count("\ufffd")
    sound = sum(not character.isascii() for character in as_utf8) - faults
    # A few characters of GBK or of Thai are also valid UTF-8, by chance. Those of Latin are not.
    is_latin = 2 * (sound + faults) < len(as_utf8)
    needed = 8 if len(data) > len(text) else 1 if is_latin else 3
    return sound > faults and sound >= needed
