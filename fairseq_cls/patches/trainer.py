"""fairseq's Trainer, with advice where training cannot go on."""

import logging
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from fairseq import trainer
from fairseq.optim.amp_optimizer import AMPOptimizer

from fairseq_cls.errors import UserError, is_out_of_memory
from fairseq_cls.hardware.precision import has_fast_bf16
from fairseq_cls.patches import loop

logger = logging.getLogger(__name__)


def install(our_task: type) -> None:
    """Programs bind the name of fairseq's class before any plugin loads, so the class chooses."""

    def choose(cls: type, cfg: Any, task: Any, *_: Any, **__: Any) -> Any:
        is_ours = cls is trainer.Trainer and isinstance(task, our_task)
        return object.__new__(Trainer if is_ours else cls)

    trainer.Trainer.__new__ = choose
    AMPOptimizer.step = _step_with_amp


def _step_with_amp(self: Any) -> None:
    """fairseq steps its wrapper, whose gradients the scaler then unscales for a second time."""
    self.scaler.step(self.optimizer)
    self.scaler.update()


class _Overflow(Exception):
    """fairseq's handling of an OverflowError needs a GPU."""


class Trainer(trainer.Trainer):
    def __init__(self, cfg: Any, task: Any, model: Any, *others: Any, **more: Any) -> None:
        common, networks = cfg.common, model.with_teachers
        if (common.fp16 or common.amp) and any(each.kind.overflows_fp16 for each in networks):
            logger.warning("T5 and mT5 overflow in fp16, so --fp16 and --amp are ignored.")
            common.fp16 = common.memory_efficient_fp16 = common.amp = False
            cfg.distributed_training.fp16 = cfg.distributed_training.memory_efficient_fp16 = False
        super().__init__(cfg, task, model, *others, **more)
        is_chosen = task.cfg.fp32 or common.fp16 or common.bf16 or common.amp
        if not is_chosen and has_fast_bf16(self.device):
            logger.info("Matrices are multiplied in bf16. --fp32 turns that off.")
            for network in networks:
                network.multiplies_in_bf16 = True
        loop.take_over(task.cfg.save_interval_minutes)
        # One flat gradient would merge the two learning rates, and fairseq puts it on a GPU.
        groups = {getattr(each, "param_group", None) for each in model.parameters()}
        if len(groups) > 1 or not self.cuda:
            cfg.common.fp16_no_flatten_grads = True

    def train_step(self, samples: Sequence[Any], raise_oom: bool = False) -> Any:
        # If a process's last batch is a stand-in, fairseq forgets the size of its real ones.
        samples = sorted(samples, key=bool)
        if self.device.type == "cpu":
            samples = [part for each in samples for part in self.task.parts_on_a_cpu(each)]
        with self._advice():
            try:
                return super().train_step(samples, raise_oom)
            except _Overflow as overflow:
                logger.info("The gradient overflowed and is ignored, %s", overflow)
                self.zero_grad()
                return None

    def valid_step(self, sample: Any, raise_oom: bool = False) -> Any:
        with self._advice():
            return super().valid_step(sample, raise_oom)

    def clip_grad_norm(self, clip_norm: float) -> Any:
        """Raises past fairseq, which would save the ruined model and run the batch again."""
        try:
            norm = super().clip_grad_norm(clip_norm)
        except FloatingPointError:  # the loss scale is at its minimum
            raise self._diverged() from None
        except OverflowError as error:
            if self.cuda:
                raise
            raise _Overflow(error) from None
        if not (self.cuda and self.cfg.common.amp) and not math.isfinite(norm):
            raise self._diverged()
        return norm

    def save_checkpoint(self, filename: str, extra_state: Any) -> Any:
        is_crash = Path(filename).name == "crash.pt"  # as large as any, and never resumed
        return None if is_crash else super().save_checkpoint(filename, extra_state)

    def _log_oom(self, error: BaseException) -> None:
        """fairseq would skip the batch, and so never train on the longest rows."""
        raise self._out_of_memory() from None

    @contextmanager
    def _advice(self) -> Iterator[None]:
        try:
            yield
        except FloatingPointError as error:
            if "inconsistent between workers" in str(error):
                raise
            raise self._diverged() from None
        except (RuntimeError, MemoryError) as error:
            if is_out_of_memory(error):
                raise self._out_of_memory() from None
            raise

    def _out_of_memory(self) -> UserError:
        dataset, frequency = self.cfg.dataset, 2 * self.cfg.optimization.update_freq[-1]
        flag = "max-tokens" if dataset.max_tokens else "batch-size"
        if (size := (dataset.max_tokens or dataset.batch_size) // 2) == 0:
            return UserError("Out of memory with one row a batch. Lower --max-source-length.")
        return UserError(
            f"Out of memory. Try --{flag} {size} --update-freq {frequency}, which keeps the rows "
            f"of an update; in fairseq-cls run, --set STEP.{flag}={size} --set "
            f"STEP.update-freq={frequency}. --checkpoint-activations and a lower "
            "--max-source-length help too."
        )

    def _diverged(self) -> UserError:
        rate, common = self.cfg.optimization.lr[0] / 4, self.cfg.common
        half = " or leave out --fp16 and --amp, or use --bf16" * (common.fp16 or common.amp)
        return UserError(
            f"Training diverged after update {self.get_num_updates()}: the loss or its gradient "
            f"is not finite. Checkpoints from before that are kept. Try --lr {rate:g} (in "
            f"fairseq-cls run, --set STEP.lr={rate:g}), or raise --warmup-updates{half}."
        )
