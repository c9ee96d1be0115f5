"""GPUs and SLURM, with stand-ins for a driver and for srun."""

import os
import subprocess
from types import SimpleNamespace

import pytest
import torch
from fairseq.optim import AMPOptimizer, FairseqOptimizer

import fairseq_cls.tasks  # noqa: F401
from fairseq_cls import UserError
from fairseq_cls.runs.commands import run_fairseq
from support import LANGS, ROOT, TOY, built, cli, executable, write_lines

# It acts as torch does on a MIG slice, or with a driver that only NVML can talk to.
DRIVER = """
import os, torch
asked = []

def device_count():
    asked.append(os.getpid())
    if asked[0] != os.getpid() and os.environ["DRIVER"] == "mig":
        raise RuntimeError("Cannot re-initialize CUDA in forked subprocess")
    return 1

def is_available():
    asks_nvml = os.environ.get("PYTORCH_NVML_BASED_CUDA_CHECK") == "1"
    return bool(device_count()) and asks_nvml and os.environ["DRIVER"] == "old"

torch.cuda.device_count, torch.cuda.is_available = device_count, is_available
"""


@pytest.fixture
def flags(files, teacher, tmp_path):
    corpus = (*LANGS, "--train", files.train, "--teacher", teacher)
    return ("run", "ncls", *corpus, *TOY, "--out", tmp_path / "run")


@pytest.mark.parametrize("driver", ["mig", "old"])
def test_the_device_is_decided_once_and_cuda_is_not_started_before_a_fork(flags, tmp_path, driver):
    write_lines(tmp_path / "sitecustomize.py", [DRIVER])
    paths = os.pathsep.join([str(tmp_path), os.environ.get("PYTHONPATH", "")])
    outcome = executable(
        "fairseq-cls", *flags, env={**os.environ, "PYTHONPATH": paths, "DRIVER": driver}
    )
    assert "This runs on the CPU." in outcome.ok().err


def test_gpus_that_are_not_there_are_refused_where_they_would_train(flags, tmp_path, monkeypatch):
    cli(*flags, "--gpus", 2, "--fp16").refused("--gpus 2", "torch")
    cli(*flags, "--gpus", 2, "--fp16", "--slurm", "--dry-run").ok()
    monkeypatch.setenv("SLURM_JOB_GPUS", "0")
    cli(*flags, "--fp16").refused("This job holds GPUs")
    assert not (tmp_path / "run").exists()
    cli(*flags).ok()
    assert built(cli(*flags, "--gpus", 1)) == []  # as on a login node


def test_a_step_in_mixed_precision_is_as_long_as_a_plain_one():
    weight = torch.nn.Parameter(torch.ones(1))
    plain = FairseqOptimizer(None)
    plain._optimizer = torch.optim.SGD([weight], lr=0.25)
    common = SimpleNamespace(fp16_init_scale=65536, min_loss_scale=1e-4)
    mixed = AMPOptimizer(SimpleNamespace(optimizer=None, common=common), [weight], plain)
    mixed._grad_scaler = torch.amp.GradScaler("cpu", init_scale=65536)
    mixed.backward((2 * weight).sum())
    mixed.clip_grad_norm(0)
    mixed.step()
    assert weight.item() == 1 - 0.25 * 2


def test_the_script_of_a_dry_run_is_that_of_the_real_job(flags, tmp_path, monkeypatch):
    job = ("--slurm", "--nodes", 2, "--processes", 4)
    shown = cli(*flags, "--dry-run", *job).ok().out
    write_lines(tmp_path / "sbatch", ["#!/bin/sh", "echo 7"]).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    cli(*flags, *job).ok()
    (script,) = tmp_path.glob("run/slurm/*.sbatch")
    assert f"# {script}:\n{script.read_text()}" in shown
    assert "--ntasks=4 --ntasks-per-node=2" in shown


def test_a_job_that_was_not_told_its_total_still_starts_on_every_node(tmp_path, monkeypatch):
    job = {"SLURM_JOB_NUM_NODES": "2", "SLURM_NTASKS_PER_NODE": "3", "SLURM_CPUS_PER_TASK": "4"}
    write_lines(tmp_path / "srun", ["#!/bin/sh", 'echo "$@"', "exit 1"]).chmod(0o755)
    script = subprocess.run(
        [ROOT / "scripts/slurm/several-nodes.sbatch"],
        env={**job, "FAIRSEQ_CLS": "echo"},
        capture_output=True,
    )
    assert script.stdout == b"run --processes 6\n"
    for name, value in {**job, "PATH": str(tmp_path)}.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(UserError, match=r"--ntasks=6 .*--cpus-per-task=4"):
        run_fairseq("train", [], folder=tmp_path, log=tmp_path / "log", processes=6)
