"""The search of a network that copies: it draws summaries, and keeps the one they agree on."""

from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor

from fairseq_cls.inference.decoders.fairseq import FairseqDecoder
from fairseq_cls.inference.decoders.sampling import draw
from fairseq_cls.inference.device import one_thread_each
from fairseq_cls.models.decoding import Decoding
from fairseq_cls.scoring.consensus import rank
from fairseq_cls.text.identification import is_untranslated
from fairseq_cls.text.words import unicode_tokens

_COOL = 0.5  # a temperature whose summaries read better, but vary too little to judge others


class ConsensusDecoder(FairseqDecoder):
    """With no samples, it is fairseq's beam search."""

    def candidates(
        self, documents: Sequence[Tensor], decoding: Decoding, batch_size: int, workers: int = 1
    ) -> list[list[Tensor]]:
        if not decoding.samples:
            return super().candidates(documents, decoding, batch_size, workers)
        device = next(self.network.parameters()).device
        ranked = partial(self._ranked, self.bounded(decoding))
        if device.type == "cpu":
            return one_thread_each(ranked, documents)
        return [ranked(document.to(device)) for document in documents]

    def _ranked(self, decoding: Decoding, document: Tensor) -> list[Tensor]:
        cool = [0.0, *[_COOL] * (decoding.samples // 3)]
        temperatures = torch.tensor([*cool, *[1.0] * decoding.samples])
        samples = draw(self.network, self.target, document, temperatures, decoding)
        texts = {ids: self._words(torch.tensor(ids)) for ids in {each.ids for each in samples}}
        words = [texts[each.ids] for each in samples]
        invented = self.invented(used := {word for each in words for word in each}, document)
        untranslated = {word for word in used if is_untranslated(word, self.target.lang)}
        fluency = [log_prob / len(ids) for ids, log_prob in samples]
        order = rank(words, len(cool), fluency, invented, decoding.length_penalty, untranslated)
        return list(map(torch.tensor, dict.fromkeys(samples[each].ids for each in order)))

    def _words(self, ids: Tensor) -> list[str]:
        return unicode_tokens(self.target.decode(ids), self.target.lang)

    def invented(self, words: set[str], document: Tensor) -> set[str]:
        """Those that are put together of pieces, and that no summary or this document has had."""
        new = self.network.decoder.known_words.unknown(words - set(self._words(document)))
        return {word for word in new if len(self.target.vocabulary.split(word)) > 1}
