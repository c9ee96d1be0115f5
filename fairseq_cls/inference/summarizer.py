"""Raw documents in, raw summaries out."""

import logging
import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from torch import Tensor, tensor
from tqdm import tqdm

from fairseq_cls.data.codec import Codec, Truncation
from fairseq_cls.errors import UserError, check_range
from fairseq_cls.files.lines import batched
from fairseq_cls.inference.decoders.opening import open_decoder
from fairseq_cls.inference.device import choose_device
from fairseq_cls.inference.translation.documents import translate_documents
from fairseq_cls.inference.translation.opening import open_translator
from fairseq_cls.models.decoding import Decoding
from fairseq_cls.store.folder import read_model_folder
from fairseq_cls.store.pipeline import SUMMARIZER, Pipeline, translator_of
from fairseq_cls.store.trained import TrainedModel
from fairseq_cls.text.identification import Numbered, Stray, other_language, sample
from fairseq_cls.text.languages import same_language
from fairseq_cls.text.normalization import normalize, unwrap
from fairseq_cls.text.words import bare_figure, has_words

logger = logging.getLogger(__name__)

_BATCHES_IN_CHUNK = 32


class _Job(NamedTuple):
    """The settings of one call, and what it has to report."""

    source: Codec
    decoding: Decoding
    batch_size: int
    truncation: Truncation
    faults: Counter[str]
    """How many translations were "empty" or "runaway"."""


class Summarizer:
    """A trained model. Make one with `Summarizer.load`."""

    def __init__(
        self, model: TrainedModel, device: str | None = None, engine: str | None = None
    ) -> None:
        self._decoder = open_decoder(model, choose_device(device), engine)
        self._source, self._target = model.text_codecs()
        self._decoding = model.decoding

    @classmethod
    def load(
        cls, folder: str | os.PathLike[str], *, device: str | None = None, engine: str | None = None
    ) -> "Summarizer":
        """Open a model folder from `fairseq-cls run` or `fairseq-cls export`.

        `device` is "cpu", "cuda" or "cuda:N". By default it is a GPU, if there is one.
        `engine` is "fairseq", "ctranslate2" or "int8". By default a CPU uses the second.
        """
        path = Path(folder)
        if pipeline := Pipeline.read(path):
            return _PipelineSummarizer(path, pipeline, device, engine)
        return cls(read_model_folder(path), device, engine)

    @property
    def source_lang(self) -> str:
        return self._source.lang

    @property
    def target_lang(self) -> str:
        return self._target.lang

    def summarize(
        self,
        documents: Iterable[str],
        *,
        beam: int | None = None,
        min_length: int | None = None,
        max_length: int | None = None,
        max_source_length: int | None = None,
        batch_size: int = 32,
        progress: bool = False,
        check_text: bool = True,
    ) -> list[str]:
        """One single-line summary for each document, in order. A blank document gives "".

        Args:
            beam: the width of the beam search.
            min_length, max_length: bounds on a summary, in pieces.
            max_source_length: longer documents are truncated to this many pieces, with a warning.
            batch_size: documents that a thread decodes together. It affects speed and memory only.
            progress: show a progress bar if standard error is a terminal.
            check_text: refuse documents that seem to be in another language than the model's.

        Settings left at None are those of the model folder.
        """
        given = {"beam": beam, "min_length": min_length, "max_length": max_length}
        documents = _checked(documents)
        if check_text:
            self._check(documents, " In Python, that is check_text=False.")
        summaries = self.stream(documents, given, max_source_length, batch_size, check_text=False)
        return list(counted(summaries, len(documents)) if progress else summaries)

    def other_language(self, documents: list[Numbered]) -> Stray | None:
        """Internal: of a sample. Its pieces show which kind of Chinese a model was trained on."""
        return other_language(documents, self.source_lang, "".join(self._first_symbols))

    def stream(
        self,
        documents: Iterable[str],
        search: Mapping[str, Any],
        max_source_length: int | None,
        batch_size: int,
        *,
        check_text: bool = True,
        batches_in_chunk: int = _BATCHES_IN_CHUNK,
    ) -> Iterator[str]:
        """Internal: `summarize` for any number of documents, of which it holds one chunk."""
        check_range("The batch size", batch_size, 1)
        limit = self._source.max_length if max_source_length is None else max_source_length
        most = self._decoder.network.encoder.max_positions()
        check_range("The maximum source length", limit, 2, most)
        decoding = self._decoding.changed(**{k: v for k, v in search.items() if v is not None})
        self._decoder.bounded(decoding)  # refuses bad bounds, also with no document
        source = self._source.with_limit(limit)
        job = _Job(source, decoding, batch_size, Truncation(limit, source.selects), Counter())
        for number, chunk in enumerate(batched(documents, batches_in_chunk * batch_size)):
            if check_text and not number:
                self._check(chunk, "")
            texts = [unwrap(text) if has_words(text) else "" for text in chunk]
            written = self._summaries(texts, job)
            for document, text, summary in zip(chunk, texts, written, strict=True):
                yield normalize(summary if text else bare_figure(document))
        if job.truncation.cut:
            advice = f" --max-source-length goes up to {most:,}." * (limit < most)
            logger.warning("%s%s", job.truncation.describe("documents"), advice)
        if job.faults.total():
            message = "Sentences with an empty translation: %d; a runaway one: %d."
            logger.warning(message, job.faults["empty"], job.faults["runaway"])

    @property
    def _first_symbols(self) -> Sequence[str]:
        """The pieces of the model that reads the user's documents."""
        return self._source.vocabulary.symbols

    def _check(self, documents: Sequence[str], hint: str) -> None:
        if stray := self.other_language(sample(enumerate(documents, 1))):
            error = stray.refusal(f"Document {stray.number}", "the text", "Check the model")
            raise UserError(f"{error}{hint}")

    def _summaries(self, chunk: list[str], job: _Job) -> list[str]:
        """Made to write more than a document says, a model would invent the rest."""
        summaries, by_minimum = list(chunk), defaultdict[int, dict[int, Tensor]](dict)
        is_monolingual = same_language(self._source.lang, self._target.lang)
        for row, (ids, length, _) in enumerate(map(job.source.encode, chunk)):
            if is_monolingual and 1 < length <= job.decoding.min_length:
                continue  # it is its own summary
            job.truncation.add(length, len(ids))
            if length > 1:
                by_minimum[min(job.decoding.min_length, length - 1)][row] = tensor(ids)
            else:
                summaries[row] = ""
        for minimum, rows in by_minimum.items():
            decoder, decoding = self._decoder, replace(job.decoding, min_length=minimum)
            found = decoder.search([*rows.values()], decoding, job.batch_size, decoder.workers)
            for row, written in zip(rows, map(self._target.decode, found), strict=True):
                summaries[row] = self._source.vocabulary.speller.restore(written, chunk[row])
        return summaries


