"""Teaching generation and attention on back-translated documents (Duan et al. 2019, eq. 3)."""

from dataclasses import dataclass, field
from typing import Any, Optional

import torch
from fairseq.criterions import register_criterion
from fairseq.criterions.label_smoothed_cross_entropy import label_smoothed_nll_loss
from fairseq.dataclass import ChoiceEnum, FairseqDataclass
from omegaconf import II
from torch import Tensor

from fairseq_cls.criterions.teaching import CriterionOutput, TeachingCriterion
from fairseq_cls.data.folder import DataFolder
from fairseq_cls.data.links import ALIGNMENT, TRANSLATOR_ATTENTION
from fairseq_cls.errors import UserError, check_range
from fairseq_cls.losses.generation import generation_loss
from fairseq_cls.losses.relay import attention_distance, relay_attention, relay_densely
from fairseq_cls.models.teacher_student import TeacherStudentModel
from fairseq_cls.store.trained import TrainedModel

_Teach: Any = ChoiceEnum(["both", "generation", "attention"])
_Relay: Any = ChoiceEnum(["top", "dense"])


@dataclass
class GenAttnTeachConfig(FairseqDataclass):
    generation_weight: float = field(
        default=0.3, metadata={"help": "lambda: the attention term gets 1 minus this"}
    )
    teach: _Teach = field(
        default="both",
        metadata={"help": "'generation' is lambda = 1; 'attention' learns the gold summary"},
    )
    relay: _Relay = field(
        default="top", metadata={"help": "'dense' multiplies the two attention matrices"}
    )
    relay_k: int = field(default=4, metadata={"help": "the teacher's positions that are relayed"})
    attention_layer: Optional[int] = field(
        default=None, metadata={"help": "the decoder layer, counted from 1 (default: the last)"}
    )
    label_smoothing: float = field(
        default=0.1, metadata={"help": "label smoothing of the gold summary, where that is learned"}
    )
    sentence_avg: bool = II("optimization.sentence_avg")


@register_criterion("gen_attn_teach", dataclass=GenAttnTeachConfig)
class GenAttnTeachCriterion(TeachingCriterion):
    """loss per token = lambda * generation + (1 - lambda) * attention"""

    terms = ("generation", "attention", "kl")
    compares_positions = True

    def __init__(self, cfg: GenAttnTeachConfig, task: Any) -> None:
        super().__init__(task, cfg.sentence_avg, cfg.label_smoothing)
        check_range("--generation-weight", cfg.generation_weight, 0, 1)
        check_range("--relay-k", cfg.relay_k, 1)
        self.weight = 1.0 if cfg.teach == "generation" else cfg.generation_weight
        self.learns_gold = cfg.teach == "attention"
        self.k, self.layer = cfg.relay_k, cfg.attention_layer
        if self.weight < 1:
            self.links = TRANSLATOR_ATTENTION if cfg.relay == "dense" else ALIGNMENT

    def check_teacher(
        self, teacher: TrainedModel, student: TeacherStudentModel, folder: DataFolder
    ) -> None:
        if folder.roles["teacher_summary"] != folder.roles["summary"]:
            raise UserError(
                f"In {folder.path} the teacher writes {folder.roles['teacher_summary']} and the "
                f"student {folder.roles['summary']}, but gen_attn_teach needs the same summaries "
                "for both. Make the data with fairseq-cls backtranslate."
            )
        if self.layer is not None:
            depth = min(teacher.network["decoder_layers"], student.decoder.num_layers)
            check_range("--attention-layer", self.layer, 1, depth)

    def forward(self, model: Any, sample: dict[str, Any], reduce: bool = True) -> CriterionOutput:
        layer = None if self.layer is None else self.layer - 1
        # The teacher goes first, so that its working memory is free again for the student.
        teacher = model.run_teacher(
            sample["teacher_input"], logits=not self.learns_gold, alignment_layer=layer
        )
        logits, student = model(**sample["net_input"], alignment_layer=layer)
        mask = sample["target"].ne(self.padding_idx)
        log_probs = torch.log_softmax(logits, dim=-1, dtype=torch.float32)
        del logits
        # Real source-language validation rows may have no document for the teacher.
        taught = mask & (sample["teacher_input"]["src_lengths"] > 1)[:, None]
        needs_gold = self.learns_gold or not torch.equal(taught, mask)
        generation, nll = label_smoothed_nll_loss(
            log_probs if needs_gold else log_probs.detach(),
            sample["target"],
            self.eps,
            ignore_index=self.padding_idx,
            reduce=False,
        )
        sums = {"nll_loss": nll.sum(), "generation": generation.sum()}
        if not self.learns_gold:
            soft = generation_loss(log_probs, teacher.logits)
            sums["generation"] = soft.cross_entropy.where(taught, generation[..., 0]).sum()
            sums["kl"] = soft.kl.where(taught, 0).sum()
        loss = self.weight * sums["generation"]
        if self.links:
            target = self._relay(teacher.attention, sample)
            sums["attention"] = attention_distance(student["attn"][0], target).where(mask, 0).sum()
            loss = loss + (1 - self.weight) * sums["attention"]
        return self.output(sample, loss, **sums)

    def _relay(self, attention: Tensor, sample: dict[str, Any]) -> Tensor:
        if self.links == TRANSLATOR_ATTENTION:
            return relay_densely(attention, sample[TRANSLATOR_ATTENTION])
        source_length = sample["net_input"]["src_tokens"].size(1)
        return relay_attention(attention, sample[ALIGNMENT], source_length, self.k)
