"""Running fairseq's commands without paying for its import each time.

Each is forked from a server that has imported fairseq and done nothing else, so no thread or GPU
is in use at the fork.
"""

import importlib
import multiprocessing
import os
import shlex
import sys
import threading
from collections.abc import Callable, Sequence
from pathlib import Path

from fairseq_cls.errors import UserError

USER_DIR = Path(__file__).parent.parent
_PLUGIN = "fairseq_cls.tasks"
# The first imports fairseq quietly. Optimizers import the last on first use, which takes seconds.
_PRELOADED = ["fairseq_cls.data", _PLUGIN, "fairseq_cli.train", "torch._dynamo"]


def command_line(command: str, arguments: Sequence[object]) -> list[str]:
    return [f"fairseq-{command}", *map(str, arguments)]


def run_fairseq(
    command: str,
    arguments: Sequence[object],
    *,
    folder: Path,
    log: Path,
    on_line: Callable[[str], None] = lambda line: None,
) -> None:
    """Run fairseq-`command` in `folder`. Its output is added to `log` and passed to `on_line`."""
    argv = command_line(command, arguments)
    with log.open("a", encoding="utf-8") as stream:
        stream.write(f"$ {shlex.join(argv)}\n")
    server = multiprocessing.get_context("forkserver")
    server.set_forkserver_preload(_PRELOADED)
    child = server.Process(target=_run, args=(command, argv, folder, log.resolve()))
    last = unfinished = ""
    with log.open(encoding="utf-8", errors="replace") as output:
        output.seek(0, os.SEEK_END)
        child.start()
        try:
            running = True
            while running:
                child.join(timeout=0.2)
                running = child.is_alive()
                *lines, unfinished = (unfinished + output.read()).split("\n")
                for line in filter(str.strip, lines):
                    last = line
                    on_line(line)
        finally:
            child.kill()
            child.join()
    if child.exitcode:
        cause = f"it was killed by signal {-child.exitcode}" if child.exitcode < 0 else last
        raise UserError(f"{argv[0]} failed: {cause}\nIts log is {log}")


def _run(command: str, argv: list[str], folder: Path, log: Path) -> None:
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    descriptor = os.open(log, os.O_WRONLY | os.O_APPEND)
    os.dup2(descriptor, 1)
    os.dup2(descriptor, 2)
    os.chdir(folder)
    sys.argv = argv
    multiprocessing.set_start_method("fork", force=True)  # for data loaders, as in the real command
    program = importlib.import_module(f"fairseq_cli.{command}")
    importlib.import_module(_PLUGIN)
    try:
        program.cli_main()
    except UserError as error:
        sys.exit(str(error))


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
