"""How results reach the disk: whole or not at all, and under a versioned description."""

import json
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from fairseq_cls.errors import UserError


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

    def check_destination(self, folder: Path, *, overwrite: bool) -> None:
        """Refuse a folder with files in it, unless it has this format and may be overwritten."""
        if is_vacant(folder):
            return
        try:
            self.read(folder)
        except (OSError, UserError):
            raise UserError(
                f"{folder} exists, and is not a {self.name} that this release can replace. "
                "Choose another --out."
            ) from None
        if not overwrite:
            raise UserError(f"{folder} exists. Pass --overwrite, or choose another --out.")


def is_vacant(folder: Path) -> bool:
    return not folder.exists() or (folder.is_dir() and not any(folder.iterdir()))


def write_text(path: Path, text: str) -> None:
    with _replacing(path) as stream:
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
    draft = path if _is_device(path) else _draft_of(path.resolve())
    try:
        with draft.open("wb") as stream:
            yield stream
        if draft != path:
            draft.replace(path.resolve())
    finally:
        if draft != path:
            draft.unlink(missing_ok=True)


def _is_device(path: Path) -> bool:
    """Such as /dev/stdout, which can also be a link to the file that a shell has open."""
    is_link_of_system = path.is_symlink() and path.absolute().parts[1] in ("dev", "proc")
    return is_link_of_system or (path.exists() and not path.is_file())


def check_output_file(output: Path, flag: str, inputs: Iterable[Path]) -> None:
    """Refuse, before the work is done, an output that would fail or replace an input."""
    if output.is_dir():
        raise UserError(f"{flag} {output} is a folder. Give the name of a file.")
    if output.is_file() and any(path.exists() and output.samefile(path) for path in inputs):
        raise UserError(f"{flag} {output} is an input file. Give another name.")
    output.parent.mkdir(parents=True, exist_ok=True)


@contextmanager
def new_folder(folder: Path) -> Iterator[Path]:
    """Yield an empty draft, which replaces `folder` only if the block succeeds."""
    folder = folder.resolve()
    draft, earlier = _draft_of(folder), _draft_of(folder.with_name(f"{folder.name}.earlier"))
    for stale in (draft, earlier):
        shutil.rmtree(stale, ignore_errors=True)  # a killed process may have had this number
    draft.mkdir(parents=True)
    try:
        yield draft
        if folder == Path.cwd() and is_vacant(folder):
            for entry in draft.iterdir():  # replacing this folder would strand the user's shell
                entry.rename(folder / entry.name)
            return
        if folder.exists():
            folder.rename(earlier)  # a kill during its removal must not leave half of it
        draft.rename(folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    shutil.rmtree(earlier, ignore_errors=True)


def remove_drafts(folder: Path, pattern: str) -> None:
    """Those that killed processes left, of the files in `pattern`. None may be in the making."""
    for draft in folder.glob(f".{pattern}.*.partial"):
        if draft.is_dir():
            shutil.rmtree(draft)
        else:
            draft.unlink()


def _draft_of(path: Path) -> Path:
    return path.with_name(f".{path.name}.{os.getpid()}.partial")
