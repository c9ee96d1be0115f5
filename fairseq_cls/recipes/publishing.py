"""From finished steps to a run's model folders, summaries and scores."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fairseq_cls.recipes.judged_rows import judged_rows, write_judged
from fairseq_cls.recipes.judging import Judging
from fairseq_cls.recipes.results import (
    add_mean,
    add_result,
    is_split,
    read_results,
    results_lock,
    score_split,
)
from fairseq_cls.recipes.steps import copy_result
from fairseq_cls.recipes.sweeps import Values, result_name, without
from fairseq_cls.recipes.system import System
from fairseq_cls.storage import new_folder, remove_drafts, write_text

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Entry:
    """One row of the run's table."""

    recipe: str
    zero_shot: bool
    values: Values
    system: System
    summaries: dict[str, Path]
    """By split."""

    def is_published_as(self, result: Mapping[str, Any]) -> bool:
        same_model: bool = result.get("step") == self.system.model.name
        return same_model and self.summaries.keys() <= result.keys()


def publish(
    run: Path, entries: Mapping[str, Entry], names: Sequence[str], judging: Judging
) -> None:
    """Those called `names`, and the mean of each group of seeds that is now complete."""
    with results_lock(run):
        remove_drafts(run, "results.json")
        for name in names:
            add_result(run, name, _publish_one(run, name, entries[name], judging))
        groups: dict[str, list[str]] = {}
        for name, entry in entries.items():
            group = result_name(entry.recipe, without(entry.values, "seed"))
            groups.setdefault(group, []).append(name)
        results = read_results(run)
        for group, members in groups.items():
            published = (entries[name].is_published_as(results.get(name, {})) for name in members)
            if len(members) > 1 and all(published):
                add_mean(run, group, members, list(entries[members[0]].summaries))


def _publish_one(run: Path, name: str, entry: Entry, judging: Judging) -> dict[str, Any]:
    folder, system, earlier = run / name, entry.system, read_results(run).get(name, {})
    same_model = earlier.get("step") == system.model.name
    if earlier and not same_model:
        kept = run / "steps" / earlier["step"]
        logger.info("%s replaces an earlier model, which stays in %s", name, kept)
    remove_drafts(folder, "*")
    with new_folder(folder / "model") as draft:
        copy_result(system.model, draft)
    system.publish_extras(folder)
    document, reference = system.document_column, system.summary_column
    result: dict[str, Any] = {
        "recipe": entry.recipe,
        "zero_shot": entry.zero_shot,
        "swept": entry.values,
        "document": document,
        "summary": reference,
        "training_rows": len(system.splits["train"]),
        "step": system.model.name,
        **system.details(),
    }
    for split in filter(is_split, earlier):
        if split.startswith("test.") and same_model:
            result[split] = earlier[split]  # a named test set stays as long as its model does
        else:
            for suffix in ("txt", "jsonl"):
                (folder / f"{split}.{suffix}").unlink(missing_ok=True)  # its step keeps the text
    for split, path in entry.summaries.items():
        write_text(folder / f"{split}.txt", text := path.read_text(encoding="utf-8"))
        rows, scorer = judging.rows(system, split), judging.scorer(split, reference)
        if not (scored := judged_rows(text.splitlines(), rows, document, reference)):
            message = "%s has no %s to score with. Its summaries are in %s"
            logger.info(message, split, reference, folder / f"{split}.txt")
            continue
        write_judged(folder / f"{split}.jsonl", scored)
        result[split] = score_split(scored, scorer)
        if unscored := len(rows) - result[split]["rows"]:
            message = "Rows of %s with no %s, which are summarized but not scored: %d"
            logger.warning(message, split, reference, unscored)
    return result
