"""A file's bytes, gzipped or not."""

import gzip
import shutil
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, cast

from fairseq_cls.errors import UserError, is_disk_full
from fairseq_cls.files.limits import check_unpacked_size
from fairseq_cls.files.storage import using_temporary_files

BLOCK = 2**20


def is_gzipped(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def format_suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def check_gzip(path: Path) -> None:
    """Unpacking is far quicker than parsing, so a cut or swollen file is refused at once."""
    if is_gzipped(path) and path.is_file():
        with gzip.open(path) as stream:
            while stream.read(BLOCK):
                check_unpacked_size(path, stream.tell())


def open_stream(path: Path) -> IO[bytes]:
    return cast(IO[bytes], gzip.open(path)) if is_gzipped(path) else path.open("rb")


def open_seekable(path: Path) -> IO[bytes]:
    """The file or an unpacked copy, for the formats whose readers jump about in it."""
    with explaining_faults(path):
        if path.is_file() and not is_gzipped(path):
            return path.open("rb")
        check_gzip(path)
        with open_stream(path) as stream, using_temporary_files():
            shutil.copyfileobj(stream, copy := tempfile.TemporaryFile())  # noqa: SIM115
            copy.flush()
        return copy


@contextmanager
def explaining_faults(name: object) -> Iterator[None]:
    try:
        yield
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise UserError(f"{name} is not a whole gzip file ({error}). Copy it again.") from None
    except OSError as error:
        if is_disk_full(error):
            raise
        raise UserError(f"{name} cannot be read: {error.strerror}. Check the path.") from None
