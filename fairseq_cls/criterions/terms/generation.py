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
    compares_positions = True

    def __call__(self, batch: Batch, student: NetworkOutput, teacher: TeacherOutput) -> Sums:
        pack, log_probs = student.packing.pack, student.packed_log_probs
        logits = teacher.output_layer(pack(teacher.features), log_probs.size(1))
        soft = generation_loss(log_probs, logits)
        is_taught = pack(teacher.mask)
        loss, kl = (each.where(is_taught, 0).sum() for each in soft)
        # A row with no document for the teacher learns its gold summary. A GPU would wait to look.
        if not (log_probs.is_cpu and teacher.mask.equal(student.mask)):
            untaught = pack(batch["target"].masked_fill(teacher.mask, PAD))
            loss = loss + smoothed_loss(log_probs, untaught, self.cfg)
        return {self.name: loss, "kl": kl}
