"""Cross-entropy plus a Sinkhorn divergence from the teacher (Nguyen and Luu 2022, eq. 9)."""

import logging
import math
from dataclasses import dataclass, field
from typing import Any

from fairseq.criterions import register_criterion
from fairseq.dataclass import ChoiceEnum, FairseqDataclass
from omegaconf import II

from fairseq_cls.criterions.teaching import CriterionOutput, TeachingCriterion, log_mean
from fairseq_cls.data.folder import DataFolder
from fairseq_cls.errors import UserError
from fairseq_cls.losses import sinkhorn_divergence
from fairseq_cls.losses.pooled import POOLED_DISTANCES, pooled_distance
from fairseq_cls.models.teacher_student import TeacherStudentModel
from fairseq_cls.store.trained import TrainedModel

logger = logging.getLogger(__name__)

_Solver: Any = ChoiceEnum(["annealed", "exact"])
_Distance: Any = ChoiceEnum(["sinkhorn", *POOLED_DISTANCES])
_Scale: Any = ChoiceEnum(["token", "summary"])


@dataclass
class SinkhornKDConfig(FairseqDataclass):
    kd_weight: float = field(
        default=1.0,
        metadata={"help": "weight of the Sinkhorn divergence, per token and per dimension"},
    )
    kd_distance: _Distance = field(
        default="sinkhorn", metadata={"help": "the others pool each summary's states into one"}
    )
    kd_scale: _Scale = field(
        default="token",
        metadata={"help": "'summary' adds the whole distance once to a summary's summed loss"},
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
class SinkhornKDCriterion(TeachingCriterion):
    """loss per token = cross-entropy + weight * divergence / width

    The divergence grows with the width, so dividing by it lets one weight suit every size.
    """

    terms = ("cross_entropy", "sinkhorn", "distance")

    def __init__(self, cfg: SinkhornKDConfig, task: Any) -> None:
        super().__init__(task, cfg.sentence_avg, cfg.label_smoothing)
        if not 0 <= cfg.kd_weight < math.inf:
            raise UserError(f"--kd-weight is {cfg.kd_weight}. Give a number that is 0 or more.")
        if not (cfg.sinkhorn_epsilon > 0 and cfg.sinkhorn_iterations > 0):
            raise UserError("--sinkhorn-epsilon and --sinkhorn-iterations must be above 0.")
        self.weight, self.distance = cfg.kd_weight, str(cfg.kd_distance)
        self.per_token = cfg.kd_scale == "token"
        self.solver_options: dict[str, Any] = {
            "epsilon": cfg.sinkhorn_epsilon,
            "iterations": cfg.sinkhorn_iterations,
            "solver": str(cfg.sinkhorn_solver),
        }

    def check_teacher(
        self, teacher: TrainedModel, student: TeacherStudentModel, folder: DataFolder
    ) -> None:
        if teacher.width != (width := student.decoder.output_embed_dim):
            raise UserError(
                f"The teacher {teacher.path} has decoder states of width {teacher.width}, and the "
                f"student's have width {width}. Leave out --arch and the size flags to match it."
            )
        if folder.roles["teacher_summary"] == folder.roles["summary"]:
            logger.warning(
                "The teacher reads the student's own summaries. "
                "If it writes another language, name that stream with --teacher-lang."
            )

    def forward(self, model: Any, sample: dict[str, Any], reduce: bool = True) -> CriterionOutput:
        teacher = model.run_teacher(sample["teacher_input"])
        student = model(**sample["net_input"])
        cross_entropy, nll = self.compute_loss(model, student, sample)

        states, mask = student[1]["states"], sample["target"].ne(self.padding_idx)
        sets = states, teacher.states, mask, teacher.mask
        if self.distance == "sinkhorn":
            name, (distance, error) = "sinkhorn", sinkhorn_divergence(*sets, **self.solver_options)
            logs, width = {"marginal_error": error.sum()}, states.size(-1)
        else:
            name, distance, logs, width = "distance", pooled_distance(*sets, self.distance), {}, 1
        # Counted once for each token, like cross-entropy, since fairseq divides by their number.
        term = (distance * mask.sum(dim=1)).sum() / width if self.per_token else distance.sum()
        logs |= {name: term, "nll_loss": nll, "cross_entropy": cross_entropy}
        return self.output(sample, cross_entropy + self.weight * term, **logs)

    @classmethod
    def reduce_metrics(cls, logging_outputs: list[dict[str, Any]]) -> None:
        super().reduce_metrics(logging_outputs)
        log_mean(logging_outputs, "marginal_error", "nsentences")
