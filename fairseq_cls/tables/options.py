"""What settles how an ambiguous file is read."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Options:
    """None leaves the choice to the file."""

    encoding: str | None = None
    delimiter: str | None = None
    quotes: str | None = None
    """"enclose" or "text"."""
    header_row: int | None = None
    sheet: str | None = None


@dataclass(frozen=True)
class Reading:
    """The options of all of a command's files."""

    given: Mapping[Path | None, Mapping[str, Any]] = field(default_factory=dict)
    """By resolved path, and under None for every file."""

    def of(self, path: Path | None) -> Options:
        own = self.given.get(path.resolve(), {}) if path else {}
        return Options(**{**self.given.get(None, {}), **own})


AS_FOUND = Reading()
