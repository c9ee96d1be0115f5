"""The step that gives each target-language document its pseudo-source."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from fairseq_cls.corpus.monolingual import MonolingualCorpus
from fairseq_cls.corpus.parallel import Translations
from fairseq_cls.corpus.rows import Rows
from fairseq_cls.corpus.splits import Splits
from fairseq_cls.data.codec import Codec
from fairseq_cls.inference.translation.documents import (
    PseudoSource,
    adopt_translation,
    translate_documents,
)
from fairseq_cls.runs.chunks import read_chunks, write_in_chunks
from fairseq_cls.runs.steps import Pending, Steps, fingerprint, fingerprint_rows
from fairseq_cls.stages.translator import PlannedTranslator
from fairseq_cls.text.sentences import sentence_spans


class PseudoSources:
    """Plans the step. Its other methods read the result, and so wait until that exists."""

    def __init__(
        self,
        plan: Steps,
        corpus: MonolingualCorpus,
        translator: PlannedTranslator,
        own: Translations | None,
        reader: Pending[Codec] | None,
    ) -> None:
        """`reader` is the teacher's side, to translate only the sentences that it reads."""
        self._reader = reader
        self.translator, self._corpus = translator, corpus
        names = ("train", "valid") if corpus.validates_on_back_translations else ("train",)
        self.splits: Splits = {split: corpus.student_splits()[split] for split in names}
        self.given = {
            split: own.of(rows)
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
        self.step = plan.add(
            "pseudo-sources", title, settings, self._build, resumes=True, revision=1
        )

    def results(self, split: str) -> Iterator[PseudoSource]:
        return (PseudoSource(*each) for each in read_chunks(self.step / f"{split}.jsonl"))

    def rows(self, split: str) -> Rows:
        """With the pseudo-source in the place of the source-language document."""
        texts = (pseudo.text for pseudo in self.results(split))
        return self.splits[split].with_column(self._corpus.source, texts)

    def report(self) -> dict[str, Any]:
        """The translator's BLEU, and counts of sentences. A fault names its rows' first lines."""
        report: dict[str, Any] = {"bleu": self.translator.bleu()}
        for split, rows in self.splits.items():
            counts = ((len(p.sentences), p.empty, p.runaway) for p in self.results(split))
            sentences, *faults = np.fromiter(counts, (int, 3)).T
            report[split] = {"documents": len(rows), "sentences": int(sentences.sum())}
            for fault, each in zip(("empty", "runaway"), faults, strict=True):
                lines = rows.lines[each > 0][:100].tolist()
                report[split] |= {fault: int(each.sum()), f"{fault}_lines": lines}
        return report

    def _build(self, folder: Path) -> None:
        translator, reader = self.translator.load(), self._reader and self._reader.load()
        languages = self.translator.languages

        def translate(documents: Sequence[str]) -> list[PseudoSource]:
            if reader:
                documents = [_sentences_read(each, reader, languages[0]) for each in documents]
            return translate_documents(translator, documents, self.translator.beam)

        def adopt(pairs: Sequence[tuple[str, str]]) -> list[PseudoSource]:
            return [adopt_translation(*pair, languages) for pair in pairs]

        for split, rows in self.splits.items():
            path = folder / f"{split}.jsonl"
            documents = rows.texts(self._corpus.document)
            if split in self.given:
                pairs = zip(documents, self.given[split], strict=True)
                write_in_chunks(path, pairs, len(rows), adopt, f"pairing {split}")
            else:
                write_in_chunks(path, documents, len(rows), translate, f"translating {split}")


def _sentences_read(document: str, reader: Codec, lang: str) -> str:
    _, last = reader.vocabulary.spans(document)[: reader.max_length - 1][-1]
    return document[: max(end for start, end in sentence_spans(document, lang) if start < last)]
