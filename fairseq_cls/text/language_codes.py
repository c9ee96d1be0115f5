"""A pretrained model's own code for a language, such as zho_Hans for zh."""

from collections.abc import Sequence
from typing import Any

from fairseq_cls.errors import UserError
from fairseq_cls.extras import import_extra

_SAME_LANGUAGE = 9  # langcodes' distance between regions; other scripts and languages are further


def import_langcodes() -> Any:
    return import_extra("langcodes", "pretrained", "A pretrained model")


def own_name(lang: str) -> str:
    """What a language calls itself, or "" for a code that names none."""
    langcodes = import_langcodes()
    return str(langcodes.get(lang).autonym()) if langcodes.tag_is_valid(lang) else ""


def required_code(model: object, lang: str, codes: Sequence[str]) -> str:
    if code := closest_code(lang, codes):
        return code
    known = sorted(filter(import_langcodes().tag_is_valid, codes))
    raise UserError(
        f"{model} has no language {lang}; it has {', '.join(known)}. "
        "Give another model, or use one of these codes."
    )


def closest_code(lang: str, codes: Sequence[str]) -> str | None:
    if lang in codes:
        return lang
    langcodes = import_langcodes()
    if not langcodes.tag_is_valid(lang):
        return None
    valid = list(filter(langcodes.tag_is_valid, codes))
    alike = [code for code in valid if langcodes.get(code).language == lang]  # kor_Hang for ko
    return langcodes.closest_supported_match(lang, valid, _SAME_LANGUAGE) or next(iter(alike), None)
