"""Telling a pretrained translator which way to translate. Each family has its own way."""

from collections.abc import Sequence
from typing import Any

from fairseq_cls.errors import UserError
from fairseq_cls.extras import import_extra

langcodes = import_extra("langcodes", "pretrained", "A pretrained translator")

_SAME_LANGUAGE = 9  # langcodes' distance between regions; other scripts and languages are further


def set_direction(name: str, config: Any, tokenizer: Any, original: str, wanted: str) -> str:
    """Set the language tags of M2M and NLLB. Returns the prefix that T5 and Marian need."""
    if hasattr(tokenizer, "src_lang"):
        codes = list(getattr(tokenizer, "lang_code_to_id", None) or tokenizer.all_special_tokens)
        tokenizer.src_lang = _required(name, original, codes)
        tokenizer.tgt_lang = _required(name, wanted, codes)
        return ""
    if config.model_type == "marian":
        return _marian_prefix(name, tokenizer, original, wanted)
    if config.model_type in ("t5", "mt5", "umt5"):
        return _t5_prefix(name, config, original, wanted)
    return ""


def _marian_prefix(name: str, tokenizer: Any, original: str, wanted: str) -> str:
    reads, writes = tokenizer.source_lang or "", tokenizer.target_lang or ""
    tags = [tag.strip("<>") for tag in tokenizer.supported_language_codes]
    if (_is_one_language(reads) and not _closest(original, [reads])) or (
        _is_one_language(writes) and not tags and not _closest(wanted, [writes])
    ):
        raise UserError(
            f"{name} translates {reads} to {writes}, and this step needs {original} to {wanted}. "
            f"Give such a model with --translator {original}-{wanted}=MODEL."
        )
    return f">>{_required(name, wanted, tags)}<< " if tags else ""


def _t5_prefix(name: str, config: Any, original: str, wanted: str) -> str:
    tasks = getattr(config, "task_specific_params", None) or {}
    known = {
        tuple(task.removeprefix("translation_").split("_to_")): str(options["prefix"])
        for task, options in tasks.items()
        if task.startswith("translation_") and "_to_" in task and "prefix" in options
    }
    for (reads, writes), prefix in known.items():
        if _closest(original, [reads]) and _closest(wanted, [writes]):
            return prefix
    if known:
        raise UserError(
            f"{name} translates {', '.join(' to '.join(pair) for pair in known)}, not {original} "
            f"to {wanted}. Give another model, or this one's prompt with --translator-prefix."
        )
    if not all(map(langcodes.tag_is_valid, (original, wanted))):
        raise UserError(f"Give the prompt for {original} to {wanted} with --translator-prefix.")
    reads, writes = (langcodes.get(lang).language_name() for lang in (original, wanted))
    return f"translate {reads} to {writes}: "


def _required(name: str, lang: str, codes: Sequence[str]) -> str:
    if code := _closest(lang, codes):
        return code
    known = sorted(filter(langcodes.tag_is_valid, codes))
    raise UserError(
        f"{name} has no language {lang}; it has {', '.join(known)}. "
        "Give another model, or use one of these codes."
    )


def _closest(lang: str, codes: Sequence[str]) -> str | None:
    """The model's own code for a language, such as zho_Hans for zh."""
    if lang in codes:
        return lang
    if not langcodes.tag_is_valid(lang):
        return None
    valid = list(filter(langcodes.tag_is_valid, codes))
    alike = [code for code in valid if langcodes.get(code).language == lang]  # kor_Hang for ko
    return langcodes.closest_supported_match(lang, valid, _SAME_LANGUAGE) or next(iter(alike), None)


def _is_one_language(code: str) -> bool:
    """Marian also names groups, such as mul, roa or ROMANCE. None has a two-letter code."""
    return langcodes.tag_is_valid(code) and len(langcodes.get(code).language or "") == 2
