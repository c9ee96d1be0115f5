"""Running fairseq's commands, in one process or several, without paying for its import each time.

Each is forked from a server that has imported fairseq and done nothing else, so no thread or GPU
is in use at the fork. Only the processes of a SLURM job with a task for each go through srun.
"""

import multiprocessing
import os
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from fairseq_cls import stopping
from fairseq_cls.errors import UserError, disk_full
from fairseq_cls.recipes import worker

USER_DIR = Path(__file__).parent.parent
_KILLED = (
    "it was killed, most likely for want of memory. Ask for more (--sbatch=--mem=64G), or lower "
    "the batch with --set STEP.batch-size=N or --set STEP.max-tokens=N."
)


class _Child(NamedTuple):
    pid: int
    status: Callable[[], int | None]


def command_line(command: str, arguments: Sequence[object]) -> list[str]:
    return [f"fairseq-{command}", *map(str, arguments)]


def run_fairseq(
    command: str,
    arguments: Sequence[object],
    *,
    folder: Path,
    log: Path,
    processes: int = 1,
    on_line: Callable[[str], None] = lambda line: None,
) -> None:
    """Run fairseq-`command` in `folder`. Its output is added to `log` and passed to `on_line`.

    On a signal to stop, this waits for the command to save.
    """
    argv = command_line(command, arguments)
    with log.open("a", encoding="utf-8") as stream:
        stream.write(f"$ {shlex.join(argv)}\n")
    start = _srun if processes > 1 and os.environ.get("SLURM_NTASKS") == str(processes) else _fork
    advice, last, unfinished, updating = "", "", "", False
    with log.open(encoding="utf-8", errors="replace") as output, stopping.deferred():
        output.seek(0, os.SEEK_END)
        with start(argv, folder, log.resolve(), processes) as children:
            while True:
                statuses = [child.status() for child in children]
                *lines, unfinished = (unfinished + output.read()).split("\n")
                for line in filter(str.strip, lines):
                    last = last if line.startswith(("srun:", "slurmstepd")) else line
                    advice = advice or (line.removeprefix("error: ") * line.startswith("error: "))
                    updating |= "Start iterating over samples" in line
                    on_line(line)
                if None not in statuses or any(statuses) or (stopping.received and not updating):
                    break
                for child in children if stopping.received else []:
                    with suppress(ProcessLookupError):
                        os.kill(child.pid, signal.SIGUSR1)
                time.sleep(1 if stopping.received else 0.05)
    if status := next(filter(None, statuses), 0):
        if stopping.SAVED in last:  # the signal went to the command alone
            raise stopping.Stopped
        raise UserError(
            f"{argv[0]} failed: {advice or _cause(status, last, folder)}\nIts log is {log}"
        )


def _cause(status: int, last_line: str, folder: Path) -> str:
    if shutil.disk_usage(folder).free < 2**16:  # then the log could not say so
        return str(disk_full(folder))
    if status in (-signal.SIGKILL, 128 + signal.SIGKILL):
        return _KILLED
    return f"it was killed by signal {-status}" if status < 0 else last_line or "see srun's message"


@contextmanager
def _fork(argv: list[str], folder: Path, log: Path, processes: int) -> Iterator[list[_Child]]:
    server = multiprocessing.get_context("forkserver")
    server.set_forkserver_preload(["fairseq_cls.recipes.server"])
    port, started = _free_port() if processes > 1 else 0, []
    try:
        for rank in range(processes):
            own = worker.rank_flags(rank, rank, "127.0.0.1", port) if port else []
            child = server.Process(
                target=worker.forked, args=([*argv, *own], folder, log, processes)
            )
            child.start()
            started.append(child)
        yield [_Child(each.pid or 0, partial(getattr, each, "exitcode")) for each in started]
    finally:
        for child in started:
            child.kill()
            child.join()


@contextmanager
def _srun(argv: list[str], folder: Path, log: Path, processes: int) -> Iterator[list[_Child]]:
    launcher = ["srun", f"--ntasks={processes}", "--kill-on-bad-exit=1", "--export=ALL"]
    command = [*launcher, sys.executable, "-u", "-m", worker.__name__, str(_free_port()), *argv]
    with log.open("ab") as out:
        child = subprocess.Popen(command, cwd=folder, stdin=subprocess.PIPE, stdout=out, stderr=out)
    with child:
        try:
            yield [_Child(child.pid, child.poll)]
        finally:
            child.terminate()  # srun then kills its tasks


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])
