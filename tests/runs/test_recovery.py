"""Runs that are killed, stopped, out of space or side by side lose nothing."""

import errno
import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from fairseq_cls.runs.steps import Steps
from fairseq_cls.stages import copies
from support import (
    TOY,
    built,
    cli,
    distil,
    logged,
    results,
    same_weights,
    trained,
    unhurried,
    updates_of,
    wait_until,
    write_lines,
)

# An epoch has 5 updates. Checkpoints fall within epochs and at their ends.
OFTEN = ("--batch-size", 16, "--save-interval-updates", 2, "--keep-interval-updates", 1)
OFTEN += ("--dropout", 0.3, "--log-interval", 1, "--required-batch-size-multiple", 1)

SABOTAGE = """
import errno, io, os, pathlib, signal, torch
from fairseq_cls.criterions.named_sums import SinkhornKDCriterion

def before(owner, name, call, act):
    original, calls = getattr(owner, name), []
    def wrapper(*args, **kwargs):
        # The teacher's cache saves into memory, and is no checkpoint.
        if not any(isinstance(each, io.BytesIO) for each in args):
            calls.append(name)
            if len(calls) == call:
                act(*args)
        return original(*args, **kwargs)
    setattr(owner, name, wrapper)

def die(*_):
    os.kill(os.getpid(), signal.SIGKILL)

def die_half_way(state, stream):
    stream.write(b"PK")
    stream.flush()
    die()

def fill_the_disk(state, stream):
    os.dup2(os.open("/dev/full", os.O_WRONLY), stream.fileno())
"""


def sabotage(folder, line):
    """The flag of a plugin that makes fairseq-train fail at one moment."""
    elsewhere = f"if os.getpid() != {os.getpid()}: {line}"  # planning loads it in this process
    return "--plugin", write_lines(folder / "sabotage.py", [SABOTAGE, elsewhere])


def in_update(number, act):
    return f"before(SinkhornKDCriterion, 'forward', {number}, lambda *_: {act})"


@pytest.fixture(scope="module")
def whole(tmp_path_factory, data, teacher):
    folder = tmp_path_factory.mktemp("undisturbed")
    return folder, distil(data, folder, teacher, *OFTEN, updates=8).ok()


def assert_ends_as(whole, folder):
    for name in ("checkpoint_last.pt", "checkpoint_best.pt"):
        assert same_weights(folder / name, whole[0] / name)
    assert not list(folder.glob("*.partial"))


def test_a_resumed_training_has_the_same_losses(whole, data, teacher, tmp_path):
    parts = [distil(data, tmp_path, teacher, *OFTEN, updates=updates).ok() for updates in (2, 8, 8)]
    losses = [stats["loss"] for part in parts for stats in logged(part, "train_inner")]
    assert losses == [stats["loss"] for stats in logged(whole[1], "train_inner")]
    assert len(losses) == 8
    assert_ends_as(whole, tmp_path)


def test_products_in_bf16_change_little_and_resume_exactly(whole, data, teacher, tmp_path):
    line = "import os; os.environ['FAIRSEQ_CLS_BF16'] = '1'"
    flags = (*OFTEN, "--plugin", write_lines(tmp_path / "bf16.py", [line]))
    straight = (
        tmp_path / "straight",
        distil(data, tmp_path / "straight", teacher, *flags, updates=8),
    )
    for updates in (3, 8):
        distil(data, tmp_path / "resumed", teacher, *flags, updates=updates).ok()
    assert_ends_as(straight, tmp_path / "resumed")
    exact, rounded = (
        [float(stats["loss"]) for stats in logged(outcome.ok(), "train_inner")]
        for _, outcome in (whole, straight)
    )
    assert rounded == pytest.approx(exact, rel=0.005)
    assert not same_weights(straight[0] / "checkpoint_last.pt", whole[0] / "checkpoint_last.pt")
    distil(data, tmp_path / "fp32", teacher, *flags, "--fp32", updates=8).ok()
    assert_ends_as(whole, tmp_path / "fp32")


