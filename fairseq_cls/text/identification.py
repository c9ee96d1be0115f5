"""Telling that a column is in another language or script than the one that it should be in."""

import heapq
import random
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any, NamedTuple

import regex

from fairseq_cls.errors import UserError
from fairseq_cls.text.languages import Language, names_its_script
from fairseq_cls.text.words import has_words

OVERRULE = "If it is as you mean it, pass --no-text-check."
_TEXTS, _PASSAGES, _CHARACTERS = 50, 9, 300
_LEAST_EVIDENCE = 24  # bytes of letters. A name or a greeting fits many languages
_SURE, _ODDS = 0.9, 1000
# The identifier takes each of these for its neighbours.
_CLOSE = ("zh wuu yue", "ar arz ary", "bs hr sr", "id ms", "nb nn da", "he hbo", "el grc")
_HAN = {"Hans": "Simplified Chinese", "Hant": "Traditional Chinese"}

Numbered = tuple[int, str]
"""A text and its place in a file."""


class Stray(NamedTuple):
    """Most of a sample is in `found`."""

    found: str
    expected: str
    number: int
    """The place of the first such text."""

    def refusal(self, where: str, what: str, fix: str) -> UserError:
        return UserError(
            f"{where}: {what} seems to be in {self.found}, not {self.expected}, here and in most "
            f"rows. {fix}, or --encoding if the text is garbled. {OVERRULE}"
        )


def sample(texts: Iterable[Numbered]) -> list[Numbered]:
    """Some of the texts that have words, drawn evenly from the whole of a stream."""
    generator = random.Random(0)
    worded = ((number, text[:_CHARACTERS]) for number, text in texts if has_words(text))
    return sorted(heapq.nsmallest(_TEXTS, worded, key=lambda _: generator.random()))


