"""A loss and a recipe of your own: draw the student's mean state towards the teacher's.

fairseq-cls run ncls mean-l1 --plugin examples/own_recipe.py --source-lang zh ...
"""

from dataclasses import dataclass
from typing import Any

from fairseq.criterions import register_criterion
from fairseq.dataclass import FairseqDataclass
from torch import Tensor

from fairseq_cls.criterions import TeachingCriterion
from fairseq_cls.recipes import recipe


@dataclass
class MeanL1Config(FairseqDataclass):
    l1_weight: float = 1.0  # becomes --l1-weight
    label_smoothing: float = 0.1


@register_criterion("mean_l1", dataclass=MeanL1Config)
class MeanL1(TeachingCriterion):
    terms = ("l1",)  # logged beside the loss

    def __init__(self, cfg: MeanL1Config, task: Any) -> None:
        super().__init__(task, sentence_avg=False, label_smoothing=cfg.label_smoothing)
        self.weight = cfg.l1_weight

    def forward(self, model: Any, sample: dict[str, Any], reduce: bool = True) -> Any:
        student = model(**sample["net_input"])
        teacher = model.run_teacher(sample["teacher_input"])
        cross_entropy, nll = self.compute_loss(model, student, sample)
        mask = sample["target"].ne(self.padding_idx)
        gap = mean(student[1]["states"], mask) - mean(teacher.states, teacher.mask)
        # fairseq divides by the number of tokens, so each row counts once for each of its own.
        l1 = (gap.abs().mean(dim=1) * mask.sum(dim=1) * teacher.mask.any(dim=1)).sum()
        return self.output(sample, cross_entropy + self.weight * l1, nll_loss=nll, l1=l1)


def mean(states: Tensor, mask: Tensor) -> Tensor:
    total = (states.float() * mask.unsqueeze(2)).sum(dim=1)  # fp32, also under --fp16
    return total / mask.sum(dim=1, keepdim=True).clamp(min=1)


@recipe("mean-l1")
def mean_l1(steps: Any) -> Any:
    return steps.student("--criterion", "mean_l1")
