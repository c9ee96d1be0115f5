"""The search of a network that copies: it draws summaries, and keeps the one they agree on."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from fairseq_cls.inference.decoders.fairseq import FairseqDecoder
from fairseq_cls.inference.decoders.sampling import Sample, draw
from fairseq_cls.inference.device import one_thread_each
from fairseq_cls.models.decoding import Decoding
from fairseq_cls.scoring.consensus import expected_overlap
from fairseq_cls.text.words import unicode_tokens

_COOL = 0.5  # a temperature whose summaries read better, but vary too little to judge others
_FLUENCY = 0.02  # of a nat for each piece, against ROUGE-1
_INVENTION = 1.0  # of the share of a summary's words that are invented


class Candidates(NamedTuple):
    samples: list[Sample]
    words: list[list[str]]
    merits: np.ndarray
    """What is added to each one's agreement with the others."""
    first_reference: int

    def best(self, length_penalty: float) -> Tensor:
        agreement = expected_overlap(self.words, self.first_reference, length_penalty)
        return torch.tensor(self.samples[int((agreement + self.merits).argmax())].ids)


class ConsensusDecoder(FairseqDecoder):
    """With no samples, it is fairseq's beam search."""

    def search(
        self, documents: Sequence[Tensor], decoding: Decoding, batch_size: int, workers: int = 1
    ) -> list[Tensor]:
        if not decoding.samples:
            return super().search(documents, decoding, batch_size, workers)
        return [each.best(decoding.length_penalty) for each in self.candidates(documents, decoding)]

    def candidates(self, documents: Sequence[Tensor], decoding: Decoding) -> list[Candidates]:
        network, target, bounded = self.network, self.target, self.bounded(decoding)
        cool = [0.0, *[_COOL] * (decoding.samples // 3)]
        temperatures = torch.tensor([*cool, *[1.0] * decoding.samples])
        device = next(network.parameters()).device

        def of(document: Tensor) -> Candidates:
            samples = draw(network, target, document.to(device), temperatures, bounded)
            words = [self._words(torch.tensor(each.ids)) for each in samples]
            invented = self.invented({word for each in words for word in each}, document)
            merits = [
                _FLUENCY * log_prob / len(ids)
                - _INVENTION * sum(word in invented for word in own) / max(len(own), 1)
                for (ids, log_prob), own in zip(samples, words, strict=True)
            ]
            return Candidates(samples, words, np.array(merits), len(cool))

        return one_thread_each(of, documents) if device.type == "cpu" else list(map(of, documents))

    def _words(self, ids: Tensor) -> list[str]:
        return unicode_tokens(self.target.decode(ids), self.target.lang)

    def invented(self, words: set[str], document: Tensor) -> set[str]:
        """Those that are put together of pieces, and that no summary or this document has had."""
        new = self.network.decoder.known_words.unknown(words - set(self._words(document)))
        return {word for word in new if len(self.target.vocabulary.split(word)) > 1}
