"""Back-translated data, and the step that aligns its documents with their pseudo-sources."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from fairseq_cls.corpus.rows import Rows
from fairseq_cls.data.codec import Codec
from fairseq_cls.data.links import ALIGNMENT, TRANSLATOR_ATTENTION, write_links
from fairseq_cls.errors import UserError
from fairseq_cls.inference.translation.alignment import Alignment, align_documents, unaligned
from fairseq_cls.runs.chunks import read_chunks, write_in_chunks
from fairseq_cls.runs.steps import Pending
from fairseq_cls.runs.system import System
from fairseq_cls.stages.data import Data
from fairseq_cls.stages.experiment import Experiment
from fairseq_cls.stages.translate import PseudoSources
from fairseq_cls.stages.vocabulary import Text, Vocabularies, plan_vocabulary
from fairseq_cls.store.checkpoint import read_model
from fairseq_cls.store.pipeline import TRANSLATOR
from fairseq_cls.text.vocabulary import Vocabulary


@dataclass(frozen=True)
class BackTranslated(Data):
    """Its splits other than those of `pseudo` have real source-language documents."""

    pseudo: PseudoSources
    dense: bool = False
    """Whether it keeps the translator's whole attention."""
    is_aligned = True

    def rows(self, split: str) -> Rows:
        return self.pseudo.rows(split) if split in self.pseudo.splits else self.splits[split]

    def vocabulary(self, experiment: Experiment, lang: str) -> Pending[Vocabulary]:
        """That of a fairseq translator, or one that is learned on the pseudo-sources."""
        if (translator := self.pseudo.translator.folder) and not self.pseudo.are_given:
            return Pending(translator, lambda: read_model(translator).text_codecs()[1].vocabulary)

        def text() -> Text:
            source = self.roles["document"]
            if not (translations := self.rows("train").having(source).texts(source)):
                raise UserError(f"Every translation is empty. Give a translator into {lang}.")
            return [translations]

        return plan_vocabulary(experiment, Pending(self.pseudo.step, text), lang)

    def plan(self, vocabularies: Vocabularies, dense: bool = False) -> Path:
        streams = self.plan_streams(vocabularies)
        aligned = vocabularies.experiment.steps.add(
            "alignments",
            "Align the documents with their pseudo-sources",
            {"codecs": streams, "text": self.pseudo.step, "dense": dense, **vocabularies.limits},
            lambda folder: self._align(folder, streams.load(), dense),
            resumes=True,
        )
        return Data.plan(replace(self, written_by=aligned, dense=dense), vocabularies)

    def write(self, folder: Path, streams: dict[str, Codec]) -> None:
        super().write(folder, streams)
        for split in self.splits:
            positions = ((a.lengths, a.positions) for a in self._alignments(split, streams))
            write_links(folder, split, ALIGNMENT, positions)
            if self.dense:
                weights = ((a.lengths, a.attention) for a in self._alignments(split, streams))
                write_links(folder, split, TRANSLATOR_ATTENTION, weights)

    def system(self, model: Path, teaching: Mapping[str, Any] | None) -> System:
        return _Student(
            model, *self.pairs[0], self.splits, self, teaching, written_by=self.pseudo.step
        )

    def _align(self, folder: Path, codecs: Mapping[str, Codec], dense: bool) -> None:
        translator, ((source, _), (document, _)) = self.pseudo.translator.load(), self.pairs
        teacher, student = codecs[document], codecs[source]
        for split, rows in self.pseudo.splits.items():
            write_in_chunks(
                folder / f"{split}.jsonl",
                zip(rows.texts(document), self.pseudo.results(split), strict=True),
                len(rows),
                lambda chunk: align_documents(translator, chunk, teacher, student, dense=dense),
                f"aligning {split}",
            )

    def _alignments(self, split: str, codecs: Mapping[str, Codec]) -> Iterator[Alignment]:
        if self.written_by and split in self.pseudo.splits:
            return (Alignment(*each) for each in read_chunks(self.written_by / f"{split}.jsonl"))
        (source, _), (document, _) = self.pairs
        texts = ((row.cells[document], row.cells[source]) for row in self.splits[split])
        return (unaligned(*pair, codecs[document], codecs[source]) for pair in texts)


@dataclass(frozen=True)
class _Student(System):
    data: BackTranslated
    relay: Mapping[str, Any] | None
    """The steps and settings that a picture of the relay needs."""

    def rows(self, split: str) -> Rows:
        return self.data.rows(split)

    def details(self) -> dict[str, Any]:
        return {"back_translation": self.data.pseudo.report(), "relay": self.relay}

    def publish_extras(self, folder: Path) -> None:
        if (translator := self.data.pseudo.translator).tested:
            (folder / TRANSLATOR).mkdir()
            translator.load().save(folder / TRANSLATOR)
