"""What settles how an ambiguous file is read."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from fairseq_cls.text.garbling import Sign, is_garbled, is_mojibake


@dataclass(frozen=True)
class Options:
    """None leaves the choice to the file."""

    encoding: str | None = None
    delimiter: str | None = None
    quotes: str | None = None
    """"enclose" or "text"."""
    header_row: int | None = None
    sheet: str | None = None
    short_rows: str | None = None
    """"pad" or "refuse"."""
    check_text: bool = True
    is_generated: bool = False
    """A weak model writes broken characters, which is no fault of the file."""

    @property
    def sign_of_garbling(self) -> Sign | None:
        return (is_mojibake if self.is_generated else is_garbled) if self.check_text else None


@dataclass(frozen=True)
class Reading:
    """The options of all of a command's files."""

    given: Mapping[Path | None, Mapping[str, Any]] = field(default_factory=dict)
    """By resolved path, and under None for every file."""

    def of(self, path: Path | None) -> Options:
        own = self.given.get(path.resolve(), {}) if path else {}
        return Options(**{**self.given.get(None, {}), **own})

    def of_generated_text(self) -> "Reading":
        return Reading({**self.given, None: {**self.given.get(None, {}), "is_generated": True}})


AS_FOUND = Reading()
