"""The documents in the folders and files that a user names."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from fairseq_cls.errors import UserError
from fairseq_cls.files.binary import format_suffix
from fairseq_cls.files.documents.opening import STANDARD_INPUT
from fairseq_cls.files.limits import MOST_DOCUMENTS
from fairseq_cls.files.tables.opening import SUFFIXES

_OF_THE_SYSTEM = re.compile(r"\..*|~\$.*|thumbs\.db|desktop\.ini|__macosx", re.IGNORECASE)


def find_documents(paths: Sequence[Path], output: Path | None = None) -> list[Path]:
    """In the order given, and within a folder as a file manager has them. Each comes once.

    Folders are searched to any depth, but not for hidden files or for the table `output`.
    """
    table = output.resolve() if output and format_suffix(output) in SUFFIXES else None
    found: dict[Path, Path] = {}
    for path in paths:
        if not (path.exists() or path == STANDARD_INPUT):
            raise UserError(f"{path} does not exist. Check the path.")
        for file in _within(path, set(), table) if path.is_dir() else [path]:
            found.setdefault(Path(os.path.realpath(file.parent), file.name), file)
            if len(found) > MOST_DOCUMENTS:
                raise UserError(
                    f"{path} has over {MOST_DOCUMENTS:,} files, which is the limit. Give a part."
                )
    if not found:
        raise UserError(f"There is no file in {' or '.join(map(str, paths))}. Check the path.")
    return list(found.values())


def _within(folder: Path, seen: set[Path], output: Path | None) -> Iterator[Path]:
    """A folder that cannot be listed stands for its files, and gets a record that says so."""
    seen.add(folder.resolve())
    try:
        names = [entry.name for entry in folder.iterdir()]
    except OSError:
        yield folder
        return
    for name in sorted(names, key=_natural):
        path, real = folder / name, Path(os.path.realpath(folder / name))
        if not (_OF_THE_SYSTEM.fullmatch(name) or real in seen or real == output):
            yield from _within(path, seen, output) if os.path.isdir(path) else [path]  # noqa: PTH112


def _natural(name: str) -> tuple[list[str | int], str]:
    """So that 2.pdf comes before 10.pdf."""
    parts = re.split(r"(\d+)", name.casefold())
    return [int(part) if n % 2 else part for n, part in enumerate(parts)], name