def test_a_kill_at_each_stage_of_a_save_loses_nothing(whole, data, teacher, tmp_path):
    """Each attempt gets a little further than the one before."""
    moments = ["before(torch, 'save', 1, die_half_way)"]
    moments += [f"before(pathlib.Path, 'replace', {call}, die)" for call in (1, 2, 3, 4, 6)]
    moments += ["before(torch, 'save', 2, die_half_way)", "before(os, 'remove', 2, die)"]
    for moment in moments:
        outcome = distil(data, tmp_path, teacher, *OFTEN, *sabotage(tmp_path, moment), updates=8)
        outcome.refused("it was killed")
        assert all(updates_of(path) for path in tmp_path.glob("*.pt"))
    distil(data, tmp_path, teacher, *OFTEN, updates=8).ok()
    assert_ends_as(whole, tmp_path)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_disk_is_named_and_loses_nothing(whole, data, teacher, tmp_path):
    full = sabotage(tmp_path, "before(torch, 'save', 2, fill_the_disk)")
    distil(data, tmp_path, teacher, *OFTEN, *full, updates=8).refused("is full", "carries on")
    assert updates_of(tmp_path / "checkpoint_last.pt") == 2
    assert not list(tmp_path.glob("*.partial"))
    distil(data, tmp_path, teacher, *OFTEN, updates=8).ok()
    assert_ends_as(whole, tmp_path)


def test_saving_by_the_clock_changes_nothing(whole, data, teacher, tmp_path):
    flags = (*OFTEN, "--save-interval-minutes", 1e-9)
    kill = sabotage(tmp_path, in_update(6, "die()"))  # the third call was a validation
    distil(data, tmp_path, teacher, *flags, *kill, updates=8).refused("killed")
    assert updates_of(tmp_path / "checkpoint_last.pt") == 3
    distil(data, tmp_path, teacher, *flags, updates=8).ok()
    assert_ends_as(whole, tmp_path)


def test_patience_counts_on_across_a_resume(data, teacher, tmp_path):
    flags = (*OFTEN, "--lr", 1e-20, "--patience", 3)  # no validation gains on the first, at 2
    for updates in (4, 99, 99):
        distil(data, tmp_path, teacher, *flags, updates=updates).ok()
    assert updates_of(tmp_path / "checkpoint_last.pt") == 6  # after those at 4, 5 and 6


@pytest.mark.parametrize(
    ("fault", "mentions"),
    [
        (
            "torch.empty(2**60, dtype=torch.uint8)",
            ["--set sinkhorn.batch-size=16", "update-freq=2"],
        ),
        ("exec('raise torch.OutOfMemoryError(\"CUDA out of memory.\")')", ["--batch-size 16"]),
        ("1 / 0", ["ZeroDivisionError: division by zero"]),
    ],
)
def test_a_failed_step_shows_its_cause_and_its_log(files, teacher, tmp_path, fault, mentions):
    _, plugin = sabotage(tmp_path, in_update(1, fault))
    flags = (*files.flags, "--teacher", teacher, "--set", f"sinkhorn.plugin={plugin}")
    outcome = cli("run", "sinkhorn", *flags, "--out", tmp_path / "run")
    (log,) = tmp_path.glob("run/steps/sinkhorn-*.partial/train.log")
    outcome.refused(*mentions, log)


def test_so_does_a_step_in_python(files, teacher, tmp_path, monkeypatch):
    def run(error):
        def fail(*_):
            raise error

        monkeypatch.setattr(copies, "export_model", fail)
        return cli("run", "monolingual", *files.flags, "--teacher", teacher, "--out", tmp_path)

    run(OSError(errno.EDQUOT, "Disk quota exceeded")).refused("is full", tmp_path)
    outcome = run(KeyError("width"))
    (log,) = tmp_path.glob("steps/*/error.log")
    outcome.refused("KeyError: 'width'", log)
    assert "Traceback" in log.read_text()


