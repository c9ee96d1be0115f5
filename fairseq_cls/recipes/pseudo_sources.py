"""The step that gives each target-language document its pseudo-source."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from fairseq_cls.corpus.monolingual import MonolingualCorpus
from fairseq_cls.corpus.splits import Splits
from fairseq_cls.corpus.table import Row
from fairseq_cls.data.side import Side
from fairseq_cls.recipes.chunks import read_chunks, write_in_chunks
from fairseq_cls.recipes.steps import Awaited, Plan, fingerprint, fingerprint_rows
from fairseq_cls.recipes.translators import PlannedTranslator
from fairseq_cls.text.sentences import sentence_spans
from fairseq_cls.translation.documents import PseudoSource, adopt_translation, translate_documents


class PseudoSources:
    """Plans the step. Its other methods read the result, and so wait until that exists."""

    def __init__(
        self,
        plan: Plan,
        corpus: MonolingualCorpus,
        translator: PlannedTranslator,
        own: Mapping[int, str] | None,
        reader: Awaited[Side] | None,
    ) -> None:
        """
        Args:
            own: the user's translations, by the line of the training file.
            reader: the teacher's side, to translate only the sentences that it reads.
        """
        self._reader = reader
        self.translator, self._corpus = translator, corpus
        names = ("train", "valid") if corpus.validates_on_back_translations else ("train",)
        self.splits: Splits = {split: corpus.student_splits()[split] for split in names}
        self.given = {
            split: [own[row.line] for row in rows]
            for split, rows in self.splits.items()
            if own is not None and (split == "train" or corpus.holds_out)
        }
        settings = {
            "translator": translator.identity,
            "beam": translator.beam,
            "reader": reader and reader.identity,
            "documents": fingerprint_rows(self.splits, corpus.document),
            "given": {split: fingerprint(texts) for split, texts in self.given.items()},
        }
        verb = "Pair up the sentences of" if self.given else "Back-translate"
        title = f"{verb} {sum(map(len, self.splits.values())):,} documents"
        self.step = plan.add("pseudo-sources", title, settings, self._build, resumes=True)

    @cached_property
    def results(self) -> dict[str, list[PseudoSource]]:
        return {
            split: [PseudoSource(*each) for each in read_chunks(self.step / f"{split}.jsonl")]
            for split in self.splits
        }

    def rows(self, split: str) -> list[Row]:
        """With the pseudo-source in the place of the source-language document."""
        return [
            Row(row.line, {**row.cells, self._corpus.source: pseudo.text})
            for row, pseudo in zip(self.splits[split], self.results[split], strict=True)
        ]

    def report(self) -> dict[str, Any]:
        """The translator's BLEU, and counts of sentences. A fault names its rows' first lines."""
        report: dict[str, Any] = {"bleu": self.translator.bleu()}
        for split, results in self.results.items():
            sentences = sum(len(pseudo.sentences) for pseudo in results)
            report[split] = {"documents": len(results), "sentences": sentences}
            for fault in ("empty", "runaway"):
                counts = [getattr(pseudo, fault) for pseudo in results]
                lines = [row.line for row, n in zip(self.splits[split], counts, strict=True) if n]
                report[split] |= {fault: sum(counts), f"{fault}_lines": lines[:100]}
        return report

    def _build(self, folder: Path) -> None:
        translator, reader = self.translator.load(), self._reader and self._reader.load()

        def translate(documents: Sequence[str]) -> list[PseudoSource]:
            if reader:
                documents = [_sentences_read(document, reader) for document in documents]
            return translate_documents(translator, documents, self.translator.beam)

        def adopt(pairs: Sequence[tuple[str, str]]) -> list[PseudoSource]:
            return [adopt_translation(*pair) for pair in pairs]

        for split, rows in self.splits.items():
            path = folder / f"{split}.jsonl"
            documents = [row.cells[self._corpus.document] for row in rows]
            if split in self.given:
                pairs = list(zip(documents, self.given[split], strict=True))
                write_in_chunks(path, pairs, adopt, f"pairing {split}")
            else:
                write_in_chunks(path, documents, translate, f"translating {split}")


def _sentences_read(document: str, reader: Side) -> str:
    _, last = reader.vocabulary.spans(document)[: reader.max_length - 1][-1]
    return document[: max(end for start, end in sentence_spans(document) if start < last)]
