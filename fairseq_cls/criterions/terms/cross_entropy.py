"""Learning gold text: the student's summary, or that of an auxiliary network."""

from dataclasses import dataclass
from typing import Any

from fairseq.criterions.label_smoothed_cross_entropy import label_smoothed_nll_loss
from fairseq.dataclass import FairseqDataclass
from torch import Tensor

from fairseq_cls.criterions.term import Batch, LossTerm, Sums, option, register_term
from fairseq_cls.data.dataset import PAD
from fairseq_cls.data.folder import TEACHER_ROLES, DataFolder
from fairseq_cls.errors import UserError
from fairseq_cls.models.teacher_student import AUXILIARY, NetworkOutput, TeacherStudentModel


@dataclass
class CrossEntropyOptions(FairseqDataclass):
    label_smoothing: float = option(0.1, "wherever a gold summary is learned; 0 for none")


@register_term("cross_entropy")
class CrossEntropy(LossTerm):
    options = CrossEntropyOptions
    needs_teacher, allows_sampled_softmax = False, True

    def __call__(self, batch: Batch, student: NetworkOutput, teacher: Any) -> Sums:
        target = student.places(batch["target"])
        return {self.name: smoothed_loss(student.packed_log_probs, target, self.cfg)}


def smoothed_loss(log_probs: Tensor, target: Tensor, cfg: Any) -> Tensor:
    """Summed over what is no padding in `target`."""
    loss: Tensor = label_smoothed_nll_loss(log_probs, target, cfg.label_smoothing, PAD)[0]
    return loss


class _Auxiliary(CrossEntropy):
    """It learns the teacher's streams. Validation leaves it out."""

    adds_network = True

    def __call__(self, batch: Batch, student: NetworkOutput, teacher: Any) -> Sums:
        if student.auxiliary is None:
            return {}
        target = batch["teacher_target"]
        written = target.ne(PAD).sum(dim=1, keepdim=True) > 1  # not just an end mark
        return {AUXILIARY: smoothed_loss(student.auxiliary, target.where(written, PAD), self.cfg)}


@register_term("second_decoder")
class SecondDecoder(_Auxiliary):
    """It writes the source-language summary (Zhu et al. 2019)."""

    def prepare(self, student: TeacherStudentModel, teacher: Any, folder: DataFolder) -> None:
        ours, theirs = folder.codec("summary"), folder.codec("teacher_summary")
        if ours is theirs or ours.vocabulary.symbols != theirs.vocabulary.symbols:
            raise UserError(
                f"ncls_ms needs summaries in two languages with one dictionary, and {folder.path} "
                "has none. Make it with fairseq-cls prepare, or name them with --teacher-lang."
            )
        student.add_second_decoder()


@register_term("translation")
class Translation(_Auxiliary):
    """A translator writes the summarizer's language, with its embeddings (Cheng et al. 2017)."""

    def prepare(self, student: TeacherStudentModel, teacher: Any, folder: DataFolder) -> None:
        (read, written), document = map(folder.codec, TEACHER_ROLES), folder.codec("document")
        if read is document or written.vocabulary != document.vocabulary:
            raise UserError(
                f"pivot needs parallel text beside the summaries, and {folder.path} has none. "
                "Use the data of fairseq-cls run pivot."
            )
        student.add_translator(read.dictionary)
