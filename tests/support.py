"""Running the product as a user does."""

import contextlib
import io
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from fairseq_cls import UserError
from fairseq_cls.cli import main
from fairseq_cls.runs.commands import USER_DIR, run_fairseq

ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared"
LANGS = ("--source-lang", "zh", "--target-lang", "en")
TASK = ("--task", "cross_lingual_summarization")
PLUGIN = ("--user-dir", USER_DIR)
CROSS_ENTROPY = ("--criterion", "label_smoothed_cross_entropy", "--label-smoothing", 0.1)
GPU = "cpu" if os.environ.get("FAIRSEQ_CLS_REHEARSAL") else "cuda"
"""The device of the GPU tests, which scripts/gpu.sh --rehearse runs without one."""
ON_THE_GPU = ("--gpus", 1) * (GPU == "cuda")


class Outcome(NamedTuple):
    code: int
    out: str
    err: str

    def ok(self):
        assert self.code == 0, self.err + self.out
        return self

    def refused(self, *mentions):
        """A failure with one message, which holds every one of `mentions`."""
        assert self.code != 0
        assert "Traceback" not in self.err + self.out
        assert self.err.count("error:") == 1, self.err
        message = self.err.partition("error:")[2]
        assert all(str(mention) in message for mention in mentions), message
        return self


def cli(*arguments, program=main, preset="tiny"):
    """fairseq-cls, in this process. `run` gets the `preset`, since its own downloads a model."""
    if preset and arguments[:1] == ("run",):
        first = next((n for n, word in enumerate(arguments) if str(word).startswith("--")), 1)
        arguments = (*arguments[:first], f"--preset={preset}", *arguments[first:])
    out, err = io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        try:
            code = program([str(argument) for argument in arguments])
        except SystemExit as stop:
            code = stop.code
    return Outcome(code, out.buffer.getvalue().decode(), err.getvalue())


def executable(name, *arguments, stdin=b"", **options):
    """An installed program or a script, in a process of its own."""
    command = [Path(sys.executable).parent / name, *map(str, arguments)]
    done = subprocess.run(command, input=stdin, capture_output=True, timeout=600, **options)
    return Outcome(done.returncode, done.stdout.decode(), done.stderr.decode())


def fairseq(command, *arguments):
    """A stock fairseq command, started warm. Its whole log is `out`."""
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "log")
        try:
            run_fairseq(command, arguments, folder=Path(folder), log=log)
        except UserError as error:
            return Outcome(1, log.read_text(), f"error: {error}")
        return Outcome(0, log.read_text(), "")


def train(data, save_dir, *flags, updates=2):
    common = ("--max-update", updates, "--num-workers", 0, "--log-format", "json")
    return fairseq("train", data, *PLUGIN, "--save-dir", save_dir, *common, *flags)


def distil(data, save_dir, teacher, *flags, **options):
    return train(
        data, save_dir, "--criterion", "sinkhorn_kd", "--teacher", teacher, *flags, **options
    )


def shape(width, layers=1):
    """Flags for a very small Transformer."""
    sizes = {"embed-dim": width, "ffn-embed-dim": 16, "layers": layers, "attention-heads": 2}
    parts = ("encoder", "decoder")
    return [word for part in parts for key in sizes for word in (f"--{part}-{key}", sizes[key])]


def set_all(flags):
    """fairseq's flags, as those of run for every step."""
    pairs = zip(flags[::2], flags[1::2], strict=True)
    return [word for flag, value in pairs for word in ("--set", f"all.{flag[2:]}={value}")]


TOY = (*set_all(shape(16)), "--max-update", 2, "--max-target-length", 8, "--no-report")
"""Flags of run for models that take no time, and learn nothing."""


def unhurried(folder):
    """Flags of run that log each update, and pause $PAUSE seconds, so that a test can step in."""
    lines = [
        "import os, time",
        "from fairseq_cls.tasks.summarization import SummarizationTask as Task",
        "step, pause = Task.optimizer_step, float(os.environ.get('PAUSE', 0))",
        "Task.optimizer_step = lambda *args, **more: time.sleep(pause) or step(*args, **more)",
    ]
    plugin = write_lines(folder / "unhurried.py", lines)
    return (
        "--set",
        f"all.plugin={plugin}",
        "--set",
        "all.log-interval=1",
        "--set",
        "all.batch-size=4",
    )


def trained(outcome):
    return [title.removeprefix("Train ") for title in built(outcome) if title.startswith("Train ")]


def logged(outcome, source):
    """The JSON statistics that fairseq logged under `source`, such as "valid". Or of a log."""
    marker = f" | INFO | {source} | "
    text = outcome.read_text() if isinstance(outcome, Path) else outcome.out
    return [json.loads(line.partition(marker)[2]) for line in text.splitlines() if marker in line]


def hypotheses(outcome):
    """fairseq-generate's output by row."""
    rows = [line.split("\t") for line in outcome.out.splitlines() if line.startswith("H-")]
    return {int(row[0][2:]): row[2] for row in rows}


def built(outcome):
    """The titles of the steps that were not reused."""
    steps = [line for line in outcome.ok().err.splitlines() if line.startswith("[")]
    return [
        line.partition("] ")[2].partition(":")[0] for line in steps if "done before" not in line
    ]


def results(folder):
    return json.loads((folder / "results.json").read_text(encoding="utf-8"))["recipes"]


def weights(path):
    from fairseq_cls.store.checkpoint import read_model

    return read_model(path).weights


def checkpoint(path):
    from fairseq.checkpoint_utils import load_checkpoint_to_cpu

    from fairseq_cls.patches.saving import allow_stored_arguments

    allow_stored_arguments()
    return load_checkpoint_to_cpu(str(path))


def updates_of(path):
    return checkpoint(path)["optimizer_history"][-1]["num_updates"]


def wait_until(condition, seconds=180):
    """Returns what it returns. The limit only keeps a failing test from hanging."""
    end = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < end
        time.sleep(0.05)
    return result


def same_weights(first, second, tolerance=0.0):
    ours, theirs = weights(first), weights(second)
    assert ours.keys() == theirs.keys()
    return all((ours[name] - theirs[name]).abs().max() <= tolerance for name in ours)


def write_lines(path, lines):
    path.write_bytes("".join(f"{line}\n" for line in lines).encode())
    return path


def write_jsonl(path, records):
    return write_lines(path, (json.dumps(record, ensure_ascii=False) for record in records))


def without(records, *columns):
    return [{key: text for key, text in record.items() if key not in columns} for record in records]


def snapshot(folder):
    files = (
        path
        for path in folder.rglob("*")
        if path.is_file() and path.suffix != ".log" and not path.name.startswith(".fairseq-cls")
    )
    return {path.relative_to(folder): path.read_bytes() for path in files}
