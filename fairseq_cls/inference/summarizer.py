"""Raw documents in, raw summaries out."""

import logging
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from tqdm import tqdm

from fairseq_cls.errors import UserError, check_range
from fairseq_cls.models.device import choose_device
from fairseq_cls.models.engine import Engine
from fairseq_cls.models.folder import read_model_folder
from fairseq_cls.models.pipeline import SUMMARIZER, TRANSLATOR, Pipeline
from fairseq_cls.models.search import BeamSearch
from fairseq_cls.models.trained import TrainedModel
from fairseq_cls.text.language import other_language
from fairseq_cls.text.lines import batched
from fairseq_cls.text.truncation import Truncation
from fairseq_cls.text.vocabulary import normalize
from fairseq_cls.translation.documents import translate_documents
from fairseq_cls.translation.opening import open_translator

logger = logging.getLogger(__name__)

_BATCHES_IN_CHUNK = 32


class Summarizer:
    """A trained model. Make one with `Summarizer.load`."""

    def __init__(
        self, model: TrainedModel, device: str | None = None, engine: str | None = None
    ) -> None:
        self._engine = Engine(model, choose_device(device), engine)
        self._source, self._target = self._engine.source, self._engine.target
        self._decoding = model.decoding

    @classmethod
    def load(
        cls, folder: str | os.PathLike[str], *, device: str | None = None, engine: str | None = None
    ) -> "Summarizer":
        """Open a model folder from `fairseq-cls run` or `fairseq-cls export`.

        `device` is "cpu", "cuda" or "cuda:N". By default it is a GPU, if there is one.
        `engine` is "fairseq", "ctranslate2" or "int8". By default a CPU uses the second, if the
        extra "fast" is installed.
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
    ) -> list[str]:
        """One single-line summary for each document, in order. A blank document gives "".

        Args:
            beam: the width of the beam search.
            min_length, max_length: bounds on a summary, in pieces.
            max_source_length: longer documents are truncated to this many pieces, with a warning.
            batch_size: documents that a thread decodes together. It affects speed and memory only.
            progress: show a progress bar if standard error is a terminal.

        Settings left at None are those of the model folder.
        """
        given = {"beam": beam, "min_length": min_length, "max_length": max_length}
        documents = _checked(documents)
        summaries = self.stream(documents, given, max_source_length, batch_size)
        return list(counted(summaries, len(documents)) if progress else summaries)

    def stream(
        self,
        documents: Iterable[str],
        search: Mapping[str, Any],
        max_source_length: int | None,
        batch_size: int,
    ) -> Iterator[str]:
        """Internal: `summarize` for any number of documents, of which it holds one chunk."""
        check_range("The batch size", batch_size, 1)
        limit = self._source.max_length if max_source_length is None else max_source_length
        most = self._engine.network.encoder.max_positions()
        check_range("The maximum source length", limit, 2, most)
        decoding = replace(self._decoding, **{k: v for k, v in search.items() if v is not None})
        beam_search = self._engine.search(decoding)
        counts, truncation, found = Counter[str](), Truncation(limit), None
        for chunk in batched(documents, _BATCHES_IN_CHUNK * batch_size):
            if not found and (found := other_language(chunk, self.source_lang)):
                message = "The documents seem to be in %s, and this model reads %s."
                logger.warning(message, found, self.source_lang)
            yield from self._summaries(chunk, beam_search, truncation, batch_size, counts)
        if truncation.cut:
            advice = f" --max-source-length goes up to {most:,}." * (limit < most)
            logger.warning("%s%s", truncation.describe("documents"), advice)
        if counts["empty"] or counts["runaway"]:
            message = "Sentences with an empty translation: %d; a runaway one: %d."
            logger.warning(message, counts["empty"], counts["runaway"])

    def _summaries(
        self,
        chunk: list[str],
        search: BeamSearch,
        truncation: Truncation,
        batch_size: int,
        counts: Counter[str],
    ) -> list[str]:
        encoded = []
        for pieces in map(self._source.vocabulary.split, chunk):
            truncation.add(len(pieces) + 1)
            encoded.append(self._source.ids(pieces, truncation.limit))
        written = iter(search.best_of([ids for ids in encoded if len(ids) > 1], batch_size))
        return [self._target.text(next(written)) if len(ids) > 1 else "" for ids in encoded]


class _PipelineSummarizer(Summarizer):
    """The options of `summarize` are its summarizer's."""

    def __init__(
        self, folder: Path, pipeline: Pipeline, device: str | None, engine: str | None
    ) -> None:
        super().__init__(read_model_folder(folder / SUMMARIZER), device, engine)
        if not (folder / TRANSLATOR).is_dir():
            raise UserError(f"{folder / TRANSLATOR} is missing. Copy the whole folder again.")
        languages = pipeline.source_lang, pipeline.target_lang
        self._pipeline = pipeline
        self._translator = open_translator(
            str(folder / TRANSLATOR), *languages, pipeline.prefix, device, engine
        )

    @property
    def source_lang(self) -> str:
        return self._pipeline.source_lang

    @property
    def target_lang(self) -> str:
        return self._pipeline.target_lang

    def _summaries(
        self,
        chunk: list[str],
        search: BeamSearch,
        truncation: Truncation,
        batch_size: int,
        counts: Counter[str],
    ) -> list[str]:
        if self._pipeline.translates_first:
            chunk = self._translate(chunk, counts)
        summaries = super()._summaries(chunk, search, truncation, batch_size, counts)
        return summaries if self._pipeline.translates_first else self._translate(summaries, counts)

    def _translate(self, texts: list[str], counts: Counter[str]) -> list[str]:
        beam = self._pipeline.beam
        results = translate_documents(self._translator, list(map(normalize, texts)), beam)
        for result in results:
            counts.update(empty=result.empty, runaway=result.runaway)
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
