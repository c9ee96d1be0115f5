"""Porter's 1980 stemmer, with the departures that ROUGE-1.5.5 makes from it.

No library stemmer agrees with it, chiefly because its step 4 runs three times over.
"""

from collections.abc import Mapping
from functools import lru_cache

_STEP_2 = {
    "ational": "ate", "tional": "tion", "enci": "ence", "anci": "ance", "izer": "ize",
    "bli": "ble", "alli": "al", "entli": "ent", "eli": "e", "ousli": "ous", "ization": "ize",
    "ation": "ate", "ator": "ate", "alism": "al", "iveness": "ive", "fulness": "ful",
    "ousness": "ous", "aliti": "al", "iviti": "ive", "biliti": "ble", "logi": "log",
}  # fmt: skip
_STEP_3 = {
    "icate": "ic", "ative": "", "alize": "al", "iciti": "ic", "ical": "ic", "ful": "", "ness": "",
}  # fmt: skip
_STEP_4 = dict.fromkeys([
    "al", "ance", "ence", "er", "ic", "able", "ible", "ant", "ement", "ou", "ism", "ate", "iti",
    "ous", "ive", "ize",
], "")  # fmt: skip


@lru_cache(maxsize=100_000)
def stem(word: str) -> str:
    """The stem of a lower-case word. Words of up to three characters stay as they are."""
    if len(word) <= 3:
        return word
    word = _strip_ed_or_ing(_strip_plural(word))
    if word.endswith("y") and "v" in _shape(word[:-1]):
        word = word[:-1] + "i"
    word = _replace_suffix(word, _STEP_2, above=0)
    word = _replace_suffix(word, _STEP_3, above=0)
    word = _replace_suffix(word, _STEP_4, above=1)
    word = _replace_suffix(word, {"ment": ""}, above=1)
    word = _replace_suffix(word, {"ion" if word.endswith(("sion", "tion")) else "ent": ""}, above=1)
    if word.endswith("e") and _measure(word[:-1]) > 0 and not _is_short(word[:-1]):
        word = word[:-1]
    return word[:-1] if word.endswith("ll") and _measure(word) > 1 else word


def _shape(word: str) -> str:
    """A "c" for each consonant and a "v" for each vowel; "y" is a vowel after a consonant."""
    shape = ""
    for letter in word:
        shape += "v" if letter in "aeiou" or (letter == "y" and shape.endswith("c")) else "c"
    return shape


def _measure(word: str) -> int:
    return _shape(word).count("vc")


def _is_short(word: str) -> bool:
    return _measure(word) == 1 and _shape(word).endswith("cvc") and word[-1] not in "wxy"


def _strip_plural(word: str) -> str:
    if word.endswith(("sses", "ies")):
        return word[:-2]
    return word if word.endswith("ss") else word.removesuffix("s")


def _strip_ed_or_ing(word: str) -> str:
    if word.endswith("eed"):
        return _replace_suffix(word, {"eed": "ee"}, above=0)
    root = word.removesuffix("ed" if word.endswith("ed") else "ing")
    if root == word or "v" not in _shape(root):
        return word
    if root.endswith(("at", "bl", "iz")):
        return root + "e"
    if root[-2:] == root[-1] * 2 and root[-1] not in "aeiouylsz":
        return root[:-1]
    return root + "e" if _is_short(root) else root


def _replace_suffix(word: str, replacements: Mapping[str, str], *, above: int) -> str:
    """Replace the longest listed suffix, if the measure of what precedes it is above `above`."""
    suffix = max(filter(word.endswith, replacements), key=len, default="")
    root = word.removesuffix(suffix)
    return root + replacements[suffix] if suffix and _measure(root) > above else word
