"""Two processes on the CPU, over gloo."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from fairseq_cls.recipes.commands import _free_port
from fairseq_cls.recipes.worker import rank_flags
from support import (
    LANGS,
    PLUGIN,
    ROOT,
    TOY,
    checkpoint,
    cli,
    distil,
    logged,
    updates_of,
    write_jsonl,
)

RECIPES = ("ncls", "sinkhorn", "ncls-ms", "gen-attn", "pivot")


@pytest.fixture(scope="module")
def both(tmp_path_factory, files, parallel):
    """An epoch has 7 batches, so its last update has a stand-in. Validation has 3."""
    folder = tmp_path_factory.mktemp("distributed")
    settings = ["batch-size=11", "batch-size-valid=3", "required-batch-size-multiple=1"]
    settings += ["dropout=0", "adam-eps=1e-4"]
    flags = [*files.flags, *parallel, *TOY, "--max-update", 5, "--out", folder]
    flags += [word for setting in settings for word in ("--set", f"all.{setting}")]

    def run(recipes, *changes):
        before = set(folder.glob("steps/*/train.log"))
        more = [f"{step}.{c}" for step in ("student", "pivot")[: len(recipes)] for c in changes]
        cli("run", *recipes, *flags, *(word for each in more for word in ("--set", each))).ok()
        logs = set(folder.glob("steps/*/train.log")) - before
        return {log.parent.name[:-11]: log.parent for log in logs}

    return run, run(RECIPES, "distributed-world-size=2"), run(RECIPES, "update-freq=2")


def largest_difference(*steps):
    ours, theirs = (checkpoint(step / "checkpoint_last.pt")["model"] for step in steps)
    return max((ours[name] - theirs[name]).abs().max() for name in ours)


@pytest.mark.parametrize("recipe", RECIPES)
def test_two_processes_equal_one_that_accumulates(both, recipe):
    _, two, one = both
    assert "training on 2 devices" in (two[recipe] / "train.log").read_text()
    assert largest_difference(two[recipe], one[recipe]) < 1e-5


def test_that_also_holds_when_each_of_two_accumulates(both):
    run, two, _ = both
    four = run(["sinkhorn"], "distributed-world-size=2", "update-freq=2", "clip-norm=0")["sinkhorn"]
    assert (
        largest_difference(four, run(["sinkhorn"], "update-freq=4", "clip-norm=0")["sinkhorn"])
        < 1e-5
    )
    assert largest_difference(four, two["sinkhorn"]) > 1e-3


def test_validation_rouge_counts_every_row_once(tmp_path):
    """The stored model has memorised its rows: 3 of these 7 score 100, and the others 0."""
    stored = ROOT / "tests/stored/v1"
    rows = [json.loads(line) for line in (stored / "rows.jsonl").read_bytes().splitlines()]
    valid = rows[:3] + [{**row, "summary_en": "zzz"} for row in rows[2:]]
    flags = (
        "--train",
        stored / "rows.jsonl",
        "--valid",
        write_jsonl(tmp_path / "valid.jsonl", valid),
    )
    flags += ("--start-from", stored / "model", "--max-update", 1, "--processes", 2)
    flags += ("--set", "all.batch-size=3", "--set", "all.lr=1e-9", "--out", tmp_path / "run")
    cli("run", "ncls", *LANGS, *flags).ok()
    (log,) = tmp_path.glob("run/steps/ncls-*/train.log")
    assert "training on 2 devices" in log.read_text()
    assert float(logged(log, "valid")[-1]["valid_rouge1"]) == pytest.approx(100 * 3 / 7, abs=0.005)


def test_a5_two_real_executables_find_the_plugin_and_resume(data, teacher, tmp_path):
    distil(data, tmp_path, teacher, "--batch-size", 8).ok()
    command = [Path(sys.executable).with_name("fairseq-train"), data, *PLUGIN, "--teacher", teacher]
    command += ["--criterion", "sinkhorn_kd", "--batch-size", 8, "--max-update", 4]
    command += ["--save-dir", tmp_path, "--distributed-world-size", 2]
    port, workers = _free_port(), []
    for rank in (0, 1):
        own = [*map(str, command), *rank_flags(rank, rank, "127.0.0.1", port)]
        workers.append(
            subprocess.Popen(own, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        )
    try:
        said = [worker.communicate(timeout=300)[0] for worker in workers]
    finally:
        for worker in workers:
            worker.kill()
    assert [worker.returncode for worker in workers] == [0, 0], said
    assert "@ 2 updates)" in said[0]
    assert updates_of(tmp_path / "checkpoint_last.pt") == 4