def processes_of(session):
    def is_member(pid):
        try:
            state, _, _, own = Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].split()[:4]
        except OSError:
            return False
        return state != "Z" and int(own) == session

    return [path.name for path in Path("/proc").glob("[0-9]*") if is_member(path.name)]


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_stopped_run_leaves_no_process_and_carries_on_to_the_same_weights(
    files, teacher, tmp_path
):
    settings = (*files.flags, *TOY, "--teacher", teacher, "--max-update", 60, *unhurried(tmp_path))
    settings += ("--set", "all.save-interval-updates=4")

    def flags(out):
        return ["sinkhorn", "--preset=tiny", *settings, "--out", tmp_path / out]

    def updates():
        logs = tmp_path.glob("stopped/steps/*/train.log")
        return sum(path.read_text().count("| train_inner |") for path in logs)

    def stop(send, number):
        command = [sys.executable, "-m", "fairseq_cls", "run", *map(str, flags("stopped"))]
        options = {"start_new_session": True, "env": {**os.environ, "PAUSE": "0.2"}}
        # A shell's background job ignores SIGINT, and so would its children.
        options["preexec_fn"] = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
        goal = updates() + 5
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **options) as run:
            wait_until(lambda: run.poll() is not None or updates() >= goal)
            assert len(processes_of(run.pid)) > 2
            send(run.pid, number)
            said = run.communicate(timeout=60)[1]
        wait_until(lambda: not processes_of(run.pid), 30)
        assert "Traceback" not in said
        return run.returncode, said

    status, said = stop(os.killpg, signal.SIGTERM)  # as a scheduler sends it
    (last,) = tmp_path.glob("stopped/steps/*/checkpoint_last.pt")
    assert status == 75
    assert f"Saved and stopped at update {(saved := updates_of(last))}." in said
    status, said = stop(os.killpg, signal.SIGINT)  # as a terminal does
    assert status == 130
    assert f"carrying on from update {saved}" in said
    assert stop(os.kill, signal.SIGKILL)[0] == -signal.SIGKILL

    for out in ("stopped", "whole"):
        cli("run", *flags(out)).ok()
    for name in ("checkpoint_last.pt", "checkpoint_best.pt"):
        assert same_weights(*tmp_path.glob(f"*/steps/*/{name}"))
    assert len(list(tmp_path.glob("stopped/steps/*/*.pt"))) == 2


def test_trainings_side_by_side_both_save_and_end_as_on_one_thread(files, tmp_path):
    flags = ("run", "ncls", "sinkhorn", *files.flags, *TOY, *unhurried(tmp_path), "--max-update=20")
    flags += ("--start-from", "scratch", "--set", "teacher.max-update=20", "--preset=tiny", "--out")
    command = [sys.executable, "-m", "fairseq_cls", *map(str, flags), tmp_path / "stopped"]
    env = {**os.environ, "OMP_NUM_THREADS": "2", "PAUSE": "0.3"}

    def updating():
        logs = tmp_path.glob("stopped/steps/*.partial/train.log")
        return sum("| train_inner |" in path.read_text() for path in logs)

    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=env) as run:
        wait_until(lambda: run.poll() is not None or updating() == 2)
        run.terminate()
        said = run.communicate(timeout=60)[1]
    assert run.returncode == 75
    assert "ncls: Saved and stopped" in said and "teacher: Saved and stopped" in said
    for out in ("stopped", "whole"):
        cli(*flags, tmp_path / out).ok()
    assert same_weights(*tmp_path.glob("*/sinkhorn/model"))


@pytest.fixture(scope="module")
def finished(tmp_path_factory, files):
    folder = tmp_path_factory.mktemp("finished")

    def run(*flags):
        return cli("run", "ncls", *files.flags, *TOY, "--out", folder, *flags)

    run("--set", "all.log-interval=1").ok()
    return folder, run


def test_training_curves_go_to_tensorboard(finished):
    (step,) = finished[0].glob("steps/teacher-*/tensorboard")
    curves = {tag: EventAccumulator(str(step / tag)).Reload() for tag in ("train_inner", "valid")}
    assert [point.step for point in curves["train_inner"].Scalars("loss")] == [1, 2]
    assert [point.step for point in curves["valid"].Scalars("rouge1")] == [2]


def test_a_setting_redoes_a_step_only_if_it_can_change_the_weights(finished, teacher, tmp_path):
    folder, run = finished
    assert built(run("--set", "all.num-workers=1", "--set", "all.save-interval-minutes=1")) == []
    earlier = results(folder)["ncls"]["step"]
    for text in ("", "# edited"):
        outcome = run("--set", f"ncls.plugin={write_lines(tmp_path / 'own.py', [text])}")
        assert trained(outcome) == ["ncls"]
        assert "replaces an earlier model" in outcome.err
    assert (folder / "steps" / earlier / "model.safetensors").exists()


def test_a_run_waits_for_a_step_that_another_is_building(tmp_path, caplog):
    caplog.set_level("INFO", logger="fairseq_cls")
    builders, first, second = [], Steps(tmp_path), Steps(tmp_path)
    rival = threading.Thread(target=second.carry_out)

    def build(folder):
        builders.append("first")
        rival.start()
        wait_until(lambda: "waiting for another run" in caplog.text, 30)

    first.add("step", "Build", {}, build)
    second.add("step", "Build", {}, lambda folder: builders.append("second"))
    first.carry_out()
    rival.join()
    assert builders == ["first"]


def test_what_a_killed_run_left_is_cleared(finished):
    folder, run = finished
    (left := folder / "ncls/.model.12345.partial").mkdir()
    run().ok()
    assert not left.exists()
