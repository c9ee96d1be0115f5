"""Submission, and jobs on a real Slurm. Every path holds a space and both kinds of quote."""

import json
import os
import re
import shlex
import shutil
import sys
from pathlib import Path

import pytest

import cluster
from cluster import call
from fairseq_cls.runs.slurm import seconds_of
from miniatures import real
from support import (
    LANGS,
    ROOT,
    TOY,
    cli,
    executable,
    results,
    same_weights,
    unhurried,
    wait_until,
    write_lines,
)

AWKWARD = """it's a "100%j" $run"""


@pytest.fixture(scope="module")
def slurm():
    if not cluster.AVAILABLE:
        pytest.skip("needs Slurm, and root to start it")
    with pytest.MonkeyPatch.context() as monkeypatch, cluster.slurm(monkeypatch):
        yield


@pytest.fixture
def flags(files, tmp_path, monkeypatch):
    (folder := tmp_path / AWKWARD).mkdir()
    monkeypatch.chdir(folder)
    train = shutil.copy(files.train, folder / f"{AWKWARD}.jsonl")
    return (
        *LANGS,
        "--train",
        train,
        "--valid",
        files.valid,
        "--preset=tiny",
        *TOY,
        "--out",
        AWKWARD,
    )


def text_of(pattern):
    return "".join(path.read_text() for path in sorted(Path(AWKWARD).glob(pattern)))


def finish():
    wait_until(lambda: not call("squeue", "-h"), 400)


def test_a_job_saves_and_requeues_when_it_is_warned_or_preempted(slurm, flags, teacher):
    """On two nodes, with a process on each."""
    flags += ("--teacher", teacher, "--max-update", 100, *unhurried(Path.cwd().parent))
    job = ("--slurm", "--nodes", 2, "--processes", 2, "--time", 30, "--partition", "main")
    job += ("--account", "lab", "--sbatch=--gres=gpu:1", "--sbatch=--comment='two words'")
    job += ("--preamble", "(( ${SLURM_RESTART_COUNT:-0} >= 2 )) || export PAUSE=1")
    outcome = cli(
        "run", "sinkhorn", *flags, *job, "--preamble", 'echo "offline before: $HF_HUB_OFFLINE."'
    )
    (number,) = re.findall(r"Submitted job (\d+)", outcome.ok().out)
    state = call("scontrol", "show", "job", number)
    for setting in ("Account=lab", "TimeLimit=00:30:00", "gres:gpu:1", "Comment=two words"):
        assert setting in state

    def wait_for_attempt(count):
        def is_training():
            attempts = text_of("steps/*/train.log").split("$ fairseq-train")[count:]
            assert call("squeue", "-h", "-j", number), text_of("slurm/*.log")
            return attempts and "train_inner" in attempts[0]

        wait_until(is_training)

    wait_for_attempt(1)
    call("scancel", "--batch", "--signal=USR1", number)  # what --signal sends before the limit
    wait_for_attempt(2)
    call(
        "sbatch",
        "--partition=urgent",
        "--nodes=2",
        "--exclusive",
        "--output=/dev/null",
        "--wrap=true",
    )
    finish()

    log = text_of("slurm/*.log")
    assert "JobState=COMPLETED" in (state := call("scontrol", "show", "job", number)), log
    assert "Restarts=2" in state
    stops = re.findall(r"Saved and stopped at update (\d+)", log)
    assert len(stops) == 2, log
    assert re.findall(r"carrying on from update (\d+)", log) == stops
    assert log.count("offline before: .") == 3
    cli("run", "sinkhorn", *flags, "--processes", 2, "--out", "local").ok()
    assert same_weights(*Path().glob("*/steps/*/checkpoint_last.pt"))


def test_a_sweep_is_an_array_whose_jobs_do_a_shared_step_once(slurm, flags):
    outcome = cli("run", "ncls", *flags, "--seeds", 1, 2, "--set", "teacher.seed=1", "--slurm").ok()
    assert len(re.findall("Submitted job", outcome.out)) == 2
    finish()
    assert sorted(results(Path(AWKWARD))) == ["ncls/seed=1", "ncls/seed=2"], text_of("slurm/*.log")
    assert text_of("steps/*/train.log").count("$ fairseq-train") == 3
    assert "ncls" in json.loads(text_of("results.json"))["over_seeds"]


def test_the_sweep_scripts_tasks_start_together_and_share_one_teacher(slurm, flags, monkeypatch):
    monkeypatch.setenv("FAIRSEQ_CLS", str(Path(sys.executable).with_name("fairseq-cls")))
    script = ROOT / "scripts/slurm/sweep.sbatch"
    call(
        "sbatch",
        "--array=1-2",
        f"--output={Path.cwd().parent}/%a.log",
        script,
        "ncls",
        *flags,
        "--sweep",
        "triples=5,9",
    )
    finish()
    logs = "".join(path.read_text() for path in Path.cwd().parent.glob("*.log"))
    assert [r["training_rows"] for _, r in sorted(results(Path(AWKWARD)).items())] == [5, 9], logs
    assert text_of("steps/teacher-*/train.log").count("$ fairseq-train") == 1


def test_what_slurm_refuses_is_one_message(slurm, flags):
    cli("run", "ncls", *flags, "--slurm", "--partition", "absent").refused("invalid partition")


