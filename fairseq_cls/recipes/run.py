"""A whole run: plan the recipes, carry out their steps, then publish and score each model."""

import logging
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from fairseq_cls.corpus.inputs import Inputs
from fairseq_cls.defaults import SENTENCE_ENCODER
from fairseq_cls.errors import UserError
from fairseq_cls.files.hub import licence_of
from fairseq_cls.files.tables.aligned_files import table_files
from fairseq_cls.inference.device import threads_to_share
from fairseq_cls.models.kind import Backbone
from fairseq_cls.models.kinds import open_backbone
from fairseq_cls.models.seq2seq.adapters import import_peft
from fairseq_cls.models.seq2seq.kind import Seq2Seq
from fairseq_cls.recipes.auto import cheaper, describe_plan, fit_to_corpus
from fairseq_cls.recipes.choice import those_that_train
from fairseq_cls.recipes.plan import Plan, system_of
from fairseq_cls.recipes.registry import Recipe
from fairseq_cls.runs.evaluation import Evaluation
from fairseq_cls.runs.locks import using
from fairseq_cls.runs.publishing import Entry, Publisher
from fairseq_cls.runs.results import read_results, results_lock
from fairseq_cls.runs.steps import Steps
from fairseq_cls.runs.sweeps import PAIR, Values, effective_settings, result_name
from fairseq_cls.runs.system import System
from fairseq_cls.stages.baselines import plan_baselines
from fairseq_cls.stages.experiment import Experiment
from fairseq_cls.stages.flags import plan_flags
from fairseq_cls.stages.metrics import plan_metrics
from fairseq_cls.stages.pipeline import with_search
from fairseq_cls.stages.settings import Settings, Variant
from fairseq_cls.stages.summarize import plan_summaries
from fairseq_cls.stages.training_flags import STATES


@dataclass(frozen=True)
class Part:
    """What one job does."""

    steps: set[Path]
    results: list[str]


