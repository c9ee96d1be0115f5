"""Learning the teacher's distribution of the next word (Duan et al. 2019, eq. 1)."""

from fairseq_cls.criterions.term import Batch, LossTerm, Sums, register_term
from fairseq_cls.criterions.terms.cross_entropy import CrossEntropyOptions, smoothed_loss
from fairseq_cls.data.dataset import PAD
from fairseq_cls.losses.generation import generation_loss
from fairseq_cls.models.teacher import TeacherOutput
from fairseq_cls.models.teacher_student import NetworkOutput


@register_term("generation")
class Generation(LossTerm):
    options = CrossEntropyOptions
    needs_logits = compares_positions = True

    def __call__(self, batch: Batch, student: NetworkOutput, teacher: TeacherOutput) -> Sums:
        assert teacher.logits is not None
        soft = generation_loss(student.log_probs, teacher.logits)
        loss = soft.cross_entropy.where(teacher.mask, 0).sum()
        if not teacher.mask.equal(student.mask):  # rows with no document for the teacher
            untaught = batch["target"].masked_fill(teacher.mask, PAD)
            loss = loss + smoothed_loss(student.log_probs, untaught, self.cfg)
        return {self.name: loss, "kl": soft.kl.where(teacher.mask, 0).sum()}