class _PipelineSummarizer(Summarizer):
    """The options of `summarize` are its summarizer's."""

    def __init__(
        self, folder: Path, pipeline: Pipeline, device: str | None, engine: str | None
    ) -> None:
        super().__init__(read_model_folder(folder / SUMMARIZER), device, engine)
        name, languages = str(translator_of(folder)), (pipeline.source_lang, pipeline.target_lang)
        self._pipeline = pipeline
        self._translator = open_translator(name, *languages, pipeline.prefix, device, engine)

    @property
    def source_lang(self) -> str:
        return self._pipeline.source_lang

    @property
    def target_lang(self) -> str:
        return self._pipeline.target_lang

    @property
    def _first_symbols(self) -> Sequence[str]:
        if self._pipeline.translates_first:
            return self._translator.symbols
        return super()._first_symbols

    def _summaries(self, chunk: list[str], job: _Job) -> list[str]:
        if self._pipeline.translates_first:
            return super()._summaries(self._translate(chunk, job), job)
        return self._translate(super()._summaries(chunk, job), job)

    def _translate(self, texts: list[str], job: _Job) -> list[str]:
        results = translate_documents(self._translator, texts, self._pipeline.beam)
        for result in results:
            job.faults.update(empty=result.empty, runaway=result.runaway)
        return [result.text for result in results]


def counted(summaries: Iterable[str], total: int | None) -> Iterator[str]:
    """With a progress bar, if standard error is a terminal."""
    return iter(tqdm(summaries, "summarizing", total, leave=False, unit="doc", disable=None))


def _checked(documents: Iterable[str]) -> list[str]:
    if isinstance(documents, str):
        raise TypeError("documents must be a list of strings; for one, pass [document]")
    rows = list(documents)
    for row, document in enumerate(rows):
        if not isinstance(document, str):
            raise TypeError(f'documents[{row}] is {document!r}; pass a string, or "" for none')
    return rows
