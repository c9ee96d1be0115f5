"""A file's bytes as a stream of text."""

import codecs
import io
import logging
import shlex
import shutil
import sys
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import IO, Any, TextIO

from fairseq_cls.errors import UserError
from fairseq_cls.files.binary import BLOCK, check_gzip, explaining_faults, open_stream
from fairseq_cls.files.limits import LONGEST_ROW, too_long
from fairseq_cls.files.storage import using_temporary_files
from fairseq_cls.text.garbling import GarblingCheck, Sign

logger = logging.getLogger(__name__)

_WIDE = {
    "utf-16": ["utf-16", "utf-16-le", "utf-16-be"],
    "utf-32": ["utf-32", "utf-32-le", "utf-32-be"],
}
"""Without a byte-order mark, these names leave the order open."""
# A decoder's own error does not know its line. No text holds a NUL, so one marks the place.
_MARK_FAULTS = "fairseq_cls.nul"
codecs.register_error(_MARK_FAULTS, lambda error: ("\0", getattr(error, "end", 0)))


class TextFile:
    """A file, gzipped or not. No path means standard input, which like any pipe is read once."""

    def __init__(self, path: Path | None, encoding: str | None, *, flag: bool = True) -> None:
        """`flag` says whether the command has --encoding."""
        self.name = str(path or "Standard input")
        self.is_pipe = not (path and path.is_file())
        choice = shlex.quote(f"{path}=NAME" if path else "NAME")
        self._fix = "save it as UTF-8" + flag * (
            f", or pass --encoding {choice}, with a NAME such as cp1252, gb18030 or cp932"
        )
        with explaining_faults(self.name):
            stream = open_stream(path) if path else sys.stdin.buffer
            with nullcontext() if self.is_pipe else stream:
                self.first_bytes = stream.read(BLOCK)
            if path:
                check_gzip(path)
        self._pipe = stream if self.is_pipe else None
        self.head_is_all = len(self.first_bytes) < BLOCK
        self._copy: IO[bytes] | None = None
        named = encoding and codecs.lookup(encoding).name
        self.encoding = named if named and named not in _WIDE else _detect(self.first_bytes, named)
        self._guessed = "utf-8" if named else self.encoding
        self.head = self._decode(self.first_bytes).removeprefix("\ufeff")
        if not (named or self.encoding.startswith("utf")):
            logger.info("%s is read as %s.", self.name, self.encoding)

    def garbling_check(self, sign: Sign) -> GarblingCheck:
        def damage() -> str:
            sound = self.first_bytes.decode("utf-8", _MARK_FAULTS).partition("\0")[0]
            line = sound.count("\n") + 1
            return (
                f"{self.name}, line {line}: this is not UTF-8, and other text of the file is. "
                f"Mend that line or, if the file is sound, {self._fix}."
            )

        return GarblingCheck(sign, self._guessed, damage)

    def keep(self) -> None:
        """Let a pipe be read more than once."""
        if self._pipe and not self._copy:
            with using_temporary_files():
                self._copy = tempfile.NamedTemporaryFile()  # noqa: SIM115
                weakref.finalize(self, self._copy.close)
                shutil.copyfileobj(_Rejoined(self.first_bytes, self._pipe), self._copy)
                self._copy.flush()

    def lines(self, newline: str = "\n") -> Iterator[str]:
        """The lines, with their ends. `newline` is that of `open`."""
        with self._text(newline) as stream:
            for number, line in enumerate(iter(partial(stream.readline, LONGEST_ROW + 2), ""), 1):
                if "\0" in line:
                    raise self._undecodable(number)
                if len(line) > LONGEST_ROW + 1:
                    raise too_long(f"{self.name}, line {number}")
                yield line.removeprefix("\ufeff")  # joined files have one at each joint

    def blocks(self) -> Iterator[str]:
        with self._text("") as stream:
            line = 1
            for number, block in enumerate(iter(partial(stream.read, BLOCK), "")):
                if "\0" in block:
                    raise self._undecodable(line + block.partition("\0")[0].count("\n"))
                line += block.count("\n")
                yield block if number else block.removeprefix("\ufeff")

    def _decode(self, data: bytes) -> str:
        try:
            return codecs.getincrementaldecoder(self.encoding)(_MARK_FAULTS).decode(data)
        except UnicodeError:  # UTF-16 with no byte-order mark
            raise self._undecodable(1) from None

    @contextmanager
    def _text(self, newline: str) -> Iterator[TextIO]:
        with explaining_faults(self.name):
            if self._copy:
                binary: IO[bytes] = open_stream(Path(self._copy.name))
            elif self._pipe:
                binary = io.BufferedReader(_Rejoined(self.first_bytes, self._pipe))
            else:
                binary = open_stream(Path(self.name))
            with io.TextIOWrapper(binary, self.encoding, _MARK_FAULTS, newline) as stream:
                yield stream

    def _undecodable(self, line: int) -> UserError:
        return UserError(
            f"{self.name}, line {line}: this is not {self.encoding.upper()} text, or it holds a "
            f"NUL byte. If it is text, {self._fix}."
        )


def _detect(data: bytes, wide: str | None) -> str:
    import chardet  # --help need not wait for it

    found = chardet.detect(
        data,
        max_bytes=BLOCK,
        include_encodings=_WIDE.get(wide or ""),
        exclude_encodings=["utf-7", "hz"],  # plain ASCII can look like these
        no_match_encoding=None,
    )["encoding"]
    # What follows an ASCII start is most likely UTF-8.
    return codecs.lookup(found if found and found != "ascii" else wide or "utf-8").name


class _Rejoined(io.RawIOBase):
    """A pipe, with the bytes that were already taken from it put back."""

    def __init__(self, taken: bytes, pipe: IO[bytes]) -> None:
        self._taken = io.BytesIO(taken)
        # After its end, a terminal would wait for more.
        self._rest = pipe if len(taken) == BLOCK else io.BytesIO()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._taken.read(len(buffer)) or self._rest.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)
