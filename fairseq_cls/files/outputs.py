"""The one rule for writing: replace or delete only what this product wrote, and never an input.

An output folder keeps a record of the files that were written into it, with their checksums. Any
other file there is the user's, and so is one of ours that has changed. A single file that the user
names as the output may be replaced, unless it is an input.
"""

import logging
import os
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from fairseq_cls.errors import UserError
from fairseq_cls.files.cache import is_shared
from fairseq_cls.files.storage import FolderFormat, checksum, checksums, draft_of, is_draft

logger = logging.getLogger(__name__)

CARD = "README.md"
"""Ours gives way to one that the user has written or edited."""


@dataclass(frozen=True)
class OutputFolder:
    path: Path
    kind: str
    """Each has its own record, since a demo and a run can share a folder."""
    inputs: Sequence[Path] = ()
    """The command's files and folders."""
    unrecorded: Callable[[Path], Iterable[Path]] = lambda folder: ()
    """What a release that kept no record wrote there."""

    def check(self, *names: str) -> dict[str, str]:
        """Refuse, before the work, if our files or `names` cannot be replaced. Returns ours."""
        if self._record.is_in(self.path):
            recorded = self._record.read(self.path)["files"].items()
        else:
            found = filter(Path.is_file, self.unrecorded(self.path))
            recorded = [(str(file.relative_to(self.path)), None) for file in found]
        ours = {}
        for name, written in recorded:
            file, is_inside = self.path / name, ".." not in name and not Path(name).is_absolute()
            if is_inside and os.path.lexists(file):
                _refuse_if_input(file, self.inputs)
                if (current := _checksum_if_plain(file)) and written in (None, current):
                    ours[name] = current
                elif file.name != CARD:
                    raise UserError(
                        f"{file} has changed since fairseq-cls wrote it, and would be replaced. "
                        "Move or delete it, or choose another --out."
                    )
        for name in names:
            self._refuse_if_taken(name, ours)
        return ours

    def check_whole(self, description: FolderFormat, *, overwrite: bool) -> None:
        """As `check`, for a folder that is one stored thing, such as a model."""
        if is_vacant(self.path):
            return
        if not (self._record.is_in(self.path) or description.describes(self.path)):
            raise UserError(
                f"{self.path} exists, and is not a {description.name} that this release can "
                "replace. Choose another --out."
            )
        if not overwrite:
            raise UserError(f"{self.path} exists. Pass --overwrite, or choose another --out.")
        self.check()

    @contextmanager
    def writing(self, keep: Callable[[str], bool] = lambda name: False) -> Iterator[Path]:
        """Yield an empty draft. Its files then take the place of ours, but for those to `keep`."""
        if not self.path.exists():
            with new_folder(self.path) as draft:
                yield draft
                self._record.write(draft, {"files": checksums(draft)})
            return
        with _drafting(self.path / "new") as draft:
            yield draft
            self._move_in(draft, keep)

    @property
    def _record(self) -> FolderFormat:
        return FolderFormat("fairseq-cls record of files", 1, f".fairseq-cls-{self.kind}.json")

    def _move_in(self, draft: Path, keep: Callable[[str], bool]) -> None:
        """Wherever this is killed, the record is true, and old and new files are not mixed."""
        ours, new = self.check(), checksums(draft)
        cards = [name for name in new.keys() - ours if Path(name).name == CARD]
        edited = [name for name in cards if os.path.lexists(self.path / name)]
        new = {name: new[name] for name in new if name not in edited}
        there = {n: checksum(self.path / n) for n in new.keys() - ours if (self.path / n).is_file()}
        arriving = [name for name in new if (ours | there).get(name) != new[name]]
        for name in arriving:
            self._refuse_if_taken(name, ours)
        for card in (Path(name) for name in edited):
            if any(Path(name).is_relative_to(card.parent) for name in arriving):
                logger.warning(
                    "%s is yours, and is kept, though its model has changed. Correct its scores, "
                    "or delete it and repeat the command for a new one.",
                    self.path / card,
                )
        kept = {name: ours[name] for name in ours if keep(name)} | new
        self._record.write(self.path, {"files": ours})
        for name in (name for name in ours if kept.get(name) != ours[name]):
            if name in new and not (is_shared(self.path / name) or is_shared(draft / name)):
                shutil.copymode(self.path / name, draft / name)
            (self.path / name).unlink()
        self._record.write(self.path, {"files": kept})
        for name in sorted(arriving, key=lambda name: name.endswith(".json")):  # descriptions last
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.move(draft / name, self.path / name)
        for name in ours.keys() - kept.keys():
            for parent in Path(name).parents[:-1]:
                with suppress(OSError):
                    (self.path / parent).rmdir()

    def _refuse_if_taken(self, name: str, ours: Mapping[str, str]) -> None:
        file = self.path / name
        _refuse_if_input(file, self.inputs)
        blocking = [each for each in file.parents if os.path.lexists(each) and not each.is_dir()]
        if blocking or (os.path.lexists(file) and name not in ours):
            raise UserError(
                f"{[*blocking, file][0]} was not written by fairseq-cls, and would be replaced. "
                "Move it, or choose another --out."
            )


def check_output_file(output: Path, flag: str, inputs: Iterable[Path]) -> None:
    """Refuse, before the work is done, an output that would fail or replace an input."""
    if output.is_dir():
        raise UserError(f"{flag} {output} is a folder. Give the name of a file.")
    if _is_input(output, inputs):
        raise UserError(f"{flag} {output} is an input file. Give another name.")
    if output.is_file() and not output.stat().st_mode & 0o222:
        raise UserError(f"{flag} {output} is read-only. Give another name.")
    output.parent.mkdir(parents=True, exist_ok=True)


def is_vacant(folder: Path) -> bool:
    return not folder.exists() or (folder.is_dir() and all(map(is_draft, folder.iterdir())))


@contextmanager
def new_folder(folder: Path) -> Iterator[Path]:
    """Yield an empty draft, which becomes the vacant `folder` only if the block succeeds."""
    folder = folder.resolve()
    # An empty folder may be the shell's, a mount point or private, so it stays.
    with _drafting(folder / "new" if folder.exists() else folder) as draft:
        yield draft
        if not is_vacant(folder):
            raise UserError(f"{folder} has been filled meanwhile. Choose another --out.")
        if draft.parent != folder:
            draft.rename(folder)
            return
        for entry in draft.iterdir():
            entry.rename(folder / entry.name)


@contextmanager
def _drafting(folder: Path) -> Iterator[Path]:
    shutil.rmtree(draft := draft_of(folder), ignore_errors=True)  # of a killed process
    draft.mkdir(parents=True)
    try:
        yield draft
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _checksum_if_plain(file: Path) -> str | None:
    return checksum(file) if file.is_file() and not file.is_symlink() else None


def _refuse_if_input(file: Path, inputs: Iterable[Path]) -> None:
    if _is_input(file, inputs):
        raise UserError(
            f"{file} is an input, and would be replaced. Give a copy of it from elsewhere, or "
            "choose another --out."
        )


def _is_input(file: Path, inputs: Iterable[Path]) -> bool:
    if not file.is_file():
        return False
    places = {file, *file.resolve().parents, *file.parent.resolve().joinpath(file.name).parents}
    return any(each.exists() and place.samefile(each) for each in inputs for place in places)
