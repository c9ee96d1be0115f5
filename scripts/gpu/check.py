"""Check the project on a GPU, and write FOLDER/report.md and FOLDER/logs.txt.

Other arguments go to pytest.
"""

import argparse
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import product
from pathlib import Path

import torch

from fairseq_cls import UserError
from fairseq_cls.corpus.demo import write_demo
from fairseq_cls.files.outputs import OutputFolder
from fairseq_cls.inference.device import describe_device, require_gpus
from fairseq_cls.report.tables import render_table

_ROOT = Path(__file__).parents[2]
# Of the time. The benchmarks come last, to have the GPU to themselves.
_TRAINED_BY, _DONE_BY = 0.6, 0.97
_UPDATES = 400
_LEARNED = 0.5  # ROUGE-1 on the demo, where chance is 0.1
_PASSED = "passed"


@dataclass
class Job:
    title: str
    arguments: Sequence[object]
    """Of Python."""
    outcome: str = "not started, for want of time"
    seconds: float = 0
    out: str = ""
    err: str = ""

    def run(self, deadline: float | None) -> None:
        start = time.monotonic()
        if deadline and deadline <= start:
            return
        command, pipe = [sys.executable, *map(str, self.arguments)], subprocess.PIPE
        with subprocess.Popen(
            command, cwd=_ROOT, stdout=pipe, stderr=pipe, text=True, process_group=0
        ) as process:
            try:
                self.out, self.err = process.communicate(timeout=deadline and deadline - start)
                self.outcome = "failed" if process.returncode else _PASSED
            except subprocess.TimeoutExpired:
                os.killpg(process.pid, signal.SIGKILL)
                (self.out, self.err), self.outcome = process.communicate(), "out of time"
        self.seconds = time.monotonic() - start
        print(f"{self.title}: {self.outcome}", file=sys.stderr, flush=True)


def tests(workers: int, arguments: Sequence[str]) -> Job:
    # The other files import libraries that a bundle does not have.
    files = [
        path for path in _ROOT.glob("tests/*/test_*.py") if "mark.gpu" in path.read_text("utf-8")
    ]
    flags = ("-m", "gpu", "-q", "-rfEs", "-p", "no:cacheprovider", "--numprocesses", workers)
    return Job("GPU tests", ["-m", "pytest", *sorted(files), *flags, *arguments])


def training(work: Path, recipe: str, precision: str, on_gpu: bool) -> Job:
    files = [
        f"--{name}={work}/demo/{name}.jsonl" for name in ("train", "valid", "test", "parallel")
    ]
    flags = ("--source-lang=zh", "--target-lang=en", f"--max-update={_UPDATES}", "--no-report")
    place = [f"--out={work}/{recipe}-{precision}", "--preset=tiny", *["--gpus=1"] * on_gpu]
    place += [f"--{precision}"] * (precision != "default")
    return Job(
        f"{recipe}, {precision}", ["-m", "fairseq_cls", "run", recipe, *files, *flags, *place]
    )


def judge(job: Job, run: Path) -> str:
    """A training that ends without having learned has failed."""
    if job.outcome != _PASSED:
        return ""
    (result,) = json.loads((run / "results.json").read_bytes())["recipes"].values()
    rouge1, by_chance = result["test"]["rouge1"]["f"], result["test"]["rouge1_by_chance"]
    if rouge1 < max(_LEARNED, 2 * by_chance):
        job.outcome = "did not learn"
    return f"ROUGE-1 {100 * rouge1:.1f}; by chance {100 * by_chance:.1f}"


def benchmarks(work: Path, on_gpu: bool) -> list[Job]:
    patterns = (
        f"*/steps/{name}-??????????/checkpoint_best.pt" for name in ("sinkhorn", "translator")
    )
    models = [min(work.glob(pattern), default="missing") for pattern in patterns]
    decoding = ["benchmarks/decoding.py", "--threads=1", work / "demo/test.jsonl", *models]
    sizes = ("tiny", "base", "bert") if on_gpu else ("tiny",)  # the others take a CPU an hour
    return [
        Job("the default run", ["benchmarks/default_run.py", *["tiny"] * (not on_gpu)]),
        Job("Sinkhorn benchmark", ["benchmarks/sinkhorn.py"]),
        Job("training benchmark", ["benchmarks/training.py", "small" if on_gpu else "tiny"]),
        Job("decoding benchmark", decoding),
        *(Job(f"update benchmark, {size}", ["benchmarks/updates.py", size]) for size in sizes),
    ]


