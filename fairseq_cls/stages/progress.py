"""Running one fairseq-train command, with its progress as read from its log."""

import json
import logging
import re
from pathlib import Path
from typing import Any

from tqdm import tqdm

from fairseq_cls.errors import UserError
from fairseq_cls.inference.device import choose_device, release_memory
from fairseq_cls.runs.commands import run_fairseq
from fairseq_cls.stages.training_flags import TrainingFlags

logger = logging.getLogger(__name__)


def train(folder: Path, name: str, flags: TrainingFlags) -> None:
    """Train in `folder`, carrying on from any checkpoint that an earlier attempt left there."""
    updates = flags.updates
    release_memory()
    # Decided here, since a child that asks in another way can get another answer.
    device = ["--cpu"] if choose_device().type == "cpu" else []
    with tqdm(total=updates, desc="training", unit="update", leave=False, disable=None) as bar:
        try:
            run_fairseq(
                "train",
                flags.complete(),
                folder=folder,
                log=folder / "train.log",
                processes=flags.processes,
                device=device,
                on_line=lambda line: _show_progress(line, bar, updates),
            )
        except UserError as error:
            raise UserError(str(error).replace("--set STEP.", f"--set {name}.")) from None
    for checkpoint in folder.glob("checkpoint_[0-9]*_*[0-9].pt"):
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
