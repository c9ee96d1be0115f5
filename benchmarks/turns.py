"""Trainings that take turns at one update each, so that a slow moment hits them alike."""

import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from subprocess import PIPE
from typing import NamedTuple

_TIMED_TRAINING = Path(__file__).with_name("timed_training.py")


class Cost(NamedTuple):
    seconds: float
    """Of an update, with the making of its batch."""
    peak: float
    idle: float


def timed_updates(flags: Sequence[object], log: Path) -> Iterator[Cost]:
    """Of fairseq-train in a process of its own, which waits until the next is asked for."""
    command = [sys.executable, *map(str, [_TIMED_TRAINING, *flags, "--no-save"])]
    with (
        log.open("w") as output,
        subprocess.Popen(command, stdin=PIPE, stdout=PIPE, stderr=output, text=True) as process,
    ):
        assert process.stdin and process.stdout
        print(file=process.stdin, flush=True)
        for line in process.stdout:
            if line.startswith("cost "):
                yield Cost(*map(float, line.split()[1:]))
                print(file=process.stdin, flush=True)
            else:
                output.write(line)
    if process.returncode:
        sys.exit(log.read_text())


def in_turns(runs: Mapping[str, Iterator[Cost]]) -> dict[str, list[Cost]]:
    """They must have equally many updates."""
    rounds = list(zip(*runs.values(), strict=True))
    return dict(zip(runs, map(list, zip(*rounds, strict=True)), strict=True))