class Run:
    """Making one plans it, and refuses bad input. Nothing is written until `carry_out`."""

    def __init__(
        self,
        recipes: Sequence[Recipe],
        variants: Sequence[Variant],
        inputs: Inputs,
        evaluation: Evaluation,
        folder: Path,
        command: str | None = None,
    ) -> None:
        self.steps, self._evaluation, self.folder = Steps(folder), evaluation, folder
        self._backbones: dict[str, Backbone] = {}
        self._open = cache(open_backbone)
        read_results(folder)  # refuses a results.json that is not ours
        planned, self.combinations, self.plans = [], [], list[str]()
        self._machine = variants[0].settings.machine
        for variant in variants:
            if variant.settings.preset.is_auto:
                variant = self._fit(recipes, variant, inputs)
            before = len(self.steps.requests)
            experiment = Experiment(self.steps, variant.settings, inputs, self._open)
            planned.append(list(self._plan_variant(recipes, experiment, variant)))
            self.plans += [describe_plan(experiment)] if experiment.is_timed else []
            self.combinations.append(Part(set(self.steps.requests[before:]), []))
        self._entries: dict[str, Entry] = {}
        for entries in zip(*planned, strict=True):
            kept = effective_settings([(each.values, each.system.model.name) for each in entries])
            for each, combination in zip(entries, self.combinations, strict=True):
                values = {name: each.values[name] for name in kept}
                combination.results.append(name := result_name(each.recipe, values))
                self._entries[name] = replace(each, values=values)
        models = (path for variant in variants for path in variant.settings.paths)
        self.given = [*inputs.paths, *table_files(*evaluation.tests.values()), *models]
        """The user's files and folders."""
        self._publisher = Publisher(folder, self._entries, evaluation, self.given, command)
        for swept in variants[0].values:
            if not any(swept in entry.values for entry in self._entries.values()):
                raise UserError(f"{swept} changes none of these recipes. Leave out its sweep.")

    @property
    def whole(self) -> Part:
        return Part(set(self.steps.requests), list(self._entries))

    @property
    def shared(self) -> Part:
        """The steps that every combination needs."""
        return Part(set.intersection(*(each.steps for each in self.combinations)), [])

    def check_outputs(self, part: Part) -> None:
        with results_lock(self.folder, to_read=True):
            self._publisher.check(part.results)

    def download(self) -> None:
        """Into Hugging Face's cache. Planning has fetched translators and tokenizers already."""
        for backbone in self._backbones.values():
            backbone.load()
            licence_of(backbone.name)

    def keep_machine(self) -> None:
        """So that a job, or the same command elsewhere, has the same plan."""
        if self.plans and self._machine:
            self._machine.keep(self.folder)

    def carry_out(self, part: Part) -> None:
        with using(self.folder, alone=False, needs_locks=part != self.whole):
            self.keep_machine()
            self.steps.carry_out(part.steps, threads_to_share())
            if all(step.exists() for step in self.whole.steps):
                shutil.rmtree(self.folder / "steps" / STATES, ignore_errors=True)
            self._publisher.publish(part.results)

    def _fit(self, recipes: Sequence[Recipe], variant: Variant, inputs: Inputs) -> Variant:
        """Plan it on the side, until it keeps within its minutes."""
        settings: Settings | None = fit_to_corpus(variant.settings, inputs, recipes)
        while settings:
            variant = variant._replace(settings=settings)
            if not those_that_train(recipes, bool(settings.summarizer)):
                break
            experiment = Experiment(Steps(self.folder), settings, inputs, self._open)
            with _without_messages_of("stages", "models", "recipes", "inference"):
                list(self._plan_variant(recipes, experiment, variant))
            self._backbones.clear()  # a later plan may take smaller ones
            assert experiment.budget
            settings = cheaper(settings, experiment.budget)
        return variant

    def _plan_variant(
        self, recipes: Sequence[Recipe], experiment: Experiment, variant: Variant
    ) -> Iterator[Entry]:
        for recipe in recipes:
            try:
                yield from self._plan_recipe(recipe, experiment, variant)
            except UserError as error:
                raise UserError(f"{recipe.name}: {error}") from None
        experiment.overrides.check_all_used()
        self._backbones |= {each.name: each for each in experiment.backbones}
        if experiment.settings.lora_rank:
            kinds = experiment.kind, *(each.kind for each in experiment.backbones)
            if not any(kind.is_complete for kind in kinds):
                raise UserError(f"--lora is for {Seq2Seq.backbones}. Give one as --backbone.")
            import_peft()

    def _plan_recipe(
        self, recipe: Recipe, experiment: Experiment, variant: Variant
    ) -> Iterator[Entry]:
        plan = Plan(experiment, experiment.inputs, recipe.name, recipe.zero_shot)
        system, search = system_of(recipe.plan(plan)), experiment.overrides.for_step("decoding")
        if search.get("samples", "0") != "0" and not experiment.summarizer_kind.search.samples:
            raise UserError("Leave out decoding.samples: it is for a network that copies.")
        system = with_search(experiment.steps, recipe.name, system, search)
        if pairs := list(system.of_each_pair()):
            self._evaluation.check_pairs(pairs)
        for each in (system, *pairs):
            values = {**variant.values, **({PAIR: "-".join(each.pair)} if each.pair else {})}
            yield self._plan_scores(plan, experiment, each, values)

    def _plan_scores(
        self, plan: Plan, experiment: Experiment, system: System, values: Values
    ) -> Entry:
        name, evaluation, steps = plan.name, self._evaluation, experiment.steps
        splits = [*(["valid"] if "valid" in system.splits else []), *evaluation.tests_of(system)]
        splits = [] if system.pairs else splits
        summaries = {s: plan_summaries(experiment, evaluation, name, system, s) for s in splits}
        translator = plan.translator_at_hand(system.document_column)
        baselines = {s: plan_baselines(steps, evaluation, system, s, translator) for s in splits}
        wanted, budget = experiment.settings.wanted_minutes, experiment.budget
        was_hurried = budget and wanted and wanted > 2 * budget.minutes
        # The flags need this encoder, and a run downloads no second one for them.
        judged = splits if experiment.settings.backbone == SENTENCE_ENCODER else []
        flags = {s: plan_flags(steps, evaluation, system, s, summaries[s]) for s in judged}
        metrics = {s: plan_metrics(steps, evaluation, system, s, summaries[s]) for s in splits}
        facts = baselines, flags, metrics, experiment.is_pretrained, wanted if was_hurried else None
        return Entry(name, plan.is_zero_shot, values, system, summaries, *facts)


@contextmanager
def _without_messages_of(*packages: str) -> Iterator[None]:
    named = (logging.getLogger(f"fairseq_cls.{package}") for package in packages)
    loggers = {each: each.level for each in named}
    for each in loggers:
        each.setLevel(logging.ERROR)
    try:
        yield
    finally:
        for each, level in loggers.items():
            each.setLevel(level)
