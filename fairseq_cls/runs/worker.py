"""One process of a fairseq command. It ends when the run that started it does."""

import importlib
import multiprocessing
import os
import sys
import threading
from collections.abc import Callable
from pathlib import Path

from fairseq_cls import stopping
from fairseq_cls.errors import UserError, disk_full, is_disk_full, is_out_of_memory


def rank_flags(rank: object, device: object, host: str, port: object) -> list[str]:
    place = ["--distributed-rank", str(rank), "--device-id", str(device), "--distributed-no-spawn"]
    address = f"[{host}]" if ":" in host else host
    return [*place, "--distributed-init-method", f"tcp://{address}:{port}"]


def forked(argv: list[str], folder: Path, log: Path, shares: int) -> None:
    import torch

    parent = multiprocessing.parent_process()
    assert parent
    descriptor = os.open(log, os.O_WRONLY | os.O_APPEND)
    os.dup2(descriptor, 1)
    os.dup2(descriptor, 2)
    os.chdir(folder)
    if shares > 1:  # threads that compete for cores are many times slower
        torch.set_num_threads(max(torch.get_num_threads() // shares, 1))
    multiprocessing.set_start_method("fork", force=True)  # for data loaders, as in the real command
    _run(argv, parent.join)


def under_srun(port: str, *argv: str) -> None:
    """srun passes the run's end of a pipe on as standard input."""
    stopping.note_from_now_on()  # on preemption, SLURM can signal these and not the run
    place = (os.environ[f"SLURM_{name}"] for name in ("PROCID", "LOCALID", "LAUNCH_NODE_IPADDR"))
    rank, device, host = place
    _run([*argv, *rank_flags(rank, device, host, port)], lambda: os.read(0, 1))


def _run(argv: list[str], wait_for_the_runs_end: Callable[[], object]) -> None:
    def watch() -> None:
        wait_for_the_runs_end()
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
    sys.argv = argv
    importlib.import_module("fairseq_cls.tasks")
    program = importlib.import_module(f"fairseq_cli.{argv[0].removeprefix('fairseq-')}")
    try:
        program.cli_main()
    except Exception as error:
        if isinstance(error, UserError):
            sys.exit(f"error: {error}")
        if is_disk_full(error):
            sys.exit(f"error: {disk_full(Path.cwd())}")
        if is_out_of_memory(error):
            fix = "Choose a smaller --preset or --backbone."
            sys.exit(f"error: Out of memory before any batch. {fix}")
        raise


if __name__ == "__main__":
    under_srun(*sys.argv[1:])
