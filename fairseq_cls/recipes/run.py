"""A whole run: plan the recipes, carry out their steps, then publish and score each model."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from fairseq_cls.corpus.inputs import Inputs
from fairseq_cls.errors import UserError
from fairseq_cls.files.lines import join_lines
from fairseq_cls.files.storage import write_text
from fairseq_cls.files.tables.aligned_files import table_files
from fairseq_cls.models.backbone import Backbone
from fairseq_cls.recipes.plan import Planner
from fairseq_cls.recipes.registry import Recipe
from fairseq_cls.runs.evaluation import Evaluation
from fairseq_cls.runs.locks import using
from fairseq_cls.runs.publishing import Entry, Publisher
from fairseq_cls.runs.results import read_results, results_lock
from fairseq_cls.runs.steps import Steps, fingerprint
from fairseq_cls.runs.sweeps import Variant, effective_settings, result_name
from fairseq_cls.runs.system import System
from fairseq_cls.scoring.corpus import check_references
from fairseq_cls.stages.experiment import Experiment
from fairseq_cls.text.words import has_words

_SUMMARIES = "summaries.txt"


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
    ) -> None:
        self._plan, self._evaluation, self.folder = Steps(folder), evaluation, folder
        self._backbones: dict[str, Backbone] = {}
        read_results(folder)  # refuses a results.json that is not ours
        planned, self.combinations = [], []
        for variant in variants:
            before = len(self._plan.requests)
            planned.append(list(self._plan_variant(recipes, variant, inputs)))
            self.combinations.append(Part(set(self._plan.requests[before:]), []))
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
        self._publisher = Publisher(folder, self._entries, evaluation, self.given)
        for swept in variants[0].values:
            if not any(swept in entry.values for entry in self._entries.values()):
                raise UserError(f"{swept} changes none of these recipes. Leave out its sweep.")

    @property
    def whole(self) -> Part:
        return Part(set(self._plan.requests), list(self._entries))

    @property
    def shared(self) -> Part:
        """The steps that every combination needs."""
        return Part(set.intersection(*(each.steps for each in self.combinations)), [])

    def describe(self, part: Part) -> str:
        return self._plan.describe(part.steps)

    def check_outputs(self, part: Part) -> None:
        with results_lock(self.folder, to_read=True):
            self._publisher.check(part.results)

    def trains(self, part: Part) -> bool:
        return self._plan.has_commands_to_run(part.steps)

    def download(self) -> None:
        """Into Hugging Face's cache. Planning has fetched translators and tokenizers already."""
        for backbone in self._backbones.values():
            backbone.download()

    def carry_out(self, part: Part) -> None:
        with using(self.folder, alone=False, needs_locks=part != self.whole):
            self._plan.carry_out(part.steps)
            self._publisher.publish(part.results)

    def _plan_variant(
        self, recipes: Sequence[Recipe], variant: Variant, inputs: Inputs
    ) -> Iterator[Entry]:
        experiment = Experiment(self._plan, variant.settings)
        planner = Planner(experiment, inputs)
        for recipe in recipes:
            try:
                system = planner.plan(recipe)
                splits = [*(["valid"] if "valid" in system.splits else []), *self._evaluation.tests]
                summaries = {
                    s: self._plan_summaries(experiment, recipe.name, system, s) for s in splits
                }
            except UserError as error:
                raise UserError(f"{recipe.name}: {error}") from None
            yield Entry(recipe.name, recipe.zero_shot, variant.values, system, summaries)
        experiment.overrides.check_all_used()
        if experiment.backbone:
            self._backbones[experiment.backbone.name] = experiment.backbone

    def _plan_summaries(
        self, experiment: Experiment, name: str, system: System, split: str
    ) -> Path:
        """Summaries come from the model folder, so the score is that of what the user gets."""
        scorer = self._evaluation.scorer(split, system.summary_column)
        column, model = system.document_column, experiment.writer(system.model)
        rows = system.splits[split] if split == "valid" else self._evaluation.rows(system, split)
        if split == "valid":
            check_references(scorer, rows.texts(system.summary_column), "The validation rows")
        # Only a model that was given can be news to a test set that has passed its own check.
        checks = split != "valid" and self._evaluation.reading.of(None).check_text

        def build(folder: Path) -> None:
            documents = [row.cells[column] for row in self._evaluation.rows(system, split)]
            summaries = model.load().summarize(documents, progress=True, check_text=checks)
            write_text(folder / _SUMMARIES, join_lines(summaries))

        # A pseudo-source is not known yet, but the model's name depends on it.
        texts = (row.cells.get(column, "") for row in rows)
        # The mark redoes what a model once wrote for a text with no words.
        known = fingerprint(text if has_words(text) else f" {text}".rstrip() for text in texts)
        settings = {"model": model.identity, "documents": known}
        title = f"Summarize {len(rows):,} {split} documents with {name}"
        step = self._plan.add(f"{name}-{split.partition('.')[0]}", title, settings, build)
        return step / _SUMMARIES
