"""Fused Adam, with a learning rate of its own for a pretrained encoder."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import torch
from fairseq.optim import adam, register_optimizer
from torch.nn import Parameter

from fairseq_cls.errors import UserError, check_range
from fairseq_cls.models.kind import PRETRAINED_ENCODER

OPTIMIZER_NAME = "adam_two_rates"


@dataclass
class TwoRatesConfig(adam.FairseqAdamConfig):
    encoder_lr: float = field(
        default=2e-5,
        metadata={"help": "the peak rate of a pretrained encoder; it follows the schedule of --lr"},
    )


class _FusedAdam(torch.optim.AdamW):
    supports_flat_params = True

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """One of fairseq's Adam has the same moments, and lacks torch's own settings."""
        groups = [{**self.defaults, **group} for group in state_dict["param_groups"]]
        super().load_state_dict({**state_dict, "param_groups": groups})


@register_optimizer(OPTIMIZER_NAME, dataclass=TwoRatesConfig)
class FairseqAdam(adam.FairseqAdam):
    """It has the name of fairseq's Adam, so that each can resume the other's state."""

    def __init__(self, cfg: TwoRatesConfig, params: Iterable[Parameter]) -> None:
        pretrained, new = groups = list[Parameter](), list[Parameter]()
        for each in params:
            groups[getattr(each, "param_group", None) != PRETRAINED_ENCODER].append(each)
        super().__init__(cfg, [{"params": group} for group in (new, pretrained) if group])
        is_fairseqs = cfg.use_old_adam or cfg.fp16_adam_stats
        if not is_fairseqs and all(each.dtype == torch.float32 for each in self.params):
            fused = [{"params": group["params"]} for group in self.param_groups]
            self._optimizer = _FusedAdam(fused, **self.optimizer_config, fused=True)
        check_range("--encoder-lr", cfg.encoder_lr, 0)
        if pretrained and not cfg.lr[0] > 0:
            raise UserError("--lr must be above 0, since --encoder-lr follows its schedule.")
        self._scales = [1, cfg.encoder_lr / cfg.lr[0]] if pretrained else [1]
        self.set_lr(cfg.lr[0])

    def clip_grad_norm(self, max_norm: float, aggregate_norm_fn: Any = None) -> Any:
        """fairseq starts a kernel for each parameter's norm."""
        if aggregate_norm_fn or not isinstance(self.optimizer, _FusedAdam):
            return super().clip_grad_norm(max_norm, aggregate_norm_fn)
        gradients = [each.grad for each in self.params if each.grad is not None]
        norm = torch.nn.utils.get_total_norm(gradients, foreach=True)
        if max_norm > 0:
            torch.nn.utils.clip_grads_with_norm_(self.params, max_norm, norm, foreach=True)
        return norm

    def set_lr(self, lr: float) -> None:
        for group, scale in zip(self.param_groups, self._scales, strict=True):
            group["lr"] = lr * scale
