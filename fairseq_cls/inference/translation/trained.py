"""A fairseq Transformer as the translator."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor

from fairseq_cls.data.codec import Codec
from fairseq_cls.data.dataset import network_input
from fairseq_cls.inference.decoders.fairseq import Decoding
from fairseq_cls.inference.decoders.opening import Engine
from fairseq_cls.inference.translation.translator import Attention
from fairseq_cls.store.folder import write_model_folder
from fairseq_cls.store.trained import TrainedModel
from fairseq_cls.text.spans import Span


class TrainedTranslator:
    def __init__(
        self, model: TrainedModel, reads: str, device: torch.device, engine: str | None = None
    ) -> None:
        self._model = model
        self._engine = Engine(model, device, engine)
        self._source, self._target = self._engine.source, self._engine.target
        self._network = self._engine.network
        self.reads, self.speller = reads, self._source.vocabulary.speller
        self.symbols: Sequence[str] = self._source.vocabulary.symbols
        # CTranslate2 has little cost per step, and gains from batches that fit a CPU's cache.
        self.batch_pieces = 3_000 if self._engine.is_fast and device.type == "cpu" else 12_000
        self.workers = self._engine.workers
        self._positions = self._network.max_positions()
        # A translation has to fit the decoder too, and may be longer than its original.
        self.max_length = max(min(self._source.max_length - 1, self._positions[1] // 4), 1)

    def save(self, folder: Path) -> None:
        write_model_folder(replace(self._model, decoding=Decoding(no_repeat_ngram=0)), folder)

    def spans(self, sentence: str) -> list[Span]:
        return self._source.vocabulary.spans(sentence)

    def generate(self, sentences: Sequence[str], beam: int, longest: int) -> list[list[int]]:
        longest = min(longest, self._positions[1] - 1)
        decoding = Decoding(beam=beam, max_length=longest, no_repeat_ngram=0)
        search = self._engine.search(decoding, threaded=False)
        originals = _encode(sentences, self._source, self._positions[0])
        return [ids[:-1].tolist() for ids in search.best_of(originals, len(originals))]

    def decode(self, ids: Sequence[int]) -> str:
        return self._target.text(torch.tensor(ids, dtype=torch.long))

    @torch.no_grad()
    def attend(self, pairs: Sequence[tuple[str, str]]) -> list[Attention]:
        originals = _encode([pair[0] for pair in pairs], self._source, self._positions[0])
        translations = _encode([pair[1] for pair in pairs], self._target, self._positions[1])
        batch = self._network.on_its_device(network_input(originals, translations))
        attention = self._network(**batch, features_only=True)[1]["attn"][0].cpu()
        result = []
        for row, (original, translation) in enumerate(pairs):
            read = self.spans(original)[: len(originals[row]) - 1]
            written = self._target.vocabulary.spans(translation)[: len(translations[row]) - 1]
            weights = attention[row, : len(written), : len(read)]
            result.append(Attention(weights.float().numpy(), read, written))
        return result


def _encode(texts: Sequence[str], side: Codec, limit: int) -> list[Tensor]:
    return [side.ids(side.vocabulary.split(text), limit) for text in texts]
