"""Two processes on the CPU, over gloo."""

import json

import pytest

from support import (
    LANGS,
    PLUGIN,
    ROOT,
    TOY,
    checkpoint,
    cli,
    distil,
    executable,
    logged,
    updates_of,
    write_jsonl,
    write_lines,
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


def test_the_workers_that_fairseq_spawns_find_the_plugin_and_resume(data, teacher, tmp_path):
    """It spawns one for each GPU, so it is told that there are two."""
    distil(data, tmp_path, teacher, "--batch-size", 8).ok()
    two = write_lines(tmp_path / "two.py", ["import torch", "torch.cuda.device_count = lambda: 2"])
    flags = ("--criterion", "sinkhorn_kd", "--teacher", teacher, "--batch-size", 8, "--plugin", two)
    flags += ("--save-dir", tmp_path, "--max-update", 4, "--distributed-world-size", 2)
    said = executable("fairseq-train", data, *PLUGIN, *flags, "--num-workers", 0).ok().out
    assert "training on 2 devices" in said
    assert "@ 2 updates)" in said
    assert updates_of(tmp_path / "checkpoint_last.pt") == 4
