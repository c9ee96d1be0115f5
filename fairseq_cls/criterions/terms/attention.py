"""Attending to the translations of what the teacher attends to (Duan et al. 2019, eq. 2)."""

from dataclasses import dataclass
from typing import Any, Optional

from fairseq.dataclass import ChoiceEnum, FairseqDataclass

from fairseq_cls.criterions.term import Batch, LossTerm, Sums, option, register_term
from fairseq_cls.data.folder import DataFolder
from fairseq_cls.data.links import ALIGNMENT, TRANSLATOR_ATTENTION
from fairseq_cls.defaults import RELAY_K, RELAYS
from fairseq_cls.errors import check_range
from fairseq_cls.losses.relay import attention_distance, relay_attention, relay_densely
from fairseq_cls.models.teacher import TeacherOutput
from fairseq_cls.models.teacher_student import NetworkOutput, TeacherStudentModel

_Relay: Any = ChoiceEnum(list(RELAYS))


@dataclass
class AttentionOptions(FairseqDataclass):
    relay: _Relay = option("top", "'dense' multiplies the two attention matrices")
    relay_k: int = option(RELAY_K, "the teacher's positions that are relayed")
    attention_layer: Optional[int] = option(None, "the decoder layer, from 1 (default: the last)")


@register_term("attention")
class Attention(LossTerm):
    options = AttentionOptions
    compares_positions = True

    def prepare(self, student: TeacherStudentModel, teacher: Any, folder: DataFolder) -> None:
        check_range("--relay-k", self.cfg.relay_k, 1)
        self.links = TRANSLATOR_ATTENTION if self.cfg.relay == "dense" else ALIGNMENT
        if (layer := self.cfg.attention_layer) is not None:
            depth = min(teacher.network["decoder_layers"], student.decoder.num_layers)
            check_range("--attention-layer", layer, 1, depth)
            self.attention_layer = layer - 1

    def __call__(self, batch: Batch, student: NetworkOutput, teacher: TeacherOutput) -> Sums:
        links, length = batch[f"{self.teacher}_links"], student.attention.size(2)
        if self.links == TRANSLATOR_ATTENTION:
            target = relay_densely(teacher.attention, links)
        else:
            target = relay_attention(teacher.attention, links, length, self.cfg.relay_k)
        distance = attention_distance(student.attention, target)
        return {self.name: distance.where(student.mask, 0).sum()}
