"""Bounds on input, far above real use, so that a damaged file is refused and fills no memory."""

from pathlib import Path

from fairseq_cls.errors import UserError

LONGEST_ROW = 10_000_000
"""In characters. A long novel has 3 million."""
DEEPEST_NESTING = 100
MOST_DOCUMENTS = 1_000_000
_MOST_PAGES = 5000
_LARGEST_DOCUMENT = 2**30  # pictures are most of it
_MOST_EXPANSION = 200
_ALWAYS_UNPACKED = 256 * 2**20


def too_long(where: str) -> UserError:
    return UserError(
        f"{where}: this has over {LONGEST_ROW:,} characters, which is the limit. Shorten it, or "
        "look for a missing line break or closing quote."
    )


def too_long_a_document(path: Path) -> UserError:
    return UserError(f"{path} has over {LONGEST_ROW:,} characters, which is the limit. Split it.")


def check_document_size(path: Path) -> None:
    size = path.stat().st_size
    if not path.is_file():
        raise UserError(f"{path} cannot be read as a file. Check its kind and its permissions.")
    if not size:
        raise UserError(f"{path} is empty. Copy it again.")
    if size > _LARGEST_DOCUMENT:
        raise UserError(
            f"{path} is over 1 GB, which is the limit. Split it, or shrink its pictures."
        )


def check_page_count(path: Path, pages: int) -> None:
    if pages > _MOST_PAGES:
        raise UserError(f"{path} has over {_MOST_PAGES:,} pages, which is the limit. Split it.")


def check_unpacked_size(path: Path, size: int) -> None:
    if size > max(_ALWAYS_UNPACKED, _MOST_EXPANSION * path.stat().st_size):
        raise UserError(
            f"{path} unpacks to over {_ALWAYS_UNPACKED // 2**20} MB and over {_MOST_EXPANSION} "
            "times its size, which is the limit. If it is sound, save it as uncompressed text."
        )
