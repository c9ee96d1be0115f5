"""The summaries of an unfinished batch, kept beside its output so that it can go on."""

import hashlib
import json
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path


class Journal:
    """It holds no document. A line counts only for the same text, model and settings."""

    def __init__(self, output: Path | None, settings: object) -> None:
        """With no `output`, or one that is no plain file, nothing is kept."""
        is_file = output and not output.is_symlink() and (output.is_file() or not output.exists())
        self._path = output.with_name(f".{output.name}.journal") if output and is_file else None
        self._settings, self._known = repr(settings), dict[str, str]()
        if self._path and self._path.is_file():
            for line in self._path.read_bytes().splitlines():
                with suppress(ValueError, TypeError):  # a kill can cut the last one
                    self._known.update([json.loads(line)])

    def __contains__(self, text: str) -> bool:
        return self._key(text) in self._known

    def recall(
        self, texts: Callable[[], Iterable[str]], work: Callable[[Iterable[str]], Iterator[str]]
    ) -> Iterator[str]:
        """The result for each of the `texts`, from `work` if it is not known."""
        results = work(text for text in texts() if self._key(text) not in self._known)
        for key in map(self._key, texts()):
            yield self._known[key] if key in self._known else self._note(key, next(results))
        next(results, None)

    def discard(self) -> None:
        if self._path:
            self._path.unlink(missing_ok=True)

    def _note(self, key: str, result: str) -> str:
        if self._path:
            with open(self._path, "a", opener=_private) as stream:
                stream.write(f"\n{json.dumps([key, result])}")
        return result

    def _key(self, text: str) -> str:
        return hashlib.sha256(json.dumps([self._settings, text]).encode()).hexdigest()


def stamps(folder: Path) -> list[tuple[str, int, int]]:
    """They change when one of its files does."""
    found = ((str(file), file.stat()) for file in sorted(folder.resolve().rglob("*")))
    return [(name, status.st_size, status.st_mtime_ns) for name, status in found]


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
