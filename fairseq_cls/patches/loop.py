"""Around fairseq-train's loop: saving by the clock or on a signal, and resuming exactly."""

import functools
import logging
import sys
import time
from collections.abc import Callable, Mapping
from typing import Any

import torch
from fairseq import checkpoint_utils
from torch import distributed

from fairseq_cls import stopping
from fairseq_cls.patches import saving

logger = logging.getLogger(__name__)

_PROGRAM = "fairseq_cli.train"
_Outcome = tuple[list[float | None], bool]


def is_training() -> bool:
    return _PROGRAM in sys.modules


def take_over(save_interval_minutes: float) -> None:
    """Does nothing unless this process is fairseq-train."""
    program: Any = sys.modules.get(_PROGRAM)
    if program and not isinstance(program.validate_and_save, _Saver):
        program.train = functools.partial(_unless_finished, program.train)
        program.validate_and_save = _Saver(program.validate_and_save, 60 * save_interval_minutes)
        saving.save_atomically()


def patience_state() -> dict[str, Any]:
    """fairseq counts the validations with no gain on a function, and saves neither figure."""
    return dict(vars(sys.modules[_PROGRAM].should_stop_early)) if is_training() else {}


def restore_patience(state: Mapping[str, Any]) -> None:
    if is_training():
        vars(sys.modules[_PROGRAM].should_stop_early).update(state)


def _unless_finished(
    train: Callable[..., _Outcome], cfg: Any, trainer: Any, *more: Any
) -> _Outcome:
    """fairseq would do one more update each time that a finished training is run again."""
    if (
        0 < cfg.optimization.max_update <= trainer.get_num_updates()
        or 0 < cfg.checkpoint.patience <= patience_state().get("num_runs", 0)
    ):
        logger.info("This training had finished.")
        return [None], True
    stopping.note_from_now_on()
    return train(cfg, trainer, *more)


class _Saver:
    """Its saves are not validated, so that they change neither the best checkpoint nor patience."""

    def __init__(self, validate_and_save: Callable[..., _Outcome], seconds: float) -> None:
        self._validate_and_save, self._seconds = validate_and_save, seconds
        self._saved_at = time.monotonic()

    def __call__(self, cfg: Any, trainer: Any, task: Any, epoch_itr: Any, *more: Any) -> _Outcome:
        losses, finished = self._validate_and_save(cfg, trainer, task, epoch_itr, *more)
        if finished:
            return losses, finished
        due = 0 < self._seconds <= time.monotonic() - self._saved_at
        stop = bool(stopping.received)
        if distributed.is_initialized():  # a signal reaches each process at another moment
            votes = torch.tensor([due, stop], dtype=torch.int, device=trainer.device)
            distributed.all_reduce(votes)
            due, stop = map(bool, votes.tolist())
        if due or stop:
            checkpoint_utils.save_checkpoint(cfg.checkpoint, trainer, epoch_itr, None)
            self._saved_at = time.monotonic()
        if stop:
            if distributed.is_initialized():
                distributed.barrier()  # one that left early would get the saving one killed
            if trainer.is_data_parallel_master:
                logger.warning("%s at update %d.", stopping.SAVED, trainer.get_num_updates())
            sys.exit(stopping.STOPPED)
        return losses, finished
