"""What runs share outside their folders. Deleting any of it loses nothing but time."""

import os
import shutil
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from fairseq_cls.files.storage import checksum, draft_of, is_draft

_MOST_BYTES = 20 * 2**30
_WEIGHTS = "*.safetensors"
_WRITABLE = 0o222
_DAY = 24 * 3600


def cached(kind: str, key: str, make: Callable[[Path], None]) -> Path:
    """The folder that `make` has filled for `key`, now or earlier. Raises an OSError."""
    if not (entry := _folder(kind) / key).is_dir():
        try:
            (draft := draft_of(entry)).mkdir(exist_ok=True)
            make(draft)
            with suppress(OSError):  # another process was quicker
                draft.rename(entry)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
        with suppress(FileNotFoundError):  # another process is doing the same
            _forget_oldest(entry)
    with suppress(OSError):
        entry.touch()
    return entry


def share_weights(folder: Path) -> None:
    """Make its weights read-only hard links to one copy. Where that fails, they stay as they are.

    The user's own files and Hugging Face's are never linked, since others write to those.
    """
    for file in folder.rglob(_WEIGHTS):
        file.chmod(file.stat().st_mode & ~_WRITABLE)
        with suppress(OSError):
            for unused in (f for f in _folder("weights").iterdir() if f.stat().st_nlink == 1):
                unused.unlink()
            shared = _folder("weights") / checksum(file)
            is_whole = shared.is_file() and checksum(shared) == shared.name
            original, link = (shared, file) if is_whole else (file, shared)
            draft_of(link).hardlink_to(original)
            draft_of(link).replace(link)


def is_shared(file: Path) -> bool:
    return file.match(_WEIGHTS) and not file.stat().st_mode & _WRITABLE


def link_or_copy(source: str, target: str) -> None:
    with suppress(OSError):
        if is_shared(Path(source)):
            return Path(target).hardlink_to(source)
    shutil.copy2(source, target)
    return None


def _folder(kind: str) -> Path:
    """Private, since a model can hold what it was trained on."""
    usual = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "fairseq-cls")
    folder = Path(os.environ.get("FAIRSEQ_CLS_CACHE") or usual).expanduser() / kind
    folder.mkdir(0o700, parents=True, exist_ok=True)
    return folder


def _forget_oldest(newest: Path) -> None:
    total, used = 0, {entry: entry.stat().st_mtime for entry in newest.parent.iterdir()}
    for entry in sorted(used, key=used.__getitem__, reverse=True):
        total += sum(file.stat().st_size for file in entry.iterdir())
        is_old = time.time() - used[entry] > _DAY if is_draft(entry) else total > _MOST_BYTES
        if is_old and entry != newest:
            shutil.rmtree(entry, ignore_errors=True)
