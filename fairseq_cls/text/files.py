"""A file's bytes as a stream of text."""

import codecs
import io
import logging
import re
import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import IO, Any, TextIO

from charset_normalizer import from_bytes

from fairseq_cls.errors import UserError
from fairseq_cls.text.binary import BLOCK, check_gzip, explaining_faults, open_stream
from fairseq_cls.text.limits import LONGEST_ROW, too_long

logger = logging.getLogger(__name__)

_ENCODINGS = ["utf_8", "utf_16", "utf_32", "gb18030", "cp932", "cp1252"]
# A decoder's own error does not know its line. No text holds a NUL, so one marks the place.
_MARK_FAULTS = "fairseq_cls.nul"
codecs.register_error(_MARK_FAULTS, lambda error: ("\0", getattr(error, "end", 0)))


class TextFile:
    """Gzipped or not. No path means standard input, which like any pipe can be read once."""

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
        self.encoding = codecs.lookup(encoding or self._guess()).name
        self.head = self._decode(self.first_bytes).removeprefix("\ufeff")
        if not encoding and not self.encoding.startswith("utf"):
            example = re.search(r"[A-Za-z]{0,15}[^\0-\x7f].{0,20}", self.head)
            logger.warning(
                "%s is read as %s%s. If that is wrong, %s.",
                *(self.name, self.encoding, f", as in {example[0]!r}" if example else ""),
                self._fix,
            )

    def lines(self, newline: str = "\n") -> Iterator[str]:
        """With their ends. `newline` is that of `open`."""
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

    def _guess(self) -> str:
        sample = self.first_bytes
        if not self.head_is_all:  # in all these encodings, a character ends at such a place
            ends = (end for end in range(BLOCK, 0, -4) if sample[end - 1] < ord("0"))
            sample = sample[: next(ends, 0)]
        matches = from_bytes(
            sample, cp_isolation=_ENCODINGS, threshold=float("inf"), preemptive_behaviour=False
        )
        # Valid UTF-8 is UTF-8, however odd its text.
        if not (best := matches.best()) or any("utf_8" in m.could_be_from_charset for m in matches):
            return "utf-8"
        return best.encoding

    def _decode(self, data: bytes) -> str:
        try:
            return codecs.getincrementaldecoder(self.encoding)(_MARK_FAULTS).decode(data)
        except UnicodeError:  # UTF-16 with no byte-order mark
            raise self._undecodable(1) from None

    @contextmanager
    def _text(self, newline: str) -> Iterator[TextIO]:
        with explaining_faults(self.name):
            if self._pipe:
                binary: IO[bytes] = io.BufferedReader(_Rejoined(self.first_bytes, self._pipe))
            else:
                binary = open_stream(Path(self.name))
            with io.TextIOWrapper(binary, self.encoding, _MARK_FAULTS, newline) as stream:
                yield stream

    def _undecodable(self, line: int) -> UserError:
        return UserError(
            f"{self.name}, line {line}: this is not {self.encoding.upper()} text, or it holds a "
            f"NUL byte. If it is text, {self._fix}."
        )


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
