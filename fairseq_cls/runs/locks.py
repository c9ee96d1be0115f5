"""Locks between runs that share a folder. The system frees them however a process ends."""

import fcntl
import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from fairseq_cls import stopping
from fairseq_cls.errors import UserError

logger = logging.getLogger(__name__)

FOLDER_LOCK = ".lock"


@contextmanager
def using(folder: Path, *, alone: bool, needs_locks: bool = False) -> Iterator[None]:
    """`needs_locks` refuses a file system without them, since other jobs are expected."""
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / FOLDER_LOCK).open("a+") as lock:
        try:
            fcntl.flock(lock, (fcntl.LOCK_EX if alone else fcntl.LOCK_SH) | fcntl.LOCK_NB)
        except BlockingIOError:
            message = f"Another run is using {folder}. Wait for it, or change --out."
            raise UserError(message) from None
        except OSError as error:  # some cluster file systems are mounted without locks
            if needs_locks:
                raise UserError(
                    f"{folder} cannot be locked ({error}), so jobs cannot share it. "
                    "Put --out on a file system with flock."
                ) from None
            message = "%s cannot be locked (%s): start one run in it at a time."
            logger.warning(message, folder, error)
        yield


@contextmanager
def in_turn(path: Path) -> Iterator[None]:
    """Waits for whoever holds the lock `path`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as lock:
        if _is_taken(lock):
            logger.info("  waiting for another run, which is doing this")
            while _is_taken(lock):
                if stopping.received:  # a signal interrupts only the main thread
                    raise stopping.Stopped
                time.sleep(0.1)
        yield


def _is_taken(lock: IO[str]) -> bool:
    """If not, the caller now holds it."""
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:  # `using` has said so if there are no locks
        return isinstance(error, BlockingIOError)
    return False
