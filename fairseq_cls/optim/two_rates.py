"""Adam with a learning rate of its own for a pretrained encoder."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

import torch
from fairseq.optim import adam, register_optimizer
from torch.nn import Parameter

from fairseq_cls.errors import UserError, check_range
from fairseq_cls.models.kind import ALL_PRETRAINED, PRETRAINED_ENCODER

OPTIMIZER_NAME = "adam_two_rates"


@dataclass
class TwoRatesConfig(adam.FairseqAdamConfig):
    encoder_lr: float = field(
        default=2e-5,
        metadata={"help": "the peak rate of a pretrained encoder; it follows the schedule of --lr"},
    )


@register_optimizer(OPTIMIZER_NAME, dataclass=TwoRatesConfig)
class FairseqAdam(adam.FairseqAdam):
    """With no pretrained encoder this is fairseq's Adam, whose name lets it resume its state."""

    def __init__(self, cfg: TwoRatesConfig, params: Iterable[Parameter]) -> None:
        groups = defaultdict[str | None, list[Parameter]](list)
        for each in params:
            groups[getattr(each, "param_group", None)].append(each)
        pretrained = groups.pop(PRETRAINED_ENCODER, [])
        new = [each for group in groups.values() for each in group]
        super().__init__(cfg, [{"params": group} for group in (new, pretrained) if group])
        if groups.keys() == {ALL_PRETRAINED} and new[0].dtype == torch.float32:
            # fairseq's own Adam would add a tenth to each update.
            self._optimizer = torch.optim.AdamW(new, **self.optimizer_config, fused=True)
        check_range("--encoder-lr", cfg.encoder_lr, 0)
        if pretrained and not cfg.lr[0] > 0:
            raise UserError("--lr must be above 0, since --encoder-lr follows its schedule.")
        self._scales = [1, cfg.encoder_lr / cfg.lr[0]] if pretrained else [1]
        self.set_lr(cfg.lr[0])

    def set_lr(self, lr: float) -> None:
        for group, scale in zip(self.param_groups, self._scales, strict=True):
            group["lr"] = lr * scale
