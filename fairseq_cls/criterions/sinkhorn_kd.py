"""Cross-entropy plus a Sinkhorn divergence from the teacher (Nguyen and Luu 2022, eq. 9)."""

import math
from dataclasses import dataclass, field
from typing import Any

from fairseq.criterions import register_criterion
from fairseq.criterions.label_smoothed_cross_entropy import LabelSmoothedCrossEntropyCriterion
from fairseq.dataclass import ChoiceEnum, FairseqDataclass
from fairseq.logging import metrics
from omegaconf import II
from torch import Tensor

from fairseq_cls.errors import UserError
from fairseq_cls.losses import sinkhorn_divergence

_Solver: Any = ChoiceEnum(["annealed", "exact"])


@dataclass
class SinkhornKDConfig(FairseqDataclass):
    kd_weight: float = field(
        default=1.0,
        metadata={"help": "weight of the Sinkhorn divergence, per token and per dimension"},
    )
    sinkhorn_epsilon: float = field(
        default=0.0025, metadata={"help": "entropic regularisation, in units of squared distance"}
    )
    sinkhorn_iterations: int = field(default=14, metadata={"help": "annealed Sinkhorn updates"})
    sinkhorn_solver: _Solver = field(
        default="annealed", metadata={"help": "'exact' solves for epsilon = 0, on the CPU"}
    )
    label_smoothing: float = field(default=0.1, metadata={"help": "label smoothing; 0 for none"})
    sentence_avg: bool = II("optimization.sentence_avg")


@register_criterion("sinkhorn_kd", dataclass=SinkhornKDConfig)
class SinkhornKDCriterion(LabelSmoothedCrossEntropyCriterion):
    """loss per token = cross-entropy + weight * divergence / width

    The divergence grows with the width, so dividing by it lets one weight suit every size.
    """

    def __init__(self, cfg: SinkhornKDConfig, task: Any) -> None:
        super().__init__(task, cfg.sentence_avg, cfg.label_smoothing)
        if not 0 <= cfg.kd_weight < math.inf:
            raise UserError(f"--kd-weight is {cfg.kd_weight}. Give a number that is 0 or more.")
        if not (cfg.sinkhorn_epsilon > 0 and cfg.sinkhorn_iterations > 0):
            raise UserError("--sinkhorn-epsilon and --sinkhorn-iterations must be above 0.")
        self.weight = cfg.kd_weight
        self.solver_options: dict[str, Any] = {
            "epsilon": cfg.sinkhorn_epsilon,
            "iterations": cfg.sinkhorn_iterations,
            "solver": str(cfg.sinkhorn_solver),
        }

    def forward(
        self, model: Any, sample: dict[str, Any], reduce: bool = True
    ) -> tuple[Tensor, int, dict[str, Any]]:
        student = model(**sample["net_input"])
        teacher = model.run_teacher(sample["teacher_input"])
        cross_entropy, nll = self.compute_loss(model, student, sample)

        states, mask = student[1]["states"], sample["target"].ne(self.padding_idx)
        transport = sinkhorn_divergence(
            states, teacher.states, mask, teacher.mask, **self.solver_options
        )
        # Counted once for each token, like cross-entropy, since fairseq divides by their number.
        sinkhorn = (transport.value * mask.sum(dim=1)).sum() / states.size(-1)
        loss = cross_entropy + self.weight * sinkhorn

        sample_size = sample["nsentences" if self.sentence_avg else "ntokens"]
        logs = {
            "loss": loss.detach(),
            "nll_loss": nll.detach(),
            "cross_entropy": cross_entropy.detach(),
            "sinkhorn": sinkhorn.detach(),
            "marginal_error": transport.marginal_error.sum(),
            "ntokens": sample["ntokens"],
            "nsentences": sample["nsentences"],
            "sample_size": sample_size,
        }
        return loss, sample_size, logs

    @classmethod
    def reduce_metrics(cls, logging_outputs: list[dict[str, Any]]) -> None:
        super().reduce_metrics(logging_outputs)

        def log_mean(name: str, count: str, unit: float = 1) -> None:
            total, size = (sum(log.get(key, 0) for log in logging_outputs) for key in (name, count))
            metrics.log_scalar(name, total / size / unit, size, round=3)

        # fairseq logs the loss in bits. Its terms get the same scale, so that they add up to it.
        log_mean("cross_entropy", "sample_size", math.log(2))
        log_mean("sinkhorn", "sample_size", math.log(2))
        log_mean("marginal_error", "nsentences")
