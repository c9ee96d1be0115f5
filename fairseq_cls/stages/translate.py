"""The step that gives each target-language document its pseudo-source."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from fairseq_cls.corpus.inputs import Inputs
from fairseq_cls.corpus.rows import Rows
from fairseq_cls.corpus.splits import MonolingualCorpus, Splits
from fairseq_cls.inference.translation.documents import (
    PseudoSource,
    adopt_translation,
    translate_documents,
)
from fairseq_cls.runs.chunks import read_chunks, write_in_chunks
from fairseq_cls.runs.steps import fingerprint, fingerprint_rows
from fairseq_cls.stages.timing import expect_writing
from fairseq_cls.stages.translator import PendingTranslator, plan_translator
from fairseq_cls.stages.vocabulary import SummarizerVocabularies
from fairseq_cls.text.columns import Column

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class PseudoSources:
    """Its methods read the result of `step`, and so wait until that exists."""

    step: Path
    source: Column
    splits: Splits
    translator: PendingTranslator
    are_given: bool

    def results(self, split: str) -> Iterator[PseudoSource]:
        return (PseudoSource(*each) for each in read_chunks(self.step / f"{split}.jsonl"))

    def rows(self, split: str) -> Rows:
        """With the pseudo-source in the place of the source-language document."""
        texts = (pseudo.text for pseudo in self.results(split))
        return self.splits[split].with_column(self.source, texts)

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


def back_translate(
    inputs: Inputs,
    corpus: MonolingualCorpus,
    rows: Rows,
    vocabularies: SummarizerVocabularies,
    whole: bool,
) -> PseudoSources:
    """Unless documents are to be `whole`, it translates the sentences that the teacher reads."""
    experiment, languages = vocabularies.experiment, (corpus.target_lang, corpus.source_lang)
    reader = vocabularies.main.then(lambda codecs: codecs[0])
    # Both then cut a document alike. A backbone's vocabulary is too large for a translator.
    reads = None if experiment.pretrained else reader.then(lambda codec: codec.vocabulary)
    translator = plan_translator(experiment, inputs, *languages, reads)
    splits = {"train": rows}
    if not corpus.source_valid:
        splits["valid"] = corpus.student_splits()["valid"]
        logger.info(
            "There are no validation rows with %s and %s, so students are validated on "
            "back-translated documents.",
            *(corpus.source, corpus.summary),
        )
    own, from_train = inputs.translations(corpus), splits if corpus.holds_out else ["train"]
    given = {split: own.of(splits[split]) for split in from_train if own}

    def build(folder: Path) -> None:
        model, codec = translator.load(), reader.load()

        def translate(documents: Sequence[str]) -> list[PseudoSource]:
            if not whole:
                documents = [codec.sentences_read(each, languages[0]) for each in documents]
            return translate_documents(model, documents, translator.beam)

        def adopt(pairs: Sequence[tuple[str, str]]) -> list[PseudoSource]:
            return [adopt_translation(*pair, languages) for pair in pairs]

        for split, rows in splits.items():
            path, documents = folder / f"{split}.jsonl", rows.texts(corpus.document)
            if split in given:
                pairs = zip(documents, given[split], strict=True)
                write_in_chunks(path, pairs, len(rows), adopt, f"pairing {split}")
            else:
                write_in_chunks(path, documents, len(rows), translate, f"translating {split}")

    settings = {
        "translator": [translator, translator.beam],
        "reader": None if whole else [reader, vocabularies.limits],
        "documents": fingerprint_rows(splits, corpus.document),
        "given": {split: fingerprint(texts) for split, texts in given.items()},
    }
    work = rows, (corpus.document, corpus.source), translator.beam + 1  # and they are aligned
    expect_writing(experiment, "pseudo-sources", *work)
    verb = "Pair up the sentences of" if given else "Back-translate"
    title = f"{verb} {sum(map(len, splits.values())):,} documents"
    step = experiment.steps.add("pseudo-sources", title, settings, build, resumes=True)
    return PseudoSources(step, corpus.source, splits, translator, bool(given))
