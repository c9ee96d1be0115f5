"""What a recipe is given to plan its steps with. Only `student` is public."""

from functools import cached_property

from fairseq_cls.corpus.inputs import Inputs
from fairseq_cls.corpus.rows import Rows
from fairseq_cls.recipes.given_summarizer import plan_given_summarizer
from fairseq_cls.recipes.pivot import plan_pivot
from fairseq_cls.recipes.registry import Recipe
from fairseq_cls.recipes.supervised import Supervised
from fairseq_cls.recipes.zero_shot import ZeroShot
from fairseq_cls.runs.system import System
from fairseq_cls.stages import pipeline as pipelines
from fairseq_cls.stages import translator as translators
from fairseq_cls.stages.experiment import Experiment
from fairseq_cls.stages.summarize import plan_imitator
from fairseq_cls.stages.translator import PlannedTranslator


class Planner:
    """For the recipes of one set of settings. It reads only the columns that they ask for."""

    def __init__(self, experiment: Experiment, inputs: Inputs) -> None:
        self._experiment, self._inputs = experiment, inputs

    def plan(self, recipe: Recipe) -> System:
        self.name, self._is_zero_shot = recipe.name, recipe.zero_shot
        return self._experiment.with_decoding(recipe.name, recipe.plan(self))

    def student(self, *flags: object, taught: bool = True) -> System:
        """A cross-lingual model, trained with these flags of fairseq-train.

        `taught` gives the criterion the teacher, which a `TeachingCriterion` needs.
        """
        steps = self.zero_shot if self._is_zero_shot else self.supervised
        return steps.student(self.name, flags, taught=taught)

    @cached_property
    def supervised(self) -> Supervised:
        return Supervised(self._experiment, self._inputs.corpus)

    @cached_property
    def zero_shot(self) -> ZeroShot:
        return ZeroShot(self._experiment, self._inputs)

    @cached_property
    def translator(self) -> PlannedTranslator:
        """From the source language to the target language."""
        languages = self._inputs.source_lang, self._inputs.target_lang
        return translators.plan_translator(self._experiment, self._inputs, *languages)

    def tuned_translator(self) -> PlannedTranslator:
        """Trained further on the pairs of summaries."""
        corpus, pairs = self.supervised.corpus, self.supervised.require_both_summaries()
        columns = corpus.source_summary, corpus.target_summary
        return translators.fine_tune(self._experiment, self.name, self.translator, pairs, columns)

    def summarize_then(self, translator: PlannedTranslator) -> System:
        if self._experiment.settings.summarizer:
            teacher, valid = self._given_summarizer(self._inputs.source_lang)
        else:
            self.supervised.require_own_language()
            teacher, corpus = self.supervised.teacher(), self.supervised.corpus
            valid = corpus.validation_rows(corpus.target_summary)
        return pipelines.chain(self._experiment, teacher, translator, valid, translates_first=False)

    def translate_then_summarize(self) -> System:
        if self._experiment.settings.summarizer:
            teacher, valid = self._given_summarizer(self._inputs.target_lang)
        else:
            teacher, valid = self.zero_shot.teacher(), self.zero_shot.corpus.source_valid
        experiment = self._experiment
        return pipelines.chain(experiment, teacher, self.translator, valid, translates_first=True)

    def imitator(self, system: System) -> System:
        """A student of the summaries that `system` writes for source-language documents."""
        return plan_imitator(self.zero_shot, self.name, system, self._inputs.source_documents)

    def joint_pipeline(self) -> System:
        return plan_pivot(self.zero_shot, self.name, self._inputs)

    def _given_summarizer(self, lang: str) -> tuple[System, Rows]:
        """With the rows that validate its pipeline."""
        inputs = self._inputs
        return plan_given_summarizer(self._experiment, inputs, lang), inputs.cross_lingual_valid