def report(
    jobs: Sequence[Job], details: Sequence[str], measured: Sequence[Job], seconds: float
) -> str:
    rows = [
        [job.title, job.outcome, detail, f"{job.seconds:.0f}"]
        for job, detail in zip(jobs, details, strict=True)
    ]
    parts = [
        f"# fairseq-cls on {describe_device()}",
        f"Python {sys.version.split()[0]}, torch {torch.__version__}; {seconds:.0f} s in all.",
        render_table([["check", "outcome", "detail", "seconds"], *rows], "markdown", labels=3),
        *(f"## {job.title}\n\n{job.out.strip()}" for job in measured if job.outcome == _PASSED),
    ]
    for job in (job for job in jobs if job.outcome != _PASSED):
        last = (job.err + job.out).strip().splitlines()[-12:]
        parts.append(
            "\n".join([f"## {job.title}: {job.outcome}\n", *(f"    {s[:200]}" for s in last)])
        )
    return "\n\n".join(parts) + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/gpu.sh", description=__doc__, allow_abbrev=False)
    parser.add_argument("--out", type=Path, default=Path("runs/gpu"), metavar="FOLDER")
    parser.add_argument("--rehearse", action="store_true", help="on the CPU, with no time limit")
    parser.add_argument("--minutes", type=float, default=9, help="stop within this time")
    parser.add_argument("--spent", type=int, default=0, help=argparse.SUPPRESS)
    args, for_pytest = parser.parse_known_args()
    start, on_gpu = time.monotonic() - args.spent, not args.rehearse
    trained_by, done_by = (start + 60 * args.minutes * part for part in (_TRAINED_BY, _DONE_BY))
    first = os.environ.get("CUDA_VISIBLE_DEVICES", "0").partition(",")[0]
    os.environ |= {
        "CUDA_VISIBLE_DEVICES": first * on_gpu,
        "OMP_NUM_THREADS": "1",
        "HF_HUB_OFFLINE": "1",
    }
    os.environ |= {} if on_gpu else {"FAIRSEQ_CLS_REHEARSAL": "1"}
    (out := OutputFolder(args.out, "gpu")).check("report.md", "logs.txt")
    require_gpus(int(on_gpu), "This needs a GPU, or --rehearse")
    cores = len(os.sched_getaffinity(0))
    with tempfile.TemporaryDirectory() as name, ThreadPoolExecutor(cores) as pool:
        write_demo((work := Path(name)) / "demo")
        runs = list(product(("gen-attn", "sinkhorn"), ("default", "fp16", "bf16")))
        jobs = [training(work, *each, on_gpu) for each in runs]
        jobs.append(tested := tests(min(max(cores - len(runs), 1), 8), for_pytest))
        list(pool.map(partial(Job.run, deadline=trained_by if on_gpu else None), jobs))
        details = [judge(job, work / "-".join(run)) for job, run in zip(jobs, runs, strict=False)]
        details.append(tested.out.strip().rpartition("\n")[2])
        for job in (measured := benchmarks(work, on_gpu)):
            job.run(done_by if on_gpu else None)
    jobs += measured
    text = report(jobs, details + [""] * len(measured), measured, time.monotonic() - start)
    with out.writing() as draft:
        (draft / "report.md").write_text(text, "utf-8")
        (draft / "logs.txt").write_text(
            "".join(f"# {j.title}\n{j.err}{j.out}\n" for j in jobs), "utf-8"
        )
    print(f"{text}\nThis is also in {args.out / 'report.md'}")
    sys.exit(any(job.outcome != _PASSED for job in jobs))


if __name__ == "__main__":
    try:
        main()
    except UserError as error:
        sys.exit(f"error: {error}")
