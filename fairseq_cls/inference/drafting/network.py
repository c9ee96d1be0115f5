"""An encoder-decoder as the summarizer: a model folder's, or one of Hugging Face's."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache, cached_property

import torch
from torch import Tensor, tensor

from fairseq_cls.data.codec import Codec, Truncation
from fairseq_cls.errors import check_range
from fairseq_cls.files.hub import announce_download
from fairseq_cls.inference.auto import Choice, engine_of
from fairseq_cls.inference.decoders.decoder import Decoder
from fairseq_cls.inference.decoders.opening import open_decoder
from fairseq_cls.inference.drafting.drafter import Drafter, Languages
from fairseq_cls.inference.request import Request
from fairseq_cls.models.decoding import Decoding
from fairseq_cls.models.seq2seq.kind import Seq2SeqBackbone
from fairseq_cls.store.opening import ready_summarizer
from fairseq_cls.store.trained import TrainedModel
from fairseq_cls.text.columns import doc_in
from fairseq_cls.text.languages import same_language
from fairseq_cls.text.length import Draft
from fairseq_cls.text.sentences import with_capital

logger = logging.getLogger(__name__)

_PIECES_OF_A_WORD = 1.3
_LONG_SENTENCE = 40  # pieces


class Network:
    def __init__(
        self, model: TrainedModel, device: torch.device, engine: str | None, is_stock: bool = False
    ) -> None:
        self._is_stock = is_stock
        self.decoding, (self.source, target) = model.decoding, model.text_codecs()
        self.languages: Languages | None = Languages(
            self.source.all_languages, target.all_languages
        )
        self._decoder = cache(lambda lang: open_decoder(model.writing(lang), device, engine))
        self._target = target
        self._decoder(target.lang)  # refuses a damaged one

    def drafter(self, reads: str, writes: str, request: Request) -> Drafter:
        decoder = self._decoder(self._target.in_language(writes).lang)
        kind = _StockDrafter if self._is_stock else _NetworkDrafter
        return kind(decoder, self.source.in_language(reads), self.decoding, request)


class Pretrained:
    """One that already summarizes, by its Hugging Face name or folder."""

    def __init__(self, choice: Choice, device: torch.device, engine: str | None) -> None:
        self._choice, self._name = choice, choice.name
        self._running = device, engine_of(choice, device.type, engine)
        self.languages = Languages([choice.reads], [choice.writes]) if choice.reads else None
        self._networks: dict[str, Network] = {}

    def drafter(self, reads: str, writes: str, request: Request) -> Drafter:
        if reads not in self._networks:
            backbone = self._backbone
            backbone.kind.check_text(self._name, backbone.vocabulary, doc_in(reads), [])
            announce_download(self._name, "to summarize", self._choice.gigabytes)
            model = ready_summarizer(backbone, reads)
            source, target = model.text_codecs()
            model = replace(model, codecs=(replace(source, selects=True), target))
            if repeat := self._choice.longest_repeat:
                model = replace(model, decoding=replace(model.decoding, no_repeat_ngram=repeat + 1))
            self._networks[reads] = Network(model, *self._running, is_stock=True)
        return self._networks[reads].drafter(reads, writes, request)

    @cached_property
    def _backbone(self) -> Seq2SeqBackbone:
        return Seq2SeqBackbone.open(self._name)


class _NetworkDrafter:
    """Making one refuses bad bounds, also with no document."""

    def __init__(self, decoder: Decoder, source: Codec, usual: Decoding, request: Request) -> None:
        self._decoder, self._target, self._request = decoder, decoder.target, request
        asked = request.max_source_length
        limit = source.max_length if asked is None else asked
        self._most = self._decoder.network.encoder.max_positions()
        check_range("The maximum source length", limit, 2, self._most)
        self._source = source.with_limit(limit)
        self._truncation = Truncation(limit, self._source.selects)
        self.room = limit if self._source.selects else None
        given = {name: value for name, value in request.search.items() if value is not None}
        self._decoding = self._decoder.bounded(self._at_length(usual).changed(**given))

    def drafts(self, documents: Sequence[str]) -> list[Iterable[Draft]]:
        """Made to write more than a document says, a model would invent the rest."""
        drafts: list[Iterable[Draft]] = [[Draft(document)] for document in documents]
        by_minimum, shortest = defaultdict[int, dict[int, Tensor]](dict), self._decoding.min_length
        is_monolingual = same_language(self._source.lang, self._target.lang)
        for row, (ids, length, _) in enumerate(map(self._source.encode, documents)):
            if is_monolingual and 1 < length <= shortest:
                continue  # it is its own summary
            self._truncation.add(length, len(ids))
            if length > 1:
                by_minimum[min(shortest, length - 1)][row] = tensor(ids)
            else:
                drafts[row] = [Draft("")]
        for minimum, rows in by_minimum.items():
            found = self._search([*rows.values()], replace(self._decoding, min_length=minimum))
            for row, candidates in zip(rows, found, strict=True):
                drafts[row] = [self._draft(ids, documents[row]) for ids in candidates]
        return drafts

    def finish(self) -> None:
        if (truncation := self._truncation).cut:
            advice = f" --max-source-length goes up to {self._most:,}."
            advice *= truncation.limit < self._most
            logger.warning("%s%s", truncation.describe("documents"), advice)

    def _at_length(self, decoding: Decoding) -> Decoding:
        """Only a model that comes with a minimum has learned to write more when it must."""
        if not (words := self._request.length.usual_words) or decoding.min_length <= 1:
            return decoding
        most, usual = self._decoder.network.max_decoder_positions() - 1, _PIECES_OF_A_WORD * words
        longest = min(round(1.5 * usual) + _LONG_SENTENCE, most)
        return replace(decoding, min_length=round(usual), max_length=longest).within(longest)

    def _search(self, documents: Sequence[Tensor], decoding: Decoding) -> list[list[Tensor]]:
        arguments = documents, decoding, self._request.batch_size, self._decoder.workers
        if self._request.has_choice:
            return self._decoder.candidates(*arguments)
        return [[ids] for ids in self._decoder.search(*arguments)]

    def _draft(self, ids: Tensor, document: str) -> Draft:
        text = self._source.vocabulary.speller.restore(self._target.decode(ids), document)
        return Draft(text, is_cut=len(ids) > (self._decoding.max_length or 0))


class _StockDrafter(_NetworkDrafter):
    """Such a model may begin with words from within a sentence, which misleads a translator."""

    def _draft(self, ids: Tensor, document: str) -> Draft:
        text, is_cut = super()._draft(ids, document)
        return Draft(with_capital(text, document), is_cut)
