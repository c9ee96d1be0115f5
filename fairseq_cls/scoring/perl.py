"""How ROUGE-1.5.5 and files2rouge read text, quirks included."""

import logging
import re
from collections.abc import Iterable, Sequence

from fairseq_cls.text.words import ASCII_TOKEN

logger = logging.getLogger(__name__)

_SPACE = re.compile(r"\s+", re.ASCII)


def split_sentences(line: str, eos: str = ".") -> list[str]:
    """Cut after each space and `eos`. The next sentence keeps its leading space."""
    *closed, last = line.strip().split(f" {eos}")
    return [*(f"{sentence} {eos}" for sentence in closed), last]


def readable(sentences: Iterable[str]) -> list[str]:
    """Perl reads sentences from HTML, where "<" ends one."""
    return [kept for sentence in sentences if (kept := sentence.partition("<")[0])]


def tokenize(sentence: str) -> list[str]:
    return [token.lower() for token in ASCII_TOKEN.findall(sentence)]


def first_words(sentences: Iterable[str], limit: int) -> list[str]:
    kept = []
    for sentence in sentences:
        words = _SPACE.split(sentence)  # leading space makes an empty word, which counts
        while words and not words[-1]:
            words.pop()
        kept.append(" ".join(words[:limit]))
        if (limit := limit - len(words)) <= 0:
            break
    return kept


def first_bytes(sentences: Iterable[str], limit: int, *, each: bool = False) -> list[str]:
    """For ROUGE-L, Perl forgets the bytes already used, so that `each` sentence has them all."""
    kept = []
    for sentence in sentences:
        data = sentence.encode()
        kept.append(data[:limit].decode(errors="ignore"))
        if len(data) >= limit:
            break
        limit -= 0 if each else len(data)
    return kept


def share_of_lost_letters(texts: Iterable[str]) -> float:
    letters = "".join(filter(str.isalpha, "".join(texts)))
    return 1 - len(letters.encode("ascii", "ignore")) / len(letters) if letters else 0


def warn_of_discarded_text(texts: Sequence[str], numbers: Sequence[int], origin: object) -> None:
    losses = {"the text after '<'": "<", "letters and digits outside ASCII": r"[^\W\x00-\x7f]"}
    for loss, pattern in losses.items():
        if hit := [n for n, text in zip(numbers, texts, strict=True) if re.search(pattern, text)]:
            logger.warning(
                "warning: %s: Perl's rules discard %s, in %d of %d lines (first at line %d). "
                "By default, fairseq-cls score counts all text.",
                *(origin, loss, len(hit), len(texts), hit[0]),
            )
