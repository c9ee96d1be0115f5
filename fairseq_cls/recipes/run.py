"""A whole run: plan the recipes, carry out their steps, then publish and score each model."""

import logging
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from fairseq_cls.corpus.splits import Corpus
from fairseq_cls.corpus.table import Row
from fairseq_cls.errors import UserError
from fairseq_cls.inference.summarizer import Summarizer
from fairseq_cls.models.folder import MODEL_FOLDER
from fairseq_cls.recipes.experiment import Experiment, Settings, System
from fairseq_cls.recipes.methods import RECIPES
from fairseq_cls.recipes.results import read_results, score_split, write_results
from fairseq_cls.recipes.steps import STEP, Plan, exclusive, fingerprint
from fairseq_cls.storage import new_folder, write_text
from fairseq_cls.text.lines import join_lines

logger = logging.getLogger(__name__)

_SUMMARIES = "summaries.txt"
_JUDGED = ("valid", "test")


def run_recipes(names: Sequence[str], corpus: Corpus, settings: Settings, run: Path) -> None:
    if unknown := [name for name in names if name not in RECIPES]:
        raise UserError(f"There is no recipe {unknown[0]}. Choose from {', '.join(RECIPES)}.")
    read_results(run)  # refuses a results.json that is not ours
    plan = Plan(run)
    experiment = Experiment(plan, corpus, settings)
    planned = {}
    for name in names:
        MODEL_FOLDER.check_destination(run / name / "model", overwrite=True)
        system = RECIPES[name](experiment)
        if "test" in corpus.tables:
            corpus.tables["test"].require(corpus.document, system.summary_column)
        planned[name] = system, _plan_summaries(plan, name, system, corpus.document)
    corpus.log_counts()
    with exclusive(run):
        plan.carry_out()
        for name, (system, summaries) in planned.items():
            result = _publish(run / name, system, summaries, corpus)
            write_results(run, {**read_results(run), name: result})


def _plan_summaries(plan: Plan, name: str, system: System, document: str) -> dict[str, Path]:
    """Summaries come from the model folder, so the score is that of what the user gets."""

    def add(split: str, rows: Sequence[Row]) -> Path:
        documents = [row.cells[document] for row in rows]

        def build(folder: Path) -> None:
            summaries = Summarizer.load(system.model).summarize(documents, progress=True)
            write_text(folder / _SUMMARIES, join_lines(summaries))

        settings = {"model": system.model.name, "documents": fingerprint(documents)}
        title = f"Summarize {len(rows):,} {split} documents with {name}"
        return plan.add(f"{name}-{split}", title, settings, build) / _SUMMARIES

    return {split: add(split, system.splits[split]) for split in _JUDGED if split in system.splits}


def _publish(
    folder: Path, system: System, summaries: Mapping[str, Path], corpus: Corpus
) -> dict[str, Any]:
    with new_folder(folder / "model") as draft:
        shutil.copytree(system.model, draft, dirs_exist_ok=True, ignore=lambda *_: [STEP.file])
    result: dict[str, Any] = {
        "document": corpus.document,
        "summary": system.summary_column,
        "training_rows": len(system.splits["train"]),
        "step": system.model.name,
    }
    for split in _JUDGED:
        published = folder / f"{split}.txt"
        if split not in summaries:
            published.unlink(missing_ok=True)  # an earlier model's; its step keeps it
            continue
        text = summaries[split].read_text(encoding="utf-8")
        write_text(published, text)
        rows, columns = system.splits[split], (corpus.document, system.summary_column)
        result[split] = score_split(text.splitlines(), rows, *columns)
        if unscored := len(rows) - result[split]["rows"]:
            message = "Rows of %s with no %s, which are summarized but not scored: %d"
            logger.warning(message, split, system.summary_column, unscored)
    return result
