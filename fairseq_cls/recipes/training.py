"""One fairseq-train command: its schedule, and its progress as read from its log."""

import json
import logging
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tqdm import tqdm

from fairseq_cls.recipes.commands import USER_DIR, command_line, run_fairseq
from fairseq_cls.recipes.presets import Schedule
from fairseq_cls.tasks.summarization import TASK_NAME

logger = logging.getLogger(__name__)

_FEWEST_UPDATES = 300  # a few rows need many passes
_VALIDATIONS = 6
_NEVER = 10**9


def count_updates(schedule: Schedule, rows: int, batch_size: int | None) -> int:
    if not (schedule.epochs and batch_size):
        return schedule.updates
    by_epochs = max(schedule.epochs * math.ceil(rows / batch_size), _FEWEST_UPDATES)
    return min(by_epochs, schedule.updates)


def schedule_flags(
    schedule: Schedule, updates: int, batch_size: int | None, seed: int
) -> list[object]:
    """Warm up, decay linearly to the last update, and keep the checkpoint of the best ROUGE-1."""
    interval = max(math.ceil(updates / _VALIDATIONS), 100)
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


def commands(arguments: Sequence[object]) -> list[list[str]]:
    return [command_line("train", _with_user_dir(arguments))]


def train(folder: Path, arguments: Sequence[object], updates: int) -> None:
    """Train in `folder`, carrying on from any checkpoint that an earlier attempt left there."""
    with tqdm(total=updates, desc="training", unit="update", leave=False, disable=None) as bar:
        run_fairseq(
            "train",
            _with_user_dir(arguments),
            folder=folder,
            log=folder / "train.log",
            on_line=lambda line: _show_progress(line, bar, updates),
        )
    for checkpoint in folder.glob("checkpoint_*_*.pt"):
        checkpoint.unlink()  # a copy of the last one


def chosen_checkpoint(folder: Path) -> Path:
    """There is no best one if --set turned validation off."""
    best = folder / "checkpoint_best.pt"
    return best if best.exists() else folder / "checkpoint_last.pt"


def _with_user_dir(arguments: Sequence[object]) -> list[object]:
    return [*arguments, "--user-dir", USER_DIR]


def _show_progress(line: str, bar: "tqdm[Any]", updates: int) -> None:
    fields = line.split(" | ", 3)
    if len(fields) < 4:
        return
    _, level, source, message = fields
    is_json = message.startswith("{")  # --set can change the log's format
    if source == "train_inner" and is_json:
        stats = json.loads(message)
        terms = {name: stats[name] for name in ("loss", "sinkhorn", "attention") if name in stats}
        bar.set_postfix(terms, refresh=False)
        bar.update(int(stats["num_updates"]) - bar.n)
    elif source == "valid" and is_json:
        stats = json.loads(message)
        logger.info(
            "  update %s of %d: validation loss %s, ROUGE-1 %s",
            *(stats["valid_num_updates"], updates, stats["valid_loss"]),
            stats.get("valid_rouge1", "not measured"),
        )
    elif level == "WARNING" and source.startswith("fairseq_cls."):
        logger.warning("  %s", message)
