"""How results reach the disk: whole or not at all, and under a versioned description."""

import hashlib
import json
import os
import re
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from fairseq_cls.errors import UserError, disk_full, is_disk_full

_SLOW_TO_READ = 2**27
_checksums: dict[tuple[int, ...], str] = {}


@dataclass(frozen=True)
class Format:
    """A kind of stored thing, and the newest version of it that this release writes."""

    name: str
    version: int

    def stamp(self, content: Mapping[str, Any]) -> dict[str, Any]:
        return {"format": self.name, "version": self.version, **content}

    def check(self, content: Any, origin: Path | str) -> dict[str, Any]:
        if not isinstance(content, dict) or content.get("format") != self.name:
            raise UserError(f"{origin} does not describe a {self.name}. Check the path.")
        if content.get("version") not in range(1, self.version + 1):
            raise UserError(
                f"{origin} has format version {content.get('version')}, and this release reads "
                f"versions up to {self.version}. Upgrade fairseq-cls."
            )
        return content


@dataclass(frozen=True)
class FolderFormat(Format):
    """A folder that describes itself in one JSON file."""

    file: str

    def is_in(self, folder: Path) -> bool:
        return os.path.isfile(folder / self.file)  # noqa: PTH113 - it never raises

    def write(self, folder: Path, content: Mapping[str, Any]) -> None:
        text = json.dumps(self.stamp(content), indent=2, ensure_ascii=False)
        write_text(folder / self.file, text + "\n")

    def read(self, folder: Path) -> dict[str, Any]:
        path = folder / self.file
        try:
            content = json.loads(path.read_bytes())
        except ValueError as error:
            raise UserError(f"{path} is damaged ({error}). Restore it or make it again.") from None
        return self.check(content, path)

    def describes(self, folder: Path) -> bool:
        with suppress(OSError, UserError):
            return bool(self.read(folder))
        return False


def check_kinds(content: Mapping[str, Any], **kinds: Any) -> None:
    """Refuse a value of the wrong type, as after an edit by hand. The caller names the file."""
    for name, kind in kinds.items():
        if not isinstance(value := content.get(name), kind | int if kind is float else kind):
            raise TypeError(f'"{name}" cannot be {json.dumps(value)}')


def checksum(file: Path) -> str:
    """One command asks several times for that of a model's weights, which takes seconds."""
    with file.open("rb") as stream:
        now = os.fstat(stream.fileno())
        if (key := (now.st_dev, now.st_ino, now.st_size, now.st_mtime_ns)) in _checksums:
            return _checksums[key]
        found = hashlib.file_digest(stream, "sha256").hexdigest()
    if now.st_size > _SLOW_TO_READ:  # a small file can change within one tick of the clock
        _checksums[key] = found
    return found


def checksums(folder: Path) -> dict[str, str]:
    """Every file's checksum, by relative path. Hidden files, such as git's, do not count."""
    found: dict[str, str] = {}
    for entry in sorted(folder.glob("[!.]*")):
        if entry.is_dir():
            found |= {f"{entry.name}/{name}": each for name, each in checksums(entry).items()}
        elif entry.is_file():
            found[entry.name] = checksum(entry)
    return found


@contextmanager
def using_temporary_files() -> Iterator[None]:
    """So that a full disk is said to be that of TMPDIR, and not the output's."""
    try:
        yield
    except Exception as error:
        if is_disk_full(error):
            raise disk_full(f"{tempfile.gettempdir()} (set TMPDIR for another folder)") from None
        raise


def write_text(path: Path, text: str) -> None:
    with path.open("wb") if _is_device(path) else _replacing(path) as stream:
        stream.write(text.encode())


@contextmanager
def new_file(path: Path) -> Iterator[IO[bytes]]:
    """For long work. Until the block succeeds its file has no name, so a kill leaves nothing."""
    if _is_device(path):
        with path.open("wb") as device:
            yield device
        return
    with tempfile.TemporaryFile(dir=path.resolve().parent) as nameless:
        # Writers may close their stream.
        with open(nameless.fileno(), "wb", closefd=False) as stream:
            yield stream
        nameless.seek(0)
        with _replacing(path) as whole:
            shutil.copyfileobj(nameless, whole)


@contextmanager
def _replacing(path: Path) -> Iterator[IO[bytes]]:
    draft = draft_of(path.resolve())
    try:
        with draft.open("wb") as stream:
            if path.is_file():
                with suppress(PermissionError):  # only root can give a file away
                    os.chown(draft, -1, path.stat().st_gid)
                    os.chown(draft, path.stat().st_uid, -1)
                shutil.copymode(path, draft)
            yield stream
        draft.replace(path.resolve())
    finally:
        draft.unlink(missing_ok=True)


def _is_device(path: Path) -> bool:
    """Such as /dev/stdout, which can also be a link to the file that a shell has open."""
    is_link_of_system = path.is_symlink() and path.absolute().parts[1] in ("dev", "proc")
    return is_link_of_system or (path.exists() and not path.is_file())


def remove_drafts(folder: Path, *names: str) -> None:
    """Delete the drafts of `names` that killed processes left. None may be in the making."""
    for draft in [each for name in names for each in folder.glob(f".{name}.*") if is_draft(each)]:
        if draft.is_dir():
            shutil.rmtree(draft)
        else:
            draft.unlink()


def draft_of(path: Path) -> Path:
    return path.with_name(f".{path.name}.{os.getpid()}.partial")


def is_draft(path: Path) -> bool:
    return bool(re.fullmatch(r"\..+\.\d+\.partial", path.name))
