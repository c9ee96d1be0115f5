"""The part of a plan that gives a recipe the user's rows, as data for its stages."""

import logging
from dataclasses import replace
from functools import partial

import numpy as np

from fairseq_cls.corpus.inputs import Inputs
from fairseq_cls.corpus.rows import Rows
from fairseq_cls.corpus.splits import Corpus, MonolingualCorpus
from fairseq_cls.errors import UserError
from fairseq_cls.stages import translator as translators
from fairseq_cls.stages.data import Data
from fairseq_cls.stages.experiment import Experiment
from fairseq_cls.stages.joined import beside_sentences, both_summaries
from fairseq_cls.text.columns import doc_in, summary_in

logger = logging.getLogger(__name__)

_FEWEST_ROWS = 10


class Material:
    """It reads only the columns that are asked for."""

    def __init__(self, experiment: Experiment, inputs: Inputs, name: str, zero_shot: bool) -> None:
        self.name, self.settings, self._preset = name, experiment.settings, experiment.preset
        self.source, self.target = inputs.source_lang, inputs.target_lang
        self._experiment, self._inputs, self.is_zero_shot = experiment, inputs, zero_shot

    def count(self, *columns: str) -> int:
        """The rows of --train that have them all. Too few to learn from count as none."""
        rows = len(self._inputs.training_rows.having(*columns))
        is_cross_lingual = {doc_in(self.source), summary_in(self.target)} <= {*columns}
        if is_cross_lingual or not 0 < rows < _FEWEST_ROWS:
            return rows
        message = "Only %d rows have %s, and a stage needs %d, so it is left out."
        warn = partial(logger.warning, message, rows, " and ".join(columns), _FEWEST_ROWS)
        self._experiment.once(("too few", columns), warn)
        return 0

    @property
    def has_parallel_text(self) -> bool:
        return bool(self._inputs.parallel_file)

    def pairs(self, document_lang: str, summary_lang: str) -> Data:
        """Documents and their summaries. Those in two languages are limited by --triples."""
        pairs, preset = [(doc_in(document_lang), summary_in(summary_lang))], self._preset
        if document_lang == summary_lang == self.target:
            splits = self._monolingual.teacher_splits()
            return Data("target-teacher", pairs, splits, "teacher", preset.teacher)
        if document_lang == summary_lang == self.source:
            splits = self._corpus.splits(self._corpus.source_summary)
            return Data("teacher", pairs, splits, "teacher", preset.teacher)
        if (document_lang, summary_lang) != (self.source, self.target):
            raise UserError(f"This run has no pairs from {document_lang} to {summary_lang}.")
        return self._cross_lingual(self._corpus)

    def triples(self, *, both_documents: bool = False) -> Data:
        """Cross-lingual pairs with what a source-language teacher needs, or teachers of both."""
        corpus = self._corpus
        wider = both_documents and self._inputs.corpus_with_both_documents
        data = self._cross_lingual(wider or corpus)
        if not data.splits["train"].having(corpus.source_summary):
            corpus.tables["train"].require(*corpus.columns)
            raise UserError(
                f"None of the students' training rows has a {corpus.source_summary}. "
                "Add some, or raise --triples."
            )
        more = [(doc_in(self.target), summary_in(self.target))] * both_documents
        return replace(data, pairs=[*data.pairs, *more])

    def both_summaries(self) -> Data:
        """Triples, with both summaries as one text."""
        return both_summaries(self._experiment, f"{self.name}-student", self.triples())

    def sentence_pairs(self) -> Data:
        """Those of --parallel, from the source language to the target language."""
        data = translators.sentence_pairs(self._experiment, self._inputs, self.source, self.target)
        schedule = self._preset.zero_shot_student
        return replace(data, name="parallel", group="student", schedule=schedule)

    def summary_pairs(self) -> Data | None:
        """The two summaries of each triple, as a text and its translation."""
        pair = summary_in(self.source), summary_in(self.target)
        if not self.count(doc_in(self.source), *pair):
            return None
        data = self.pairs(self.source, self.target)
        splits = {split: data.splits[split].having(*pair) for split in ("train", "valid")}
        splits["valid"] = splits["valid"] or splits["train"][:_FEWEST_ROWS]
        summaries = replace(data, name="summaries", pairs=[pair], splits=splits)
        return summaries if splits["train"] else None

    def unpaired_rows(self, lang: str) -> Rows | None:
        """Training rows within `lang` that are no cross-lingual pair."""
        if not self.count(doc_in(lang), summary_in(lang)):
            return None
        return self._unpaired(self.pairs(lang, lang).splits["train"])

    def can_back_translate(self) -> bool:
        """Whether a translator is at hand, and some target-language rows have no other document."""
        is_given = self.target in self.settings.translating.translators
        return (is_given or self.has_parallel_text) and bool(self.unpaired_rows(self.target))

    def pairs_beside_sentences(self) -> Data:
        """Target-language pairs, with sentence pairs for the term "translation"."""
        parts = self.pairs(self.target, self.target), self.sentence_pairs()
        if self._experiment.pretrained:
            raise UserError(
                "Its translator shares the encoder's embeddings, which a pretrained encoder's "
                "cannot be. Run it with --backbone none."
            )
        return beside_sentences(self.name, *parts, self._validation_rows)

    def _cross_lingual(self, corpus: Corpus) -> Data:
        """It has the teacher's columns if it can, so that recipes share its step."""
        keep, seed = self.settings.triples, self.settings.seed
        splits = corpus.splits(corpus.target_summary, keep=keep, seed=seed)
        summaries = [corpus.target_summary, *filter(corpus.has, [corpus.source_summary])]
        pairs = [(corpus.document, summary) for summary in summaries]
        return Data("student", pairs, splits, "student", self._preset.student)

    def _unpaired(self, rows: Rows) -> Rows | None:
        """Those of --train that no student has as a cross-lingual pair, if they are enough."""
        if self.count(doc_in(self.source), summary_in(self.target)):
            paired = self.pairs(self.source, self.target).splits["train"]
            rows = rows.select(~np.isin(rows.lines, paired.lines))
        return rows if len(rows) >= _FEWEST_ROWS else None

    @property
    def _corpus(self) -> Corpus:
        if self.is_zero_shot:
            raise UserError(f"A zero-shot recipe learns no summary of a {doc_in(self.source)}.")
        return self._inputs.corpus

    @property
    def _monolingual(self) -> MonolingualCorpus:
        if not self.is_zero_shot:
            return self._inputs.monolingual_beside_corpus
        if self.settings.start:
            raise UserError(
                "Zero-shot models each have other vocabularies, so no one model can start them "
                "all. Leave out --start-from; give an existing summarizer as --teacher."
            )
        return self._inputs.monolingual

    @property
    def _validation_rows(self) -> Rows:
        """The cross-lingual ones, if there are any."""
        if self.settings.summarizer:
            return self._inputs.cross_lingual_valid
        if self.is_zero_shot:
            return self._monolingual.source_valid
        return self._corpus.validation_rows(self._corpus.target_summary)
