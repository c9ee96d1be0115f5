"""The flags of one training step: the recipe's, its schedule's, and the user's changes."""

import importlib.util
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from fairseq_cls.runs.commands import USER_DIR
from fairseq_cls.stages.overrides import OFF, ON, take_count, with_changes
from fairseq_cls.stages.settings import Schedule, Settings
from fairseq_cls.tasks.summarization import TASK_NAME

STATES = ".states"
"""Beside the steps of a run that is not finished: what frozen layers have made of its text."""
_NEVER = 10**9
_WORLD_SIZE = "distributed-world-size"
_NO_EFFECT_ON_WEIGHTS = (
    *("log-interval", "log-format", "tensorboard-logdir", "wandb-project", "num-workers"),
    *("save-interval-minutes", "keep-interval-updates", "teacher-cache-gb", "state-cache"),
)


@dataclass(frozen=True)
class TrainingFlags:
    decisive: list[str]
    """Those that the weights depend on."""
    files: Mapping[str, Path]
    """The user's files that those name, by flag."""
    incidental: Mapping[str, str]
    updates: int
    processes: int

    def complete(self) -> list[str]:
        ours = {"user-dir": str(USER_DIR)}
        ours[_WORLD_SIZE] = str(self.processes)  # also for one, or fairseq takes every GPU
        if importlib.util.find_spec("tensorboard"):
            ours["tensorboard-logdir"] = "tensorboard"
        return with_changes(self.decisive, {**ours, **self.incidental})


def training_flags(
    own: Sequence[object],
    schedule: Schedule,
    rows: int,
    batch_size: int | None,
    settings: Settings,
    overrides: Mapping[str, str],
) -> TrainingFlags:
    changes = dict(overrides)
    incidental = {flag: changes.pop(flag) for flag in _NO_EFFECT_ON_WEIGHTS if flag in changes}
    if settings.precision:
        changes.setdefault(settings.precision, ON)
    if (processes := take_count(changes, _WORLD_SIZE, settings.processes) or 1) > 1:
        changes[_WORLD_SIZE] = str(processes)
    if changes.get("lr-scheduler", "polynomial_decay") != "polynomial_decay":
        changes.setdefault("total-num-update", OFF)
    files = {f: Path(v).resolve() for f, v in changes.items() if "/" in v and Path(v).exists()}
    changes |= {flag: str(path) for flag, path in files.items()}

    batch_size = take_count(changes, "batch-size", batch_size)
    batches = processes * (take_count(dict(changes), "update-freq", 1) or 1)
    updates = count_updates(schedule, rows, batch_size and batches * batch_size)
    updates = take_count(changes, "max-update", updates) or updates
    updates = min(updates, settings.max_update or updates)
    flags = [*own, *_schedule_flags(schedule, updates, batch_size, settings.seed)]
    return TrainingFlags(with_changes(flags, changes), files, incidental, updates, processes)


def count_updates(schedule: Schedule, rows: int, batch_size: int | None) -> int:
    """`batch_size` is the rows of a whole update."""
    if not (schedule.epochs and batch_size):
        return schedule.updates
    by_epochs = max(schedule.epochs * math.ceil(rows / batch_size), schedule.fewest_updates)
    return min(by_epochs, schedule.updates)


def _schedule_flags(
    schedule: Schedule, updates: int, batch_size: int | None, seed: int
) -> list[object]:
    """Warm up, decay linearly to the last update, and keep the checkpoint of the best ROUGE-1."""
    interval = max(math.ceil(updates / schedule.validations), 100)
    return [
        *("--task", TASK_NAME, "--seed", seed, "--max-update", updates),
        *(("--batch-size", batch_size) if batch_size else ()),
        *("--lr", schedule.lr, "--lr-scheduler", "polynomial_decay"),
        *("--warmup-updates", updates // 15, "--total-num-update", updates),
        *("--dropout", schedule.dropout, "--label-smoothing", 0.1, "--weight-decay", 0.01),
        *("--best-checkpoint-metric", "rouge1", "--save-dir", ".", "--no-epoch-checkpoints"),
        *("--save-interval-updates", interval, "--validate-interval-updates", interval),
        *("--save-interval", _NEVER, "--validate-interval", _NEVER, "--keep-interval-updates", 1),
        *("--log-format", "json", "--log-interval", 20, "--num-workers", 0),
    ]
