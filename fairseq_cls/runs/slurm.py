"""Submitting a run to SLURM, and putting a job that was stopped back in the queue."""

import logging
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from fairseq_cls.errors import UserError
from fairseq_cls.files.lines import join_lines
from fairseq_cls.files.outputs import OutputFolder
from fairseq_cls.files.storage import write_text
from fairseq_cls.runs.steps import fingerprint

logger = logging.getLogger(__name__)

_LONGEST_WARNING = 300  # seconds


@dataclass(frozen=True)
class Submission:
    arguments: Sequence[str]
    """Of fairseq-cls, as the user gave them."""
    run: Path
    partition: str | None
    account: str | None
    time: str | None
    nodes: int
    gpus: int
    """On each node."""
    processes: int
    passed_on: Sequence[str]
    preamble: Sequence[str]

    def script(self) -> str:
        """Its one argument is that of --only; in a job array, that is the task's number."""
        arguments = (word for word in self.arguments if word != "--dry-run")
        command = shlex.join([sys.executable, "-m", "fairseq_cls", *arguments])
        lines = [
            "#!/bin/bash",
            "set -e",
            "trap '' USR1  # until the run listens for it",
            f"cd {shlex.quote(str(Path.cwd()))}",
            "part=${1:-$SLURM_ARRAY_TASK_ID}",
            *self.preamble,
            "export HF_HUB_OFFLINE=1",
            f'exec {command} --only "$part"',
        ]
        return join_lines(lines)

    def command(self, part: str | None, *more: str) -> list[str]:
        """With no `part`, `more` makes it a job array."""
        logs = str(self._script_path.parent).replace("%", "%%")
        options = {
            "job-name": f"fairseq-cls {self.run.resolve().name}",
            "output": f"{logs}/%j.log" if part else f"{logs}/%A_%a.log",
            "open-mode": "append",
            "partition": self.partition,
            "account": self.account,
            "time": self.time,
            "nodes": self.nodes,
            "ntasks": self.processes,
            "ntasks-per-node": self.processes // self.nodes,
            "gres": self.gpus and f"gpu:{self.gpus}",
            "signal": f"B:USR1@{self._warning}",
        }
        ours = [f"--{name}={value}" for name, value in options.items() if value]
        theirs = [flag for flag in self.passed_on if not (part and flag.startswith("--array"))]
        script = [str(self._script_path), *([part] if part else [])]
        return ["sbatch", "--parsable", "--requeue", *ours, *more, *theirs, *script]

    def submit(self, combinations: int, *, shared_first: bool, dry: bool) -> str:
        """A sweep is a job array. Returns what to tell the user."""
        if not dry:
            if not shutil.which("sbatch"):
                raise UserError("sbatch was not found. Submit from the cluster's login node.")
            with OutputFolder(self._script_path.parent, "jobs").writing(lambda _: True) as draft:
                write_text(draft / self._script_path.name, self.script())
        said = [f"# {self._script_path}:", self.script()] if dry else []

        def send(title: str, part: str | None, *more: str) -> str:
            command = self.command(part, *more)
            job = "JOB" if dry else _call(command).strip().partition(";")[0]
            said.append(shlex.join(command) if dry else f"Submitted job {job}: {title}.")
            return job

        if combinations == 1:
            send("the whole run", "all")
        else:
            more = [f"--array=1-{combinations}"]
            if shared_first:  # or every task would hold its GPUs while it waits for them
                first = send("the steps that the sweep shares", "shared")
                more += [f"--dependency=afterok:{first}", "--kill-on-invalid-dep=yes"]
            send(f"{combinations} combinations", None, *more)
        return "\n".join([*said, f"{'# ' * dry}Logs go to {self._script_path.parent}"])

    @property
    def _script_path(self) -> Path:
        return self.run.resolve() / "slurm" / f"job-{fingerprint([self.script()])[:10]}.sbatch"

    @property
    def _warning(self) -> int:
        """Seconds. A short job that was warned as it starts would be requeued for ever."""
        limit = seconds_of(self.time) if self.time else None
        return min(_LONGEST_WARNING, limit // 4) if limit else _LONGEST_WARNING


def seconds_of(time: str) -> int | None:
    """Of a time limit in any of sbatch's forms; 0 for no limit, and None for another text."""
    if time.lower() in ("unlimited", "infinite"):
        return 0
    if not (match := re.fullmatch(r"(?:(\d+)-)?(\d+(?::\d+){0,2})", time)):
        return None
    fields = list(map(int, match[2].split(":")))
    units = (3600, 60, 1) if match[1] or len(fields) == 3 else (60, 1)
    return 86_400 * int(match[1] or 0) + sum(a * b for a, b in zip(fields, units, strict=False))


def requeue_if_meant(signals: Sequence[int]) -> None:
    """SIGTERM also comes from scancel, and from a requeue that SLURM is doing by itself."""
    if not (job := os.environ.get("SLURM_JOB_ID")):
        return
    if array := os.environ.get("SLURM_ARRAY_JOB_ID"):  # one task's own id means the whole array
        job = f"{array}_{os.environ['SLURM_ARRAY_TASK_ID']}"
    state = dict(re.findall(r"(\w+)=(\S*)", _call(["scontrol", "show", "job", job])))
    warned = signal.SIGUSR1 in signals and state["JobState"] == "RUNNING"
    preempted = state.get("PreemptTime", "None") != "None"
    if (warned or preempted) and state["Restarts"] == os.environ.get("SLURM_RESTART_COUNT", "0"):
        logger.info("Requeueing job %s.", job)
        _call(["scontrol", "requeue", job])


def _call(command: Sequence[str]) -> str:
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        said = " ".join(done.stderr.replace("error: ", "").split())
        raise UserError(f"{command[0]} failed: {said or done.stdout.strip()}")
    return done.stdout
