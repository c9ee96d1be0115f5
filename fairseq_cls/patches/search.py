"""fairseq's beam search, with rules that hold, and one copy of a document for its whole beam."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from fairseq.data import Dictionary
from fairseq.models.transformer import TransformerDecoder
from fairseq.sequence_generator import EnsembleModel, SequenceGenerator
from torch import Tensor


def enforce_rules(generator: Any, separator: int, forbidden: Sequence[int]) -> None:
    """Without its CUDA extension, fairseq looks for repeats in the padding and blocks none.

    What follows a `separator` may repeat what came before it, as a translation repeats names.
    """
    if blocker := getattr(generator, "repeat_ngram_blocker", None):
        generator.repeat_ngram_blocker = RepeatBlocker(blocker.no_repeat_ngram_size, separator)
    # As its --tokens-to-suppress, which its tasks have no way to pass on.
    generator.token_indices_to_suppress = torch.tensor(forbidden, dtype=torch.long)


class Generator(SequenceGenerator):
    """fairseq's attention can share keys within a beam, but only its BART turns that on."""

    def __init__(self, network: Any, dictionary: Dictionary, **search: Any) -> None:
        decoder = network.decoder
        # A subclass may read the document at every step, and expect a copy for each row.
        points = getattr(decoder, "shares_documents", False)
        shares = (
            points or type(decoder) is TransformerDecoder
        ) and not decoder.cross_self_attention
        model = ((_Pointing if points else _Sharing) if shares else EnsembleModel)([network])
        super().__init__(model, dictionary, **search)
        model.beam_size = self.beam_size
        attentions = [layer.encoder_attn for layer in decoder.layers] if shares else []
        self._attentions = list(filter(None, attentions))

    def hypotheses(self, net_input: Mapping[str, Tensor], start: int) -> list[list[Any]]:
        self._share_among(self.beam_size)
        try:
            return list(self.generate(None, {"net_input": net_input}, bos_token=start))
        finally:
            self._share_among(1)  # the network may go on to train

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


class _Pointing(_Sharing):
    def reorder_encoder_out(self, encoder_outs: Any, new_order: Tensor) -> Any:
        """A pointer reads one for each document that is not finished."""
        documents = new_order[:: self.beam_size] // self.beam_size
        if len(documents) == len(encoder_outs[0]["src_tokens"][0]):
            return encoder_outs
        return EnsembleModel.reorder_encoder_out(self, encoder_outs, documents)


class RepeatBlocker(torch.nn.Module):
    def __init__(self, size: int, separator: int) -> None:
        super().__init__()
        self.size, self.separator = size, separator

    def forward(self, tokens: Tensor, lprobs: Tensor, _rows: int, _beam: int, step: int) -> Tensor:
        if step >= self.size:
            ngrams = tokens[:, 1 : step + 1].unfold(1, self.size, 1)
            would_repeat = (ngrams[:, :, :-1] == ngrams[:, -1:, 1:]).all(dim=2)
            part = tokens[:, 1 : step + 1].eq(self.separator).cumsum(dim=1)
            would_repeat &= part[:, : ngrams.size(1)] == part[:, -1:]
            rows, starts = would_repeat.nonzero(as_tuple=True)
            lprobs[rows, ngrams[rows, starts, -1]] = -torch.inf
        return lprobs
