"""Files as lists of lines. Only a line feed ends a line."""

import gzip
import logging
import zlib
from collections.abc import Iterable, Sequence
from pathlib import Path

from charset_normalizer import from_bytes

from fairseq_cls.errors import UserError

logger = logging.getLogger(__name__)

# Guessing among older encodings could misread a file silently, so only Unicode is accepted.
_ENCODINGS = ["utf_8", "utf_16", "utf_32"]


def read_lines(path: Path) -> list[str]:
    return _split(read_text(path), path)


def decode_lines(data: bytes, origin: str) -> list[str]:
    return _split(_decode(data, origin), origin)


def read_text(path: Path) -> str:
    try:
        data = path.read_bytes()
        return _decode(gzip.decompress(data) if path.suffix.lower() == ".gz" else data, path)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise UserError(f"{path} is not a whole gzip file ({error}). Copy it again.") from None
    except OSError as error:
        raise UserError(f"{path} cannot be read: {error.strerror}. Check the path.") from None


def _decode(data: bytes, origin: Path | str) -> str:
    match = from_bytes(data, cp_isolation=_ENCODINGS, threshold=float("inf")).best()
    if match is None or "\0" in (text := str(match)):
        lines = data.decode("utf-8", "replace").replace("\0", "\ufffd").split("\n")
        number = next((n for n, line in enumerate(lines, 1) if "\ufffd" in line), 1)
        raise UserError(
            f"{origin}, line {number}: this is not UTF-8 text, or it holds a NUL byte. "
            "Save it as plain UTF-8."
        )
    return text


def _split(text: str, origin: Path | str) -> list[str]:
    if "\n" not in text and "\r" in text.strip():
        raise UserError(
            f"{origin} has carriage returns and no line feed, so it could be one line or many. "
            "Save it with Unix or Windows line endings."
        )
    lines = text.split("\n")
    if not lines[-1]:
        lines.pop()
    return [line.removeprefix("\ufeff").removesuffix("\r") for line in lines]


def join_lines(lines: Iterable[str]) -> str:
    return "".join(f"{line}\n" for line in lines)


def aligned(files: Sequence[tuple[Path, Sequence[str]]]) -> list[tuple[str, ...]]:
    """Line i of every file, for each i. Only blank lines may run past the end of another file."""
    shortest = min(len(lines) for _, lines in files)
    if any(line.strip() for _, lines in files for line in lines[shortest:]):
        counts = ", ".join(f"{path} has {len(lines)}" for path, lines in files)
        raise UserError(
            f"The line counts differ: {counts}. "
            "Give each file one line for each example, and leave a line blank where it has no text."
        )
    for path, lines in files:
        if len(lines) > shortest:
            logger.warning("%s: the blank lines after line %d are ignored.", path, shortest)
    return list(zip(*(lines for _, lines in files), strict=False))
