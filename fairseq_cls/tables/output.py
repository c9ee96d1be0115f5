"""Where a table or lines are written."""

import gzip
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import IO, Any

from fairseq_cls.storage import new_file
from fairseq_cls.text.binary import is_gzipped


@contextmanager
def writing(path: Path | None) -> Iterator[IO[bytes]]:
    """Standard output, or a file that appears whole or not at all, gzipped if its name says so."""
    if not path:
        yield sys.stdout.buffer
        return
    with new_file(path) as stream:
        packed: Any = is_gzipped(path) and gzip.GzipFile("", "wb", fileobj=stream)
        with packed or nullcontext(stream) as out:
            yield out
