"""Fonts that can draw a picture's labels. Matplotlib's own have no Chinese."""

from contextlib import suppress
from pathlib import Path

from matplotlib import font_manager

from fairseq_cls.errors import UserError

_BASE = "DejaVu Sans"  # comes with Matplotlib


def font_families(text: str, own: Path | None) -> tuple[list[str], set[str]]:
    """Families in the order to try them, and the characters of `text` that none of them has."""
    manager = font_manager.fontManager
    families, missing = [_BASE], set(text) - _characters(manager.findfont(_BASE))
    if own and not _characters(str(own)):
        raise UserError(f"--font {own} is not a font. Give a .ttf, .otf or .ttc file.")
    # Matplotlib's cached list would miss a font that was installed after its first use.
    candidates = [str(own)] if own else []
    candidates += sorted(font_manager.findSystemFonts()) if missing else []
    for path in candidates:
        if found := missing & _characters(path):
            manager.addfont(path)
            families.append(font_manager.get_font(path).family_name)
            missing -= found
        if not missing:
            break
    return families, missing


def _characters(path: str) -> set[str]:
    with suppress(OSError, RuntimeError):
        font = font_manager.get_font(path)
        return set(map(chr, font.get_charmap())) if font.scalable else set()
    return set()
