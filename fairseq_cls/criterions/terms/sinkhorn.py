"""Drawing the student's states towards the teacher's (Nguyen and Luu 2022, eq. 7)."""

import logging
from dataclasses import dataclass
from typing import Any

from fairseq.dataclass import ChoiceEnum, FairseqDataclass

from fairseq_cls.criterions.term import Batch, LossTerm, Sums, option, register_term
from fairseq_cls.data.folder import STUDENT_ROLES, DataFolder
from fairseq_cls.defaults import DISTANCES
from fairseq_cls.errors import UserError
from fairseq_cls.losses.pooled import pooled_distance
from fairseq_cls.losses.sinkhorn import EPSILON, ITERATIONS, sinkhorn_divergence
from fairseq_cls.models.teacher import TeacherOutput
from fairseq_cls.models.teacher_student import NetworkOutput, TeacherStudentModel

logger = logging.getLogger(__name__)

_Solver: Any = ChoiceEnum(["annealed", "exact"])
_Distance: Any = ChoiceEnum(list(DISTANCES))
_Scale: Any = ChoiceEnum(["token", "summary"])


@dataclass
class SinkhornOptions(FairseqDataclass):
    kd_distance: _Distance = option("sinkhorn", "the others pool each summary's states into one")
    kd_scale: _Scale = option("token", "'summary' adds the whole distance once to a summary's loss")
    sinkhorn_epsilon: float = option(EPSILON, "entropic regularisation, as a squared distance")
    sinkhorn_iterations: int = option(ITERATIONS, "annealed Sinkhorn updates")
    sinkhorn_solver: _Solver = option("annealed", "'exact' solves for epsilon = 0, on the CPU")


@register_term("sinkhorn")
class Sinkhorn(LossTerm):
    """The divergence grows with the width, so dividing by it lets one weight suit every size."""

    options = SinkhornOptions
    per_row = ("marginal_error",)
    allows_sampled_softmax = True

    def prepare(self, student: TeacherStudentModel, teacher: Any, folder: DataFolder) -> None:
        if not (self.cfg.sinkhorn_epsilon > 0 and self.cfg.sinkhorn_iterations > 0):
            raise UserError("--sinkhorn-epsilon and --sinkhorn-iterations must be above 0.")
        if teacher.width != (width := student.decoder.output_embed_dim):
            raise UserError(
                f"The teacher {teacher.path} has decoder states of width {teacher.width}, and the "
                f"student's have width {width}. Leave out --arch and the size flags to match it."
            )
        if [folder.roles[role] for role in self.roles] == [folder.roles[r] for r in STUDENT_ROLES]:
            logger.warning(
                "The teacher reads the student's own summaries. "
                "If it writes another language, name that stream with --teacher-lang."
            )

    def __call__(self, batch: Batch, student: NetworkOutput, teacher: TeacherOutput) -> Sums:
        cfg, sets = self.cfg, (student.states, teacher.states, student.mask, teacher.mask)
        if cfg.kd_distance == "sinkhorn":
            solver: Any = str(cfg.sinkhorn_solver)
            distance, error = sinkhorn_divergence(
                *sets, cfg.sinkhorn_epsilon, iterations=cfg.sinkhorn_iterations, solver=solver
            )
            name, width, logs = self.name, student.states.size(-1), {"marginal_error": error.sum()}
        else:
            distance = pooled_distance(*sets, str(cfg.kd_distance))
            name, width, logs = "distance", 1, {}
        if cfg.kd_scale == "summary":
            return {name: distance.sum(), **logs}
        # Counted once for each token, like cross-entropy, since fairseq divides by their number.
        return {name: (distance * student.mask.sum(dim=1)).sum() / width, **logs}
