"""A whole run: plan the recipes, carry out their steps, then publish and score each model."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import starmap
from pathlib import Path
from typing import Any

from fairseq_cls.corpus.table import Row
from fairseq_cls.errors import UserError
from fairseq_cls.inference.summarizer import Summarizer
from fairseq_cls.models.backbone import Backbone
from fairseq_cls.models.folder import MODEL_FOLDER
from fairseq_cls.recipes.experiment import Experiment, System
from fairseq_cls.recipes.inputs import Inputs
from fairseq_cls.recipes.judging import Judging
from fairseq_cls.recipes.locks import in_turn, using
from fairseq_cls.recipes.planner import Planner
from fairseq_cls.recipes.registry import Recipe
from fairseq_cls.recipes.results import add_mean, add_result, is_split, read_results, score_split
from fairseq_cls.recipes.steps import Plan, copy_result, fingerprint
from fairseq_cls.recipes.sweeps import Values, Variant, effective_settings, result_name, without
from fairseq_cls.storage import new_folder, remove_drafts, write_text
from fairseq_cls.text.lines import join_lines

logger = logging.getLogger(__name__)

_SUMMARIES = "summaries.txt"


@dataclass(frozen=True)
class _Entry:
    """One row of the run's table."""

    recipe: str
    values: Values
    system: System
    summaries: dict[str, Path]
    """By split."""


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
        judging: Judging,
        folder: Path,
    ) -> None:
        self._plan, self._judging, self.folder = Plan(folder), judging, folder
        self._backbones: dict[str, Backbone] = {}
        read_results(folder)  # refuses a results.json that is not ours
        planned, self.combinations = [], []
        for variant in variants:
            before = len(self._plan.requests)
            planned.append(list(self._plan_variant(recipes, variant, inputs)))
            self.combinations.append(Part(set(self._plan.requests[before:]), []))
        self._entries: dict[str, _Entry] = {}
        for entries in zip(*planned, strict=True):
            kept = effective_settings([(each.values, each.system.model.name) for each in entries])
            for each, combination in zip(entries, self.combinations, strict=True):
                values = {name: each.values[name] for name in kept}
                combination.results.append(name := result_name(each.recipe, values))
                self._entries[name] = replace(each, values=values)
        for name in self._entries:
            MODEL_FOLDER.check_destination(folder / name / "model", overwrite=True)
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

    def download(self) -> None:
        """Into Hugging Face's cache. Planning has fetched translators and tokenizers already."""
        for backbone in self._backbones.values():
            backbone.download()

    def carry_out(self, part: Part) -> None:
        with using(self.folder, alone=False, needs_locks=part != self.whole):
            self._plan.carry_out(part.steps)
            with in_turn(self.folder / ".results.lock"):
                remove_drafts(self.folder)
                for name in part.results:
                    add_result(self.folder, name, self._publish(name, self._entries[name]))
                self._add_means()

    def _add_means(self) -> None:
        """Of the groups of seeds that are complete, whichever jobs made them."""
        groups: dict[str, dict[str, _Entry]] = {}
        for name, entry in self._entries.items():
            groups.setdefault(result_name(entry.recipe, without(entry.values, "seed")), {})[
                name
            ] = entry
        results = read_results(self.folder)

        def is_current(name: str, entry: _Entry) -> bool:
            result = results.get(name, {})
            same_model: bool = result.get("step") == entry.system.model.name
            return same_model and entry.summaries.keys() <= result.keys()

        for group, members in groups.items():
            if len(members) > 1 and all(starmap(is_current, members.items())):
                splits = list(next(iter(members.values())).summaries)
                add_mean(self.folder, group, list(members), splits)

    def _plan_variant(
        self, recipes: Sequence[Recipe], variant: Variant, inputs: Inputs
    ) -> Iterator[_Entry]:
        experiment = Experiment(self._plan, variant.settings)
        planner = Planner(experiment, inputs)
        for recipe in recipes:
            try:
                system = planner.plan(recipe)
                splits = [*(["valid"] if "valid" in system.splits else []), *self._judging.tests]
                summaries = {s: self._plan_summaries(recipe.name, system, s) for s in splits}
            except UserError as error:
                raise UserError(f"{recipe.name}: {error}") from None
            yield _Entry(recipe.name, variant.values, system, summaries)
        experiment.overrides.check_all_used()
        if experiment.backbone:
            self._backbones[experiment.backbone.name] = experiment.backbone

    def _rows(self, system: System, split: str) -> Sequence[Row]:
        if split == "valid":
            return system.rows(split)
        return self._judging.test_rows(split, system.document_column, system.summary_column)

    def _plan_summaries(self, name: str, system: System, split: str) -> Path:
        """Summaries come from the model folder, so the score is that of what the user gets."""
        self._judging.scorer(split, system.summary_column)
        column = system.document_column
        rows = system.splits[split] if split == "valid" else self._rows(system, split)

        def build(folder: Path) -> None:
            documents = [row.cells[column] for row in self._rows(system, split)]
            summaries = Summarizer.load(system.model).summarize(documents, progress=True)
            write_text(folder / _SUMMARIES, join_lines(summaries))

        # A pseudo-source is not known yet, but the model's name depends on it.
        known = fingerprint(row.cells.get(column, "") for row in rows)
        settings = {"model": system.model.name, "documents": known}
        title = f"Summarize {len(rows):,} {split} documents with {name}"
        return (
            self._plan.add(f"{name}-{split.partition('.')[0]}", title, settings, build) / _SUMMARIES
        )

    def _publish(self, name: str, entry: _Entry) -> dict[str, Any]:
        folder, system = self.folder / name, entry.system
        earlier = read_results(self.folder).get(name, {})
        if earlier and earlier["step"] != system.model.name:
            message = "%s replaces an earlier model, which stays in %s"
            logger.info(message, name, self.folder / "steps" / earlier["step"])
        remove_drafts(folder)
        with new_folder(folder / "model") as draft:
            copy_result(system.model, draft)
        system.publish_extras(folder)
        result: dict[str, Any] = {
            "recipe": entry.recipe,
            "swept": entry.values,
            "document": system.document_column,
            "summary": system.summary_column,
            "training_rows": len(system.splits["train"]),
            "step": system.model.name,
            **system.details(),
        }
        for split in filter(is_split, earlier):
            if split.startswith("test.") and earlier["step"] == result["step"]:
                result[split] = earlier[split]  # a named test set stays as long as its model does
            else:
                (folder / f"{split}.txt").unlink(missing_ok=True)  # its step keeps it
        for split, path in entry.summaries.items():
            write_text(folder / f"{split}.txt", text := path.read_text(encoding="utf-8"))
            rows, reference = self._rows(system, split), system.summary_column
            scorer = self._judging.scorer(split, reference)
            result[split] = score_split(
                text.splitlines(), rows, system.document_column, reference, scorer
            )
            if unscored := len(rows) - result[split]["rows"]:
                message = "Rows of %s with no %s, which are summarized but not scored: %d"
                logger.warning(message, split, reference, unscored)
        return result
