"""Stopping in good order on SIGUSR1 or SIGTERM, which is how a scheduler warns a job."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

STOPPED = 75
"""The exit status of a program that can be started again to carry on (EX_TEMPFAIL)."""
SAVED = "Saved and stopped"
"""What training then says."""
SIGNALS = (signal.SIGUSR1, signal.SIGTERM)

received: list[int] = []
_deferrals: list[None] = []


class Stopped(BaseException):
    """Like KeyboardInterrupt, it passes through `except Exception`."""


@contextmanager
def listening() -> Iterator[None]:
    """Within this, the first signal raises `Stopped`, and later ones are only noted."""
    received.clear()
    can_listen = threading.current_thread() is threading.main_thread()
    before = {number: signal.signal(number, _note) for number in SIGNALS if can_listen}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


@contextmanager
def deferred() -> Iterator[None]:
    """Within this, signals are only noted. The block should look at `received`, and end."""
    _deferrals.append(None)
    try:
        yield
    finally:
        _deferrals.pop()
    if received:
        raise Stopped


def note_from_now_on() -> None:
    """For a program that looks at `received` until it exits."""
    for number in SIGNALS:
        signal.signal(number, lambda number, _: received.append(number))


def _note(number: int, _frame: object) -> None:
    received.append(number)
    if len(received) == 1 and not _deferrals:
        raise Stopped
