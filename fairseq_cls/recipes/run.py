"""A whole run: plan the recipes, carry out their steps, then publish and score each model."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from fairseq_cls.corpus.monolingual import MonolingualCorpus
from fairseq_cls.corpus.splits import Corpus
from fairseq_cls.corpus.table import Row
from fairseq_cls.errors import UserError
from fairseq_cls.inference.summarizer import Summarizer
from fairseq_cls.models.folder import MODEL_FOLDER
from fairseq_cls.recipes.experiment import Experiment, System
from fairseq_cls.recipes.methods import SUPERVISED, ZERO_SHOT
from fairseq_cls.recipes.results import read_results, score_split, write_results
from fairseq_cls.recipes.settings import Settings
from fairseq_cls.recipes.steps import Plan, copy_result, exclusive, fingerprint
from fairseq_cls.recipes.supervised import Supervised
from fairseq_cls.recipes.zero_shot import ZeroShot
from fairseq_cls.storage import new_folder, write_text
from fairseq_cls.text.lines import join_lines

logger = logging.getLogger(__name__)

_SUMMARIES = "summaries.txt"
_JUDGED = ("valid", "test")


def run_recipes(
    names: Sequence[str],
    corpus: Corpus | None,
    monolingual: MonolingualCorpus | None,
    settings: Settings,
    run: Path,
) -> None:
    """Supervised recipes need `corpus`, and zero-shot ones `monolingual`."""
    if settings.teacher and corpus and monolingual:
        raise UserError(
            "Supervised and zero-shot recipes have teachers of different languages, so one "
            "--teacher cannot serve both. Run them in two commands; they can share --out."
        )
    read_results(run)  # refuses a results.json that is not ours
    plan = Plan(run)
    experiment = Experiment(plan, settings)
    supervised = corpus and Supervised(experiment, corpus)
    zero_shot = monolingual and ZeroShot(experiment, monolingual)
    planned = {}
    for name in names:
        MODEL_FOLDER.check_destination(run / name / "model", overwrite=True)
        if supervised and name in SUPERVISED:
            system, tables = SUPERVISED[name](supervised), supervised.corpus.tables
        elif zero_shot:
            system, tables = ZERO_SHOT[name](zero_shot), zero_shot.corpus.tables
        if "test" in tables:
            tables["test"].require(system.document_column, system.summary_column)
        planned[name] = system, _plan_summaries(plan, name, system)
    for text in (corpus, monolingual, settings.translating.parallel):
        if text:
            text.log_counts()
    with exclusive(run):
        plan.carry_out()
        for name, (system, summaries) in planned.items():
            result = _publish(run / name, system, summaries)
            write_results(run, {**read_results(run), name: result})


def _plan_summaries(plan: Plan, name: str, system: System) -> dict[str, Path]:
    """Summaries come from the model folder, so the score is that of what the user gets."""
    column = system.document_column

    def add(split: str, rows: Sequence[Row]) -> Path:
        def build(folder: Path) -> None:
            documents = [row.cells[column] for row in system.rows(split)]
            summaries = Summarizer.load(system.model).summarize(documents, progress=True)
            write_text(folder / _SUMMARIES, join_lines(summaries))

        # A pseudo-source is not known yet, but the model's name depends on it.
        known = fingerprint(row.cells.get(column, "") for row in rows)
        settings = {"model": system.model.name, "documents": known}
        title = f"Summarize {len(rows):,} {split} documents with {name}"
        return plan.add(f"{name}-{split}", title, settings, build) / _SUMMARIES

    return {split: add(split, system.splits[split]) for split in _JUDGED if split in system.splits}


def _publish(folder: Path, system: System, summaries: Mapping[str, Path]) -> dict[str, Any]:
    with new_folder(folder / "model") as draft:
        copy_result(system.model, draft)
    result: dict[str, Any] = {
        "document": system.document_column,
        "summary": system.summary_column,
        "training_rows": len(system.splits["train"]),
        "step": system.model.name,
        **system.details(),
    }
    for split in _JUDGED:
        published = folder / f"{split}.txt"
        if split not in summaries:
            published.unlink(missing_ok=True)  # an earlier model's; its step keeps it
            continue
        text = summaries[split].read_text(encoding="utf-8")
        write_text(published, text)
        rows, columns = system.rows(split), (system.document_column, system.summary_column)
        result[split] = score_split(text.splitlines(), rows, *columns)
        if unscored := len(rows) - result[split]["rows"]:
            message = "Rows of %s with no %s, which are summarized but not scored: %d"
            logger.warning(message, split, system.summary_column, unscored)
    return result
