"""One fairseq-train command: its schedule, and its progress as read from its log."""

import json
import logging
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tqdm import tqdm

from fairseq_cls.recipes.commands import USER_DIR, run_fairseq
from fairseq_cls.recipes.presets import Schedule
from fairseq_cls.tasks.summarization import TASK_NAME

logger = logging.getLogger(__name__)

BEST_CHECKPOINT = "checkpoint_best.pt"
_FEWEST_UPDATES = 300  # a few rows need many passes
_VALIDATIONS = 6
_NEVER = 10**9


def count_updates(schedule: Schedule, rows: int, batch_size: int, cap: int | None) -> int:
    by_epochs = max(schedule.epochs * math.ceil(rows / batch_size), _FEWEST_UPDATES)
    return min(by_epochs, schedule.updates, cap or _NEVER)


def schedule_flags(schedule: Schedule, updates: int, batch_size: int, seed: int) -> list[object]:
    """Warm up, decay linearly to the last update, and keep the checkpoint of the best ROUGE-1."""
    interval = max(math.ceil(updates / _VALIDATIONS), 100)
    return [
        *("--task", TASK_NAME, "--seed", seed, "--max-update", updates, "--batch-size", batch_size),
        *("--lr", schedule.lr, "--lr-scheduler", "polynomial_decay"),
        *("--warmup-updates", updates // 15, "--total-num-update", updates),
        *("--dropout", schedule.dropout, "--label-smoothing", 0.1, "--weight-decay", 0.01),
        *("--best-checkpoint-metric", "rouge1", "--save-dir", ".", "--no-epoch-checkpoints"),
        *("--save-interval-updates", interval, "--validate-interval-updates", interval),
        *("--save-interval", _NEVER, "--validate-interval", _NEVER, "--keep-interval-updates", 1),
        *("--log-format", "json", "--log-interval", 20, "--num-workers", 0),
    ]


def train(folder: Path, arguments: Sequence[object], updates: int) -> None:
    """Train in `folder`, carrying on from any checkpoint that an earlier attempt left there."""
    with tqdm(total=updates, desc="training", unit="update", leave=False, disable=None) as bar:
        run_fairseq(
            "train",
            [*arguments, "--user-dir", USER_DIR],
            folder=folder,
            log=folder / "train.log",
            on_line=lambda line: _show_progress(line, bar, updates),
        )
    for checkpoint in folder.glob("checkpoint_*_*.pt"):
        checkpoint.unlink()  # a copy of the last one


def _show_progress(line: str, bar: "tqdm[Any]", updates: int) -> None:
    fields = line.split(" | ", 3)
    if len(fields) < 4:
        return
    _, level, source, message = fields
    if source == "train_inner":
        stats = json.loads(message)
        terms = {name: stats[name] for name in ("loss", "sinkhorn", "attention") if name in stats}
        bar.set_postfix(terms, refresh=False)
        bar.update(int(stats["num_updates"]) - bar.n)
    elif source == "valid":
        stats = json.loads(message)
        logger.info(
            "  update %s of %d: validation loss %s, ROUGE-1 %s",
            *(stats["valid_num_updates"], updates, stats["valid_loss"], stats["valid_rouge1"]),
        )
    elif level == "WARNING" and source.startswith("fairseq_cls."):
        logger.warning("  %s", message)
