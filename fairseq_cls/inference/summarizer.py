"""Raw documents in, raw summaries out."""

import logging
import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from tqdm import tqdm

from fairseq_cls.data.dataset import network_input
from fairseq_cls.errors import UserError, check_range
from fairseq_cls.models.device import choose_device, within_memory
from fairseq_cls.models.folder import read_model_folder
from fairseq_cls.models.pipeline import SUMMARIZER, TRANSLATOR, Pipeline
from fairseq_cls.models.search import BeamSearch
from fairseq_cls.models.trained import TrainedModel
from fairseq_cls.text.vocabulary import normalize
from fairseq_cls.translation.documents import translate_documents
from fairseq_cls.translation.opening import open_translator

logger = logging.getLogger(__name__)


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
        documents = _checked(documents)
        check_range("The batch size", batch_size, 1)
        given: dict[str, Any] = {"beam": beam, "min_length": min_length, "max_length": max_length}
        decoding = replace(self._decoding, **{k: v for k, v in given.items() if v is not None})
        search = BeamSearch(self._network, self._target, decoding)
        encoded = self._encode(documents, max_source_length)
        summaries = [""] * len(encoded)
        # Batches of like lengths waste least on padding.
        order = [row for row, ids in enumerate(encoded) if len(ids) > 1]
        order.sort(key=lambda row: len(encoded[row]))
        hidden = None if progress else True
        with tqdm(
            total=len(order), desc="summarizing", unit="doc", leave=False, disable=hidden
        ) as bar:
            for start in range(0, len(order), batch_size):
                rows = order[start : start + batch_size]
                batch = [encoded[row] for row in rows]
                written = within_memory(lambda part: search(network_input(part)), batch)
                for row, summary in zip(rows, written, strict=True):
                    summaries[row] = summary
                bar.update(len(rows))
        return summaries

    def _encode(self, documents: Iterable[str], limit: int | None) -> list[torch.Tensor]:
        limit = self._source.max_length if limit is None else limit
        check_range("The maximum source length", limit, 2, self._network.encoder.max_positions())
        encoded, cut = [], 0
        for document in documents:
            pieces = self._source.vocabulary.split(document)
            cut += len(pieces) >= limit
            encoded.append(self._source.ids(pieces, limit))
        if cut:
            logger.warning(
                "%d of %d documents are truncated to %d pieces.", cut, len(encoded), limit
            )
        return encoded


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

    def summarize(self, documents: Iterable[str], **options: Any) -> list[str]:
        if self._pipeline.translates_first:
            return super().summarize(self._translate(_checked(documents)), **options)
        return self._translate(super().summarize(documents, **options))

    def _translate(self, texts: list[str]) -> list[str]:
        beam = self._pipeline.beam
        results = translate_documents(self._translator, list(map(normalize, texts)), beam)
        faults = [sum(getattr(each, kind) for each in results) for kind in ("empty", "runaway")]
        if any(faults):
            logger.warning("Sentences with an empty translation: %d; a runaway one: %d.", *faults)
        return [result.text for result in results]


def _checked(documents: Iterable[str]) -> list[str]:
    if isinstance(documents, str):
        raise TypeError("documents must be a list of strings; for one, pass [document]")
    rows = list(documents)
    for row, document in enumerate(rows):
        if not isinstance(document, str):
            raise TypeError(f'documents[{row}] is {document!r}; pass a string, or "" for none')
    return rows
