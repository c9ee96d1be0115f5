"""Stock fairseq-train, which does one update for each line of input, and reports its cost.

usage: python benchmarks/timed_training.py ARGUMENTS...
A line that starts with "cost" gives the update's seconds, the peak memory so far, and
the memory after the imports.
"""

import sys
from pathlib import Path
from typing import Any

import fairseq_cli.train
import torch
from fairseq.trainer import Trainer
from timing import clock


def peak_bytes() -> int:
    if torch.cuda.is_available():
        return torch.cuda.max_memory_allocated()
    # getrusage would start from the peak of the parent process.
    return 1024 * int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0])


def next_turn() -> float:
    if not sys.stdin.readline():
        sys.exit()
    return clock()


def main() -> None:
    step, idle, start = Trainer.train_step, peak_bytes(), next_turn()

    def timed_step(*args: Any, **kwargs: Any) -> Any:
        nonlocal start
        logs = step(*args, **kwargs)
        print("cost", clock() - start, peak_bytes(), idle, flush=True)
        start = next_turn()
        return logs

    Trainer.train_step = timed_step
    fairseq_cli.train.cli_main()


if __name__ == "__main__":
    main()
