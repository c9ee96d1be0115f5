"""fairseq's SequenceGenerator, with one copy of each document for all of its hypotheses."""

from collections.abc import Mapping
from typing import Any

from fairseq.data import Dictionary
from fairseq.models.transformer import TransformerDecoderBase
from fairseq.sequence_generator import EnsembleModel, SequenceGenerator
from torch import Tensor

from fairseq_cls.models.teacher_student import TeacherStudentModel


class Generator(SequenceGenerator):
    """fairseq's attention can share keys within a beam, but only its BART turns that on."""

    def __init__(self, network: TeacherStudentModel, dictionary: Dictionary, **search: Any) -> None:
        decoder = network.decoder
        shares = isinstance(decoder, TransformerDecoderBase) and not decoder.cross_self_attention
        super().__init__((_Sharing if shares else EnsembleModel)([network]), dictionary, **search)
        attentions = [layer.encoder_attn for layer in decoder.layers] if shares else []
        self._attentions = list(filter(None, attentions))

    def hypotheses(self, net_input: Mapping[str, Tensor]) -> list[list[dict[str, Tensor]]]:
        self._share_among(self.beam_size)
        try:
            beams: list[list[dict[str, Tensor]]] = self.generate(None, {"net_input": net_input})
        finally:
            self._share_among(1)  # the network may go on to train
        return beams

    def _share_among(self, hypotheses: int) -> None:
        for attention in self._attentions:
            attention.set_beam_size(hypotheses)


class _Sharing(EnsembleModel):
    def reorder_encoder_out(self, encoder_outs: Any, new_order: Tensor) -> Any:
        """Only the first step reads them. After it, attention keeps its own keys in order."""
        return encoder_outs

    def forward_decoder(self, *arguments: Any) -> tuple[Tensor, None]:
        """Without the attention, which the search would copy at every step."""
        return super().forward_decoder(*arguments)[0], None