@pytest.mark.parametrize(
    ("name", "added"),
    [("one-gpu", []), ("several-nodes", ["--processes", "8"]), ("sweep", ["--only", "3"])],
)
def test_a_script_passes_each_argument_on_whole(tmp_path, name, added):
    program = write_lines(
        tmp_path / AWKWARD, ["#!/bin/sh", """printf '%s\\n' "$@" "$LOADED" "$HF_HUB_OFFLINE" """]
    )
    program.chmod(0o755)
    preamble = write_lines(tmp_path / "my preamble", ["export LOADED=cuda"])
    variables = {"FAIRSEQ_CLS": str(program), "PREAMBLE": str(preamble)}
    variables |= {"SLURM_NTASKS": "8", "SLURM_ARRAY_TASK_ID": "3"}
    outcome = executable(ROOT / f"scripts/slurm/{name}.sbatch", "ncls", AWKWARD, env=variables)
    assert outcome.ok().out.splitlines() == ["run", "ncls", AWKWARD, *added, "cuda", "1"]


@pytest.mark.parametrize("name", ["one-gpu", "several-nodes", "sweep"])
def test_slurm_accepts_each_script(slurm, name):
    fits = ("--gres=gpu:1", "--ntasks-per-node=1") * (name == "several-nodes")
    job = call(
        "sbatch", "--parsable", "--hold", *fits, ROOT / f"scripts/slurm/{name}.sbatch"
    ).strip()
    state = call("scontrol", "show", "job", job)
    call("scancel", job)
    assert all(setting in state for setting in ("Requeue=1", "TimeLimit=1-00:00:00", "gres:gpu:1"))


def test_a_dry_run_shows_the_job_and_submits_nothing(flags):
    job = ("--slurm", "--gpus", 4, "--nodes", 2, "--time", 10, "--sbatch", "--mem=9G --array=1-2%1")
    lines = cli("run", "ncls", *flags, "--seeds", 1, 2, *job, "--dry-run").ok().out.splitlines()
    shared, array = (shlex.split(line) for line in lines if line.startswith("sbatch"))
    assert {"--ntasks-per-node=4", "--signal=B:USR1@150", "--mem=9G"} < set(shared) & set(array)
    assert (shared[-1], array[-2]) == ("shared", "--array=1-2%1")
    assert "--array=1-2%1" not in shared
    assert any("--distributed-world-size 8" in line for line in lines)
    assert not Path(AWKWARD).exists()


@pytest.mark.downloads
def test_a_job_needs_no_network_for_what_was_downloaded(flags, tmp_path):
    name = real("sentence-transformers/all-MiniLM-L6-v2")
    command = ("fairseq-cls", "run", "monolingual", *flags, "--backbone", name, "--max-update", 1)
    command += ("--source-lang", "en", "--target-lang", "zh")
    empty = {**os.environ, "HF_HUB_CACHE": str(tmp_path / "cache")}
    executable(*command, "--download", env=empty).ok()
    assert not Path(AWKWARD).exists()
    executable(*command, env={**empty, "HF_HUB_OFFLINE": "1"}).ok()


def test_bad_job_settings_are_refused(flags, monkeypatch):
    def run(*more):
        return cli("run", "ncls", *flags, *more)

    run("--partition", "gpu").refused("--slurm")
    run("--slurm", "--time", "2h").refused("12:00:00")
    run("--nodes", 2, "--processes", 3).refused("evenly")
    run("--gpus", 1, "--processes", 2).refused("a GPU each")
    run("--seeds", 1, 2, "--only", 3).refused("--only is 3", "1 to 2")
    monkeypatch.setenv("PATH", "")
    run("--slurm").refused("login node")
    assert not Path(AWKWARD).exists()


def test_time_limits_read_as_sbatch_reads_them():
    forms = {
        "90": 5400,
        "1:30": 90,
        "2:00:05": 7205,
        "1-2": 93_600,
        "1-0:30": 88_200,
        "1-0:0:1": 86_401,
    }
    assert {form: seconds_of(form) for form in forms} == forms


def test_set_up_installs_the_chosen_build_of_torch(tmp_path):
    shutil.copytree(ROOT / "scripts", tmp_path / "scripts")
    for name in ("pyproject.toml", "setup.py", "constraints.txt"):
        shutil.copy(ROOT / name, tmp_path)
    (tmp_path / ".venv/bin").mkdir(parents=True)
    real = shlex.quote(sys.executable)
    lines = [
        "#!/bin/sh",
        f'[ "$1" = -c ] && exec {real} "$@"',
        'echo "$@" ${CUDA_HOME+CUDA_HOME} >>calls',
    ]
    for name in ("python", "pip"):
        write_lines(tmp_path / ".venv/bin" / name, lines).chmod(0o755)

    def set_up(build):
        (calls := tmp_path / "calls").write_text("")
        outcome = executable(
            tmp_path / "scripts/setup.sh",
            env={**os.environ, "TORCH_BUILD": build, "CUDA_HOME": "/cuda"},
        )
        return outcome, calls.read_text()

    assert "torch numpy" in set_up("")[1]
    assert re.search(r"torch==[\d.]+\+cu126 --index-url \S+/cu126", set_up("cu126")[1])
    (tmp_path / ".venv/lib/python3/site-packages/torch-2.0+cu126.dist-info").mkdir(parents=True)
    assert set_up("cu126")[1] == set_up("")[1] == ""
    set_up("12.8")[0].refused("cu126, cu130")
    assert "CUDA_HOME" not in set_up("cu130")[1].splitlines()[-1]
