"""Running fairseq's commands, in one process or several, without paying for its import each time.

Each is forked from a server that has imported fairseq and done nothing else, so no thread or GPU
is in use at the fork. Only the processes of a SLURM job with a task for each go through srun.
"""

import multiprocessing.forkserver
import os
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple, TextIO

from fairseq_cls import stopping
from fairseq_cls.errors import UserError, disk_full
from fairseq_cls.runs import worker
from fairseq_cls.runs.side_by_side import sharers

USER_DIR = Path(__file__).parent.parent
_KILLED = (
    "it was killed, most likely for want of memory. Ask for more (--sbatch=--mem=64G), or lower "
    "the batch with --set STEP.batch-size=N or --set STEP.max-tokens=N."
)
_polling = threading.Lock()  # starting a process polls the others, and a status is read only once


class _Child(NamedTuple):
    pid: int
    status: Callable[[], int | None]


class _Output:
    """What a command has added to its log so far."""

    def __init__(self, log: TextIO, on_line: Callable[[str], None]) -> None:
        log.seek(0, os.SEEK_END)
        self._log, self._on_line, self._unfinished = log, on_line, ""
        self.error = self.last_line = ""
        self.updating = self.stopped = False

    def read_on(self) -> None:
        *lines, self._unfinished = (self._unfinished + self._log.read()).split("\n")
        for line in filter(str.strip, lines):
            if line.startswith("error: ") and not self.error:  # other processes fail after it
                self.error = line.removeprefix("error: ")
            if not (self.last_line and line.startswith(("srun:", "slurmstepd"))):
                self.last_line = line
            self.updating |= "Start iterating over samples" in line
            self.stopped |= f"| {stopping.SAVED}" in line
            self._on_line(line)


def command_line(command: str, arguments: Sequence[object]) -> list[str]:
    return [f"fairseq-{command}", *map(str, arguments)]


def start_server() -> None:
    """It imports while the caller goes on."""
    multiprocessing.set_forkserver_preload(["fairseq_cls.runs.server"])
    multiprocessing.forkserver.ensure_running()


def run_fairseq(
    command: str,
    arguments: Sequence[object],
    *,
    folder: Path,
    log: Path,
    processes: int = 1,
    device: Sequence[str] = (),
    on_line: Callable[[str], None] = lambda line: None,
) -> None:
    """Run fairseq-`command` in `folder`. Its output is added to `log` and passed to `on_line`.

    The flags `device` hold for this machine alone, and so are left out of the logged command.
    On a signal to stop, this waits for the command to save.
    """
    argv = command_line(command, arguments)
    with log.open("a", encoding="utf-8") as stream:
        stream.write(f"$ {shlex.join(argv)}\n")
    start = _srun if processes > 1 and _tasks_of_job() == processes else _fork
    with log.open(encoding="utf-8", errors="replace") as output, stopping.deferred():
        said = _Output(output, on_line)
        with start([*argv, *device], folder, log.resolve(), processes) as children:
            status = _wait(children, said)
    if said.stopped:  # the signal went to the command alone
        raise stopping.Stopped
    if status:
        raise UserError(f"{argv[0]} failed: {_cause(status, said, folder)}\nIts log is {log}")


def _tasks_of_job() -> int:
    """0 outside SLURM. Some of its releases count them only for a job that asked with --ntasks."""
    names = "SLURM_NTASKS", "SLURM_JOB_NUM_NODES", "SLURM_NTASKS_PER_NODE"
    total, nodes, on_each = (int(os.environ.get(name, 0)) for name in names)
    return total or nodes * on_each


def _wait(children: Sequence[_Child], said: _Output) -> int:
    """Until all have ended or one has failed, whose status is returned."""
    while True:
        statuses = [child.status() for child in children]
        said.read_on()
        if None not in statuses or any(statuses) or (stopping.received and not said.updating):
            return next(filter(None, statuses), 0)
        for child in children if stopping.received else []:
            with suppress(ProcessLookupError):
                os.kill(child.pid, signal.SIGUSR1)
        time.sleep(1 if stopping.received else 0.05)


def _cause(status: int, said: _Output, folder: Path) -> str:
    if said.error:
        return said.error
    if shutil.disk_usage(folder).free < 2**16:  # then the log could not say so
        return str(disk_full(folder))
    if status in (-signal.SIGKILL, 128 + signal.SIGKILL):
        return _KILLED
    return f"it was killed by signal {-status}" if status < 0 else said.last_line


@contextmanager
def _fork(argv: list[str], folder: Path, log: Path, processes: int) -> Iterator[list[_Child]]:
    def status(child: multiprocessing.process.BaseProcess) -> int | None:
        with _polling:
            return child.exitcode

    server, shares = multiprocessing.get_context("forkserver"), processes * sharers()
    port, started = _free_port() if processes > 1 else 0, []
    try:
        for rank in range(processes):
            own = worker.rank_flags(rank, rank, "127.0.0.1", port) if port else []
            child = server.Process(target=worker.forked, args=([*argv, *own], folder, log, shares))
            with _polling:
                start_server()
                child.start()
            started.append(child)
        yield [_Child(each.pid or 0, partial(status, each)) for each in started]
    finally:
        with _polling:
            for child in started:
                child.kill()
                child.join()


@contextmanager
def _srun(argv: list[str], folder: Path, log: Path, processes: int) -> Iterator[list[_Child]]:
    launcher = ["srun", f"--ntasks={processes}", "--kill-on-bad-exit=1", "--export=ALL"]
    if cpus := os.environ.get("SLURM_CPUS_PER_TASK"):  # which srun does not inherit
        launcher.append(f"--cpus-per-task={cpus}")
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
