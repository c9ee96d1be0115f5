"""Bounds on input, far above real use, so that a damaged file is refused and fills no memory."""

from pathlib import Path

from fairseq_cls.errors import UserError

LONGEST_ROW = 10_000_000
"""In characters. A long novel has 3 million."""
DEEPEST_NESTING = 100
_MOST_EXPANSION = 200
_ALWAYS_UNPACKED = 256 * 2**20


def too_long(where: str) -> UserError:
    return UserError(
        f"{where}: this has over {LONGEST_ROW:,} characters, which is the limit. Shorten it, or "
        "look for a missing line break or closing quote."
    )


def check_unpacked_size(path: Path, size: int) -> None:
    if size > max(_ALWAYS_UNPACKED, _MOST_EXPANSION * path.stat().st_size):
        raise UserError(
            f"{path} unpacks to over {_ALWAYS_UNPACKED // 2**20} MB and over {_MOST_EXPANSION} "
            "times its size, which is the limit. If it is sound, save it as uncompressed text."
        )
