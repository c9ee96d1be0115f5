"""Steps of a run: planned first, then each built once in a folder named after what made it."""

import fcntl
import hashlib
import json
import logging
import shlex
import shutil
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

from fairseq_cls.corpus.splits import Splits
from fairseq_cls.errors import UserError
from fairseq_cls.storage import FolderFormat

logger = logging.getLogger(__name__)

STEP = FolderFormat("fairseq-cls step", version=1, file="step.json")
_LOCK = ".lock"
_Value = TypeVar("_Value")


@dataclass(frozen=True)
class Awaited(Generic[_Value]):
    """Something that earlier steps will make."""

    identity: Any
    """What it depends on, for the settings of the steps that use it."""
    load: Callable[[], _Value]


@dataclass(frozen=True)
class _Step:
    title: str
    settings: Mapping[str, Any]
    build: Callable[[Path], None]
    resumes: bool
    early: bool
    commands: Sequence[Sequence[str]]


class Plan:
    def __init__(self, run: Path) -> None:
        self._root = run / "steps"
        self._steps: dict[Path, _Step] = {}

    def add(
        self,
        name: str,
        title: str,
        settings: Mapping[str, Any],
        build: Callable[[Path], None],
        *,
        resumes: bool = False,
        early: bool = False,
        commands: Sequence[Sequence[str]] = (),
    ) -> Path:
        """Plan a step, and return the folder that will hold its result.

        Args:
            settings: all that the result depends on, the names of input folders included. Other
                settings give another folder, so no result is wrongly reused or overwritten.
            build: fills the folder that it is given.
            resumes: whether `build` can carry on in the folder of an interrupted attempt.
            early: run before the others, so that bad data is refused before any training.
            commands: those of fairseq that `build` runs, for a dry run to show.
        """
        key = fingerprint([json.dumps(settings, sort_keys=True)])
        folder = self._root / f"{name}-{key[:10]}"
        self._steps.setdefault(folder, _Step(title, settings, build, resumes, early, commands))
        return folder

    def carry_out(self) -> None:
        for heading, folder, step in self._in_order():
            logger.info("%s", heading)
            if folder.exists():
                continue
            draft = folder.with_name(f"{folder.name}.partial")
            if not step.resumes:
                shutil.rmtree(draft, ignore_errors=True)
            draft.mkdir(parents=True, exist_ok=True)
            start = time.monotonic()
            step.build(draft)
            seconds = round(time.monotonic() - start, 1)
            STEP.write(draft, {"settings": step.settings, "seconds": seconds})
            draft.rename(folder)

    def describe(self) -> str:
        """Each step as a comment, and its fairseq commands as a shell would take them."""
        lines = []
        for heading, folder, step in self._in_order():
            lines.append(f"# {heading}")
            if step.commands:
                lines += [f"# in {folder}", *map(shlex.join, step.commands)]
        return "\n".join(lines)

    def _in_order(self) -> Iterator[tuple[str, Path, _Step]]:
        steps = sorted(self._steps.items(), key=lambda item: not item[1].early)
        for number, (folder, step) in enumerate(steps, 1):
            state = ": done before" * folder.exists()
            yield f"[{number}/{len(steps)}] {step.title}{state}", folder, step

    def discard(self) -> None:
        """Remove every step, and their run folder unless it holds something else."""
        shutil.rmtree(self._root)
        (self._root.parent / _LOCK).unlink(missing_ok=True)
        with suppress(OSError):
            self._root.parent.rmdir()


def copy_result(step: Path, folder: Path) -> None:
    shutil.copytree(step, folder, dirs_exist_ok=True, ignore=lambda *_: [STEP.file])


@contextmanager
def exclusive(run: Path) -> Iterator[None]:
    run.mkdir(parents=True, exist_ok=True)
    with (run / _LOCK).open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UserError(f"Another run is using {run}. Wait for it, or change --out.") from None
        except OSError as error:  # some cluster file systems are mounted without locks
            logger.warning("%s cannot be locked (%s): start one run in it at a time.", run, error)
        yield


def fingerprint(texts: Iterable[str]) -> str:
    digest = hashlib.sha256()
    for text in texts:
        digest.update(text.encode() + b"\0")
    return digest.hexdigest()


def fingerprint_rows(splits: Splits, *columns: str) -> dict[str, str]:
    return {
        split: fingerprint(row.cells[column] for row in rows for column in columns)
        for split, rows in splits.items()
    }


def fingerprint_files(path: Path) -> str:
    """Of one file, or of the files in a folder."""
    digests = []
    for file in sorted(filter(Path.is_file, path.iterdir())) if path.is_dir() else [path]:
        with file.open("rb") as stream:
            digests.append(hashlib.file_digest(stream, "sha256").hexdigest())
    return fingerprint(digests)
