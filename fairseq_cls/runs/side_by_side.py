"""Several fairseq commands at once, each with its share of the threads."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait

from fairseq_cls import stopping

_MOST = 4  # each takes memory of its own
_NO_SIGNAL = 0
_own = threading.local()


def sharers() -> int:
    """How many commands share the threads with that of the caller, itself included."""
    return int(getattr(_own, "sharers", 1))


def run_side_by_side(jobs: Sequence[Callable[[], None]], threads: int) -> None:
    """Each job waits for a command. If one fails, or on Ctrl-C, the others save and stop."""
    if (count := min(len(jobs), threads, _MOST)) == 1:
        for job in jobs:
            job()
        return

    def run(job: Callable[[], None]) -> None:
        _own.sharers = count
        if not stopping.received:
            job()

    with stopping.deferred():
        pool = ThreadPoolExecutor(count)
        try:
            done, _ = wait([pool.submit(run, job) for job in jobs], return_when=FIRST_EXCEPTION)
        finally:
            stopping.received.append(_NO_SIGNAL)
            pool.shutdown()
            stopping.received.remove(_NO_SIGNAL)
        for each in done:
            each.result()
