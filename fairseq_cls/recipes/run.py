"""A whole run: plan the recipes, carry out their steps, then publish and score each model."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fairseq_cls.corpus.table import Row
from fairseq_cls.errors import UserError
from fairseq_cls.inference.summarizer import Summarizer
from fairseq_cls.models.folder import MODEL_FOLDER
from fairseq_cls.recipes.experiment import Experiment, System
from fairseq_cls.recipes.inputs import Inputs
from fairseq_cls.recipes.judging import Judging
from fairseq_cls.recipes.planner import Planner
from fairseq_cls.recipes.registry import Recipe
from fairseq_cls.recipes.results import add_mean, add_result, is_split, read_results, score_split
from fairseq_cls.recipes.steps import Plan, copy_result, exclusive, fingerprint
from fairseq_cls.recipes.sweeps import Values, Variant, effective_settings, result_name, without
from fairseq_cls.storage import new_folder, write_text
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
        self.plan, self._judging, self._folder = Plan(folder), judging, folder
        read_results(folder)  # refuses a results.json that is not ours
        planned = [list(self._plan(recipes, variant, inputs)) for variant in variants]
        self._entries: dict[str, _Entry] = {}
        for entries in zip(*planned, strict=True):
            kept = effective_settings([(each.values, each.system.model.name) for each in entries])
            for each in entries:
                values = {name: each.values[name] for name in kept}
                entry = _Entry(each.recipe, values, each.system, each.summaries)
                self._entries[result_name(each.recipe, values)] = entry
        for name in self._entries:
            MODEL_FOLDER.check_destination(folder / name / "model", overwrite=True)
        for swept in variants[0].values:
            if not any(swept in entry.values for entry in self._entries.values()):
                raise UserError(f"{swept} changes none of these recipes. Leave out its sweep.")

    def carry_out(self) -> list[str]:
        """Returns the names of its results."""
        with exclusive(self._folder):
            self.plan.carry_out()
            groups: dict[str, list[str]] = {}
            for name, entry in self._entries.items():
                add_result(self._folder, name, self._publish(name, entry))
                group = result_name(entry.recipe, without(entry.values, "seed"))
                groups.setdefault(group, []).append(name)
            for group, members in groups.items():
                if len(members) > 1:
                    add_mean(
                        self._folder, group, members, list(self._entries[members[0]].summaries)
                    )
        return list(self._entries)

    def _plan(
        self, recipes: Sequence[Recipe], variant: Variant, inputs: Inputs
    ) -> Iterator[_Entry]:
        experiment = Experiment(self.plan, variant.settings)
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
            self.plan.add(f"{name}-{split.partition('.')[0]}", title, settings, build) / _SUMMARIES
        )

    def _publish(self, name: str, entry: _Entry) -> dict[str, Any]:
        folder, system = self._folder / name, entry.system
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
        earlier = read_results(self._folder).get(name, {})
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
