"""One fairseq-train command: its schedule, and its progress as read from its log."""

import importlib.util
import json
import logging
import math
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from tqdm import tqdm

from fairseq_cls.errors import UserError
from fairseq_cls.recipes.commands import USER_DIR, run_fairseq
from fairseq_cls.recipes.overrides import with_changes
from fairseq_cls.recipes.presets import Schedule
from fairseq_cls.tasks.summarization import TASK_NAME

logger = logging.getLogger(__name__)

_FEWEST_UPDATES = 300  # a few rows need many passes
_VALIDATIONS = 6
_NEVER = 10**9
WORLD_SIZE = "distributed-world-size"
NO_EFFECT_ON_WEIGHTS = (
    *("log-interval", "log-format", "tensorboard-logdir", "wandb-project", "num-workers"),
    *("save-interval-minutes", "keep-interval-updates"),
)


def count_updates(schedule: Schedule, rows: int, batch_size: int | None) -> int:
    """`batch_size` is the rows of a whole update."""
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


def whole_command(arguments: Sequence[str], incidental: Mapping[str, str]) -> list[str]:
    """With the flags that a step's name does not depend on."""
    ours = {"user-dir": str(USER_DIR)}
    if f"--{WORLD_SIZE}" not in arguments:
        ours[WORLD_SIZE] = "1"  # fairseq would take every GPU, and so change the batch
    if importlib.util.find_spec("tensorboard"):
        ours["tensorboard-logdir"] = "tensorboard"
    return with_changes(arguments, {**ours, **incidental})


def train(folder: Path, name: str, arguments: Sequence[str], updates: int) -> None:
    """Train in `folder`, carrying on from any checkpoint that an earlier attempt left there."""
    with tqdm(total=updates, desc="training", unit="update", leave=False, disable=None) as bar:
        try:
            run_fairseq(
                "train",
                arguments,
                folder=folder,
                log=folder / "train.log",
                processes=int(arguments[arguments.index(f"--{WORLD_SIZE}") + 1]),
                on_line=lambda line: _show_progress(line, bar, updates),
            )
        except UserError as error:
            raise UserError(str(error).replace("--set STEP.", f"--set {name}.")) from None
    for checkpoint in folder.glob("checkpoint_*_*.pt"):
        checkpoint.unlink()


def chosen_checkpoint(folder: Path) -> Path:
    """There is no best one if --set turned validation off."""
    best = folder / "checkpoint_best.pt"
    return best if best.exists() else folder / "checkpoint_last.pt"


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
    elif resumed := re.match(r"Loaded checkpoint .* @ (\d+) updates", message):
        logger.info("  carrying on from update %s", resumed[1])
    elif level == "WARNING" and source.startswith("fairseq_cls."):
        logger.warning("  %s", message)