def passages(document: str) -> list[Numbered]:
    """A `sample` of one document."""
    starts = range(0, len(document), max(_CHARACTERS, len(document) // _PASSAGES))
    return sample((start, document[start : start + _CHARACTERS]) for start in starts)


def identify(document: str, usual: str) -> str:
    """The language of most of it, or `usual` where it is too short to leave no doubt."""
    language, votes = Language.of(usual), Counter[str]()
    found = passages(document)
    for _, passage in found:
        votes.update({code: len(passage) * p for code, p in _chances(passage, language).items()})
    if not votes or (best := _likeliest(votes)) == language.base:
        return usual
    text = " ".join(passage for _, passage in found)
    is_spelled_alike = 2 * _letter_bytes(text, language.unicode_scripts) > _letter_bytes(text)
    if is_spelled_alike and len(found) == 1:
        is_clear = (
            _letter_bytes(text) >= _LEAST_EVIDENCE and votes[best] > _ODDS * votes[language.base]
        )
        return best if is_clear else usual
    return best


def is_written_in(text: str, lang: str) -> bool | None:
    """A text that is too short to tell is, and one with no words is not. None if none can tell."""
    return (has_words(text) and identify(text, lang) == lang) if _is_known(lang) else None


def confidence(text: str, lang: str) -> float:
    """1 if `lang` is its likeliest language or is unknown, and else that one's probability."""
    chances, base = _chances(text, language := Language.of(lang)), language.base
    return 1.0 if base not in chances or _likeliest(chances) == base else float(chances[base])


@cache
def _is_known(lang: str) -> bool:
    return (language := Language.of(lang)).base in _chances("a", language)


def other_language(texts: list[Numbered], lang: str, seen: str | None = None) -> Stray | None:
    """Judges a `sample`. `seen` is the `han_script` of a model's training text."""
    if not (texts and Language.of(lang).script):
        return None
    return (
        _in_other_script(texts, lang)
        or _in_like_script(texts, lang)
        or _in_other_chinese(texts, lang, seen)
    )


def is_untranslated(word: str, lang: str) -> bool:
    """Whether all its letters are of a script that readers of `lang` do not expect."""
    scripts = Language.of(lang).unicode_scripts
    expected = (*scripts, "Latn", "Zyyy")  # for names, and for signs such as ー
    return bool(scripts and _letter_bytes(word) and not _letter_bytes(word, expected))


def _in_other_script(texts: list[Numbered], lang: str) -> Stray | None:
    language = Language.of(lang)

    def is_foreign(text: str) -> bool:
        # Latin names are at home in any script, unless they are all that there is.
        own = _letter_bytes(text, language.unicode_scripts)
        return not own or (language.script == "Latn" and 3 * own < _letter_bytes(text))

    if not (pooled := _pooled(strays := [each for each in texts if is_foreign(each[1])], texts)):
        return None
    if (found := _likeliest(_chances(pooled, language))) != language.base:
        return Stray(found, lang, strays[0][0])
    return Stray("another script", lang, strays[0][0]) if names_its_script(lang) else None


def _in_like_script(texts: list[Numbered], lang: str) -> Stray | None:
    """A heading alone says little. So most must lean one way, and together leave no doubt."""
    language = Language.of(lang)
    leanings = [_likeliest(_chances(text, language)) for _, text in texts]
    ((found, _),) = Counter(leanings).most_common(1)
    strays = [each for each, leaning in zip(texts, leanings, strict=True) if leaning == found]
    if found == language.base or not (pooled := _pooled(strays, texts)):
        return None
    chances = _chances(pooled, language)
    is_sure = chances[found] > max(_SURE, _ODDS * chances.get(language.base, 1))
    return Stray(found, lang, strays[0][0]) if is_sure else None


def _in_other_chinese(texts: list[Numbered], lang: str, seen: str | None) -> Stray | None:
    language = Language.of(lang)
    if language.base != "zh":
        return None
    wanted = seen or (language.script if names_its_script(lang) else None)
    found = han_script("".join(text for _, text in texts))
    if not (found and wanted in _HAN and wanted != found):
        return None
    first = next((number for number, text in texts if han_script(text)), texts[0][0])
    return Stray(_HAN[found], _HAN[str(wanted)], first)


def _pooled(strays: list[Numbered], texts: list[Numbered]) -> str:
    """The strays as one text. Empty unless they are most of `texts`, and enough to judge by."""
    pooled = " ".join(dict.fromkeys(text for _, text in strays))
    is_enough = 2 * len(strays) > len(texts) and _letter_bytes(pooled) >= _LEAST_EVIDENCE
    return pooled if is_enough else ""


def _chances(text: str, language: Language) -> dict[str, float]:
    """Each language's probability, with the neighbours of `language` counted as it."""
    close = next((group.split() for group in _CLOSE if language.base in group.split()), [])
    chances: dict[str, float] = {}
    for code, chance in _identifier().rank(text):
        if (base := Language.of(code).base) != "zxx":  # which is no language
            name = language.base if base in close else "zh" if base in ("wuu", "yue") else base
            chances[name] = chances.get(name, 0) + chance
    return chances


def _likeliest(chances: Mapping[str, float]) -> str:
    return max(chances, key=chances.__getitem__)


def _letter_bytes(text: str, scripts: tuple[str, ...] = ()) -> int:
    """In bytes, a Chinese character weighs about as much as the letters that it stands for."""
    try:
        letter = "".join(rf"\p{{Script={name}}}" for name in scripts) or r"\p{L}"
        return len("".join(regex.findall(f"[{letter}]", text)).encode())
    except regex.error:  # a script that Unicode has no letters of
        return _letter_bytes(text)


def han_script(text: str) -> str | None:
    """By the characters that only one of the two national standards has. None if it is mixed."""
    characters = set(regex.findall(r"\p{Han}", text))
    simplified, traditional = (
        {each for each in characters if each.encode(standard, "ignore")}
        for standard in ("gb2312", "big5")
    )
    counts = {"Hans": len(simplified - traditional), "Hant": len(traditional - simplified)}
    script = _likeliest(counts)
    return script if counts[script] > 1 and counts[script] >= 0.9 * sum(counts.values()) else None


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
