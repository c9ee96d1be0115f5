"""The demo of scripts/quickstart.sh on every core, against the same at an earlier commit.

usage: python benchmarks/quickstart.py [COMMIT]
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from fairseq_cls.corpus.demo import write_demo
from fairseq_cls.report.tables import percent, render_table

_ROOT, _BASELINE = Path(__file__).parents[1], "3b0dff0"
_RECIPES = ("ncls", "sinkhorn")


def demo(source: Path, corpus: Path, run: Path) -> tuple[float, list[str]]:
    files = [f"--{split}={corpus / split}.jsonl" for split in ("train", "valid", "test")]
    flags = ("--source-lang=zh", "--target-lang=en", "--max-update=300", f"--out={run}", *files)
    command = [sys.executable, "-m", "fairseq_cls", "run", *_RECIPES, "--preset=tiny", *flags]
    unlimited = {name: value for name, value in os.environ.items() if name != "OMP_NUM_THREADS"}
    start = time.perf_counter()
    env = {**unlimited, "PYTHONPATH": str(source)}
    subprocess.run(command, cwd=source, env=env, stdout=sys.stderr, check=True)
    seconds, results = time.perf_counter() - start, json.loads((run / "results.json").read_bytes())
    return seconds, [percent(results["recipes"][name]["test"]["rouge1"]["f"]) for name in _RECIPES]


def main() -> None:
    commit = sys.argv[1] if sys.argv[1:] else _BASELINE
    with tempfile.TemporaryDirectory() as name:
        write_demo(corpus := (work := Path(name)) / "demo")
        archive = subprocess.check_output(["git", "archive", commit, "fairseq_cls"], cwd=_ROOT)
        subprocess.run(["tar", "-x"], input=archive, cwd=work, check=True)
        timed = {t: demo(s, corpus, work / t) for t, s in {commit: work, "now": _ROOT}.items()}
    rows = [["", "seconds", "times as fast", *(f"ROUGE-1 of {name}" for name in _RECIPES)]]
    for title, (seconds, scores) in timed.items():
        rows.append([title, f"{seconds:.0f}", f"{timed[commit][0] / seconds:.2f}", *scores])
    print(render_table(rows, "markdown"))


if __name__ == "__main__":
    main()
