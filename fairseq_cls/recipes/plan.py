"""What a recipe is written with: data, teachers, translators, and stages of training."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, TypeVar

import numpy as np

from fairseq_cls.corpus.inputs import Inputs
from fairseq_cls.corpus.rows import Rows
from fairseq_cls.corpus.splits import Corpus, MonolingualCorpus, apart_from
from fairseq_cls.errors import UserError
from fairseq_cls.models.teacher_student import MODEL_NAME
from fairseq_cls.recipes.registry import check_name
from fairseq_cls.runs.steps import from_step
from fairseq_cls.runs.system import System
from fairseq_cls.stages import translator as translators
from fairseq_cls.stages.align import BackTranslated
from fairseq_cls.stages.copies import copy_model
from fairseq_cls.stages.data import Data
from fairseq_cls.stages.experiment import Experiment
from fairseq_cls.stages.joined import beside_sentences, both_summaries
from fairseq_cls.stages.objective import CROSS_ENTROPY, Term
from fairseq_cls.stages.pipeline import chain
from fairseq_cls.stages.stage import Network, Stage
from fairseq_cls.stages.summarize import Writer, pseudo_summaries
from fairseq_cls.stages.teacher import Teacher, given_summarizer
from fairseq_cls.stages.translate import back_translate
from fairseq_cls.stages.translator import PendingTranslator
from fairseq_cls.stages.vocabulary import SummarizerVocabularies
from fairseq_cls.text.columns import Column, doc_in, summary_in

Model = Network | System
"""What a recipe returns: a stage or a teacher, or a pipeline."""
_Shared = TypeVar("_Shared")
_FEWEST_ROWS = 10


class Plan:
    """For one recipe. It reads only the columns that are asked for, and runs nothing."""

    def __init__(self, experiment: Experiment, inputs: Inputs, name: str, zero_shot: bool) -> None:
        self.name, self.settings, self._preset = name, experiment.settings, experiment.preset
        self.source, self.target = inputs.source_lang, inputs.target_lang
        self._experiment, self._inputs, self.is_zero_shot = experiment, inputs, zero_shot
        self.teacher_lang = self.target if zero_shot else self.source
        self._stage_names: set[str] = set()
        self._translates = False
        self._translating_stage: Network | None = None

    def count(self, *columns: str) -> int:
        """The rows of --train that have them all. Too few to learn from count as none."""
        rows = len(self._inputs.training_rows.having(*columns))
        is_cross_lingual = {doc_in(self.source), summary_in(self.target)} <= {*columns}
        return rows if rows >= _FEWEST_ROWS or is_cross_lingual else 0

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

    def untranslated_rows(self) -> Rows | None:
        """Source-language training rows that have no cross-lingual summary."""
        if not self.count(doc_in(self.source), summary_in(self.source)):
            return None
        return self._unpaired(self.pairs(self.source, self.source).splits["train"])

    def translated_summaries(self, translator: Network | None) -> Data | None:
        """Those rows, with their summaries translated: by --translator, or else by that stage."""
        self._translating_stage, rows = translator, self.untranslated_rows()
        self._translates |= bool(rows) and self.source in self.settings.translating.translators
        if not (rows and (writer := self.translator_at_hand(summary_in(self.source)))):
            return None
        pair, valid = (doc_in(self.source), summary_in(self.target)), self._validation_rows
        return pseudo_summaries(self._experiment, self.name, writer, pair, rows, valid)

    def can_back_translate(self) -> bool:
        """Whether a translator is at hand, and some target-language rows have no other document."""
        is_given = self.target in self.settings.translating.translators
        rows = self._monolingual.student_splits()["train"]
        return (is_given or self.has_parallel_text) and bool(self._unpaired(rows))

    def pairs_beside_sentences(self) -> Data:
        """Target-language pairs, with sentence pairs for the term "translation"."""
        parts = self.pairs(self.target, self.target), self.sentence_pairs()
        if self._experiment.pretrained:
            raise UserError(
                "Its translator shares the encoder's embeddings, which a pretrained encoder's "
                "cannot be. Run it with --backbone none."
            )
        return beside_sentences(self.name, *parts, self._validation_rows)

    def back_translated(
        self, *, whole_documents: bool = False, unpaired: bool = False
    ) -> BackTranslated:
        """Target-language pairs, each document with its translation and their alignment.

        `whole_documents` also translates the sentences that the teacher does not read.
        `unpaired` leaves out the rows that are cross-lingual pairs already.
        """
        corpus, vocabularies = self._monolingual, self.vocabularies
        splits = dict(corpus.student_splits())
        if unpaired and not self.is_zero_shot:
            splits["train"] = self._unpaired(splits["train"]) or splits["train"]
        work = self._inputs, corpus, splits["train"], vocabularies, whole_documents
        key = f"pseudo-sources {whole_documents} {len(splits['train'])}"
        pseudo = self._once(key, partial(back_translate, *work))
        pairs = [(corpus.source, corpus.summary), (corpus.document, corpus.summary)]
        schedule = self._preset.zero_shot_student
        return BackTranslated("zero-shot", pairs, splits, "student", schedule, pseudo)

    def pseudo_summaries(self, model: Model) -> Data:
        """The source-language documents of --train, with the summaries that `model` writes."""
        system, documents = system_of(model), self._inputs.source_documents
        corpus = self._monolingual if self.is_zero_shot else self._corpus
        valid = self._monolingual.source_valid if self.is_zero_shot else self._validation_rows
        documents = apart_from(documents, valid, corpus.tables["train"])
        pair = system.document_column, system.summary_column
        writer = Writer.of_system(self._experiment, system)
        return pseudo_summaries(self._experiment, self.name, writer, pair, documents, valid)

    def learn_vocabulary(self, *data: Data) -> None:
        """From that text, or else from all, for every model of the recipe. A given model's wins."""
        if "vocabularies" in vars(self):
            raise UserError("Call plan.learn_vocabulary before any teacher or back-translation.")
        text = [texts for each in data for texts in each.texts().values()]
        text = text or list(self._inputs.training_text.values())
        vars(self)["vocabularies"] = SummarizerVocabularies(
            self._experiment, self.teacher_lang, lambda: text, True, f"of {self.name}"
        )

    def train(
        self,
        data: Data,
        terms: Sequence[Term] = CROSS_ENTROPY,
        *,
        start: Network | None = None,
        name: str | None = None,
        **schedule: Any,
    ) -> Stage:
        """A stage. --set reaches it by its `name`, which is the recipe's by default.

        `schedule` changes the preset's `epochs`, `updates`, `lr` or `dropout` for such data.
        """
        check_name(name := name or self.name, "stage", self._stage_names)
        self._stage_names.add(name)
        if not terms:
            raise UserError(f"The stage {name} has no term. Give it one, or leave out the list.")
        if not all(isinstance(m, Network | None) for m in (start, *(t.teacher for t in terms))):
            raise UserError("A start or a teacher must come from plan.train or plan.teacher.")
        if unknown := schedule.keys() - (known := vars(data.schedule)).keys():
            raise UserError(f"A schedule has no {min(unknown)}. It has {', '.join(known)}.")
        data = replace(data, schedule=replace(data.schedule, **schedule))
        return replace(self._stage(name, data, start), terms=terms)

    def teacher(self, lang: str) -> Teacher:
        """A summarizer within `lang`, which recipes share. --teacher gives the main one."""
        is_given = self.settings.teacher and lang == self.teacher_lang
        given = self._experiment.given[0] if is_given else None

        def stage() -> Stage:
            return self._stage((data := self.pairs(lang, lang)).name, data, None)

        teacher = self._once(lang, lambda: Teacher(self._experiment.steps, lang, stage, given))
        if self.is_zero_shot:
            teacher.check_language()
        return teacher

    def student(self, *flags: object, taught: bool = True) -> Stage:
        """The usual student of such a recipe, with a criterion given as flags of fairseq-train."""
        teacher = self.teacher(self.teacher_lang)
        if self.is_zero_shot:
            data: Data = self.back_translated()
        else:
            data = self.triples() if taught else self.pairs(self.source, self.target)
        start = None if self.is_zero_shot else teacher
        terms = [Term("", teacher if taught else None)]
        return replace(self._stage(self.name, data, start), terms=terms, criterion=flags)

    def translator(self) -> PendingTranslator:
        """From the source language to the target language: the user's, or one of --parallel."""
        self._translates = True
        arguments = self._experiment, self._inputs, self.source, self.target
        return self._experiment.once("translator", lambda: translators.plan_translator(*arguments))

    def translator_at_hand(self, reads: Column) -> Writer | None:
        """One that takes no further training: the recipe's own, the user's, or a stage."""
        stage, given = self._translating_stage, self.settings.translating.translators
        # One that names no direction may be meant for the other.
        if self._translates or given.get(self.source) not in (None, given.get(self.target)):
            return Writer.of_translator(self.translator(), reads)
        return Writer.of_stage(self._experiment, stage.system(), reads) if stage else None

    def fine_tune(self, translator: PendingTranslator, triples: Data) -> PendingTranslator:
        """On their pairs of summaries."""
        return translators.fine_tune(self._experiment, self.name, translator, triples)

    def summarize_then_translate(self, translator: PendingTranslator) -> Model:
        """With the --summarizer, or else the teacher."""
        return self._pipeline(self.source, translator)

    def translate_then_summarize(self, translator: PendingTranslator) -> Model:
        return self._pipeline(self.target, translator)

    def _pipeline(self, lang: str, translator: PendingTranslator) -> System:
        if self.settings.summarizer:
            summarizer = given_summarizer(self._experiment, self._inputs, lang)
        else:
            (teacher := self.teacher(lang)).check_language()
            summarizer = teacher.system()
        steps, valid = self._experiment.steps, self._validation_rows
        return chain(steps, summarizer, translator, lang == self.target, valid)

    def _stage(self, name: str, data: Data, start: Network | None) -> Stage:
        experiment, settings = self._experiment, self.settings
        network: list[object] = ["--arch", MODEL_NAME]
        if self.is_zero_shot or not experiment.given:
            network = experiment.architecture(self.vocabularies.is_shared)
        elif not (start or settings.start):  # the given teacher is all that has the shape
            start = self.teacher(self.source)
        if not self.vocabularies.is_shared and len({column.lang for column in data.pairs[0]}) > 1:
            network.append("--share-decoder-input-output-embed")
        if settings.start_from:
            first = settings.start and copy_model(experiment.steps, settings.start, self.source)
            network += ["--start-from", from_step(first) if first else settings.start_from]
        return Stage(experiment, name, data, self.vocabularies, network, start=start)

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

    def _once(self, what: str, make: Callable[[], _Shared]) -> _Shared:
        return self._experiment.once((self.vocabularies.key, what), make)

    @cached_property
    def vocabularies(self) -> SummarizerVocabularies:
        """A supervised recipe has one. In a zero-shot recipe, each language has its own."""
        corpus = self._monolingual if self.is_zero_shot else self._corpus
        lang, text = self.teacher_lang, lambda: corpus.training_text().values()
        return SummarizerVocabularies(self._experiment, lang, text, not self.is_zero_shot, lang)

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


def system_of(model: Model) -> System:
    if not isinstance(model, Model):
        raise UserError("A recipe must return a model, such as that of plan.train.")
    return model if isinstance(model, System) else model.system()
