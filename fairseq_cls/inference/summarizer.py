"""Raw documents in, raw summaries out."""

import logging
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from tqdm import tqdm

from fairseq_cls.data.dataset import network_input
from fairseq_cls.errors import UserError, check_range
from fairseq_cls.models.device import choose_device, within_memory
from fairseq_cls.models.folder import read_model_folder
from fairseq_cls.models.pipeline import SUMMARIZER, TRANSLATOR, Pipeline
from fairseq_cls.models.search import BeamSearch
from fairseq_cls.models.trained import TrainedModel
from fairseq_cls.text.language import other_language
from fairseq_cls.text.lines import batched
from fairseq_cls.text.vocabulary import normalize
from fairseq_cls.translation.documents import translate_documents
from fairseq_cls.translation.opening import open_translator

logger = logging.getLogger(__name__)

_BATCHES_IN_CHUNK = 32


class Summarizer:
    """A trained model. Make one with `Summarizer.load`."""

    def __init__(self, model: TrainedModel, device: str | None = None) -> None:
        self._source, self._target = model.text_sides()
        self._decoding = model.decoding
        self._network = model.build(self._source.dictionary, self._target.dictionary).eval()
        self._network.to(choose_device(device))

    @classmethod
    def load(cls, folder: str | os.PathLike[str], *, device: str | None = None) -> "Summarizer":
        """Open a model folder from `fairseq-cls run` or `fairseq-cls export`.

        `device` is "cpu", "cuda" or "cuda:N". By default it is a GPU, if there is one.
        """
        path = Path(folder)
        if pipeline := Pipeline.read(path):
            return _PipelineSummarizer(path, pipeline, device)
        return cls(read_model_folder(path), device)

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
            batch_size: documents decoded together. It affects speed and memory only.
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
        check_range("The maximum source length", limit, 2, self._network.encoder.max_positions())
        decoding = replace(self._decoding, **{k: v for k, v in search.items() if v is not None})
        beam_search = BeamSearch(self._network, self._target, decoding)
        counts, found = Counter[str](), None
        for chunk in batched(documents, _BATCHES_IN_CHUNK * batch_size):
            if not found and (found := other_language(chunk, self.source_lang)):
                message = "The documents seem to be in %s, and this model reads %s."
                logger.warning(message, found, self.source_lang)
            counts["documents"] += len(chunk)
            yield from self._summaries(chunk, beam_search, limit, batch_size, counts)
        if counts["cut"]:
            message = "%d of %d documents are truncated to %d pieces."
            logger.warning(message, counts["cut"], counts["documents"], limit)
        if counts["empty"] or counts["runaway"]:
            message = "Sentences with an empty translation: %d; a runaway one: %d."
            logger.warning(message, counts["empty"], counts["runaway"])

    def _summaries(
        self,
        chunk: list[str],
        search: BeamSearch,
        limit: int,
        batch_size: int,
        counts: Counter[str],
    ) -> list[str]:
        encoded, summaries = [], [""] * len(chunk)
        for pieces in map(self._source.vocabulary.split, chunk):
            counts["cut"] += len(pieces) >= limit
            encoded.append(self._source.ids(pieces, limit))
        # Batches of like lengths waste least on padding.
        order = [row for row, ids in enumerate(encoded) if len(ids) > 1]
        order.sort(key=lambda row: len(encoded[row]))
        for rows in batched(order, batch_size):
            batch = [encoded[row] for row in rows]
            written = within_memory(lambda part: search(network_input(part)), batch)
            for row, summary in zip(rows, written, strict=True):
                summaries[row] = summary
        return summaries


class _PipelineSummarizer(Summarizer):
    """The options of `summarize` are its summarizer's."""

    def __init__(self, folder: Path, pipeline: Pipeline, device: str | None) -> None:
        super().__init__(read_model_folder(folder / SUMMARIZER), device)
        if not (folder / TRANSLATOR).is_dir():
            raise UserError(f"{folder / TRANSLATOR} is missing. Copy the whole folder again.")
        languages = pipeline.source_lang, pipeline.target_lang
        self._pipeline = pipeline
        self._translator = open_translator(
            str(folder / TRANSLATOR), *languages, pipeline.prefix, device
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
        limit: int,
        batch_size: int,
        counts: Counter[str],
    ) -> list[str]:
        if self._pipeline.translates_first:
            chunk = self._translate(chunk, counts)
        summaries = super()._summaries(chunk, search, limit, batch_size, counts)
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
