"""Criteria that train a second network beside the summarizer, on the teacher's streams."""

from dataclasses import dataclass, field
from typing import Any

from fairseq.criterions import register_criterion
from fairseq.dataclass import FairseqDataclass
from omegaconf import II

from fairseq_cls.criterions.teaching import CriterionOutput, SummingCriterion
from fairseq_cls.data.folder import DataFolder
from fairseq_cls.errors import UserError
from fairseq_cls.models.teacher_student import TeacherStudentModel


@dataclass
class CompanionConfig(FairseqDataclass):
    label_smoothing: float = field(default=0.1, metadata={"help": "label smoothing; 0 for none"})
    sentence_avg: bool = II("optimization.sentence_avg")


class CompanionCriterion(SummingCriterion):
    """The two cross-entropies weigh the same. Validation judges the summarizer alone."""

    terms = ("cross_entropy", "companion")

    def __init__(self, cfg: CompanionConfig, task: Any) -> None:
        super().__init__(task, cfg.sentence_avg, cfg.label_smoothing)

    def add_companion(self, model: TeacherStudentModel, folder: DataFolder) -> None:
        raise NotImplementedError

    def forward(self, model: Any, sample: dict[str, Any], reduce: bool = True) -> CriterionOutput:
        inputs = sample["teacher_input"] if model.training else None
        output = model(**sample["net_input"], companion_input=inputs)
        loss, nll = self.compute_loss(model, output, sample)
        if inputs is None:
            return self.output(sample, loss, nll_loss=nll)
        target = sample["teacher_target"]
        written = target.ne(self.padding_idx).sum(dim=1, keepdim=True) > 1  # not just an end mark
        other = {"target": target.where(written, self.padding_idx)}
        companion, _ = self.compute_loss(model, (output[1]["companion"], None), other)
        terms = {"cross_entropy": loss, "companion": companion}
        return self.output(sample, loss + companion, nll_loss=nll, **terms)


@register_criterion("ncls_ms", dataclass=CompanionConfig)
class TwoDecodersCriterion(CompanionCriterion):
    """A second decoder writes the source-language summary (Zhu et al. 2019)."""

    def add_companion(self, model: TeacherStudentModel, folder: DataFolder) -> None:
        ours, theirs = folder.codec("summary"), folder.codec("teacher_summary")
        if ours is theirs or ours.vocabulary.symbols != theirs.vocabulary.symbols:
            raise UserError(
                f"ncls_ms needs summaries in two languages with one dictionary, and {folder.path} "
                "has none. Make it with fairseq-cls prepare, or name them with --teacher-lang."
            )
        model.add_second_decoder()


@register_criterion("pivot", dataclass=CompanionConfig)
class PivotCriterion(CompanionCriterion):
    """A translator writes the summarizer's language, with its embeddings (Cheng et al. 2017)."""

    def add_companion(self, model: TeacherStudentModel, folder: DataFolder) -> None:
        read, written = folder.codec("teacher_document"), folder.codec("teacher_summary")
        if (
            read is folder.codec("document")
            or written.vocabulary != folder.codec("document").vocabulary
        ):
            raise UserError(
                f"pivot needs parallel text beside the summaries, and {folder.path} has none. "
                "Use the data of fairseq-cls run pivot."
            )
        model.add_translator(read.dictionary)
