"""In plain words: whether a run's best model beats the trivial baselines, and what would help."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from fairseq_cls.recipes.choice import TAUGHT
from fairseq_cls.report.tables import percent
from fairseq_cls.runs.results import is_cross_lingual
from fairseq_cls.runs.sweeps import PAIR

_SIGNIFICANT = 0.05
_FEWEST_ROWS = 30
_MOST = 0.5
_NEARLY_PERFECT = 0.95
_MEANINGS = {
    "lookup": "copying the summary of the nearest training document",
    "constant": "giving every document the same summary",
    "lead": "taking the document's start",
}


def best_results(results: Mapping[str, Any]) -> dict[str, str]:
    """One for each pair of languages, by name, with the split that judges it.

    It is chosen on validation rows, if it has any.
    """

    def merit(name: str) -> tuple[bool, float]:
        result, scores = results[name], results[name][judged[name][0]]
        return is_cross_lingual(result), scores["rouge1"][scores["measure"]]

    judged = {name: splits for name, each in results.items() if (splits := _judged_splits(each))}
    by_pair = defaultdict[str | None, list[str]](list)
    for name in judged:
        by_pair[results[name].get("swept", {}).get(PAIR)].append(name)
    best = (max(names, key=merit) for names in by_pair.values())
    return {name: next((s for s in judged[name] if s != "valid"), "valid") for name in best}


def verdict(name: str, result: Mapping[str, Any], split: str) -> str:
    scores = result[split]
    rival, gain, p_value = (scores["against"][key] for key in ("baseline", "gain", "p_value"))
    ours, theirs = (
        percent(each["rouge1"][scores["measure"]]) for each in (scores, scores["baselines"][rival])
    )
    figures = (
        f"On {scores['rows']:,} {split} rows it has {ours} ROUGE-1, against {theirs} for "
        f"{_MEANINGS[rival]} (p = {p_value:.4f})."
    )
    figures += " Those rows also chose its checkpoint." * (split == "valid" and _is_trained(result))
    advice = _advice(result)
    if scores["rows"] < _FEWEST_ROWS:
        outcome, advice = "was scored on too few rows to judge", "a --test set of 200 rows or more"
    elif p_value >= _SIGNIFICANT:
        outcome = "is not clearly better or worse than the best trivial baseline"
    elif gain < 0:
        outcome = "loses to a trivial baseline, so it is not worth using yet"
    else:
        outcome = "beats the trivial baselines"
    if flagged := scores.get("flagged"):
        figures += (
            f" Of {flagged['rows']} of its summaries, {flagged['summaries']:.0%} have a flag, as "
            f"for a name or a number that the document lacks; of their references, "
            f"{flagged['references']:.0%}."
        )
        if flagged["summaries"] > _MOST:
            outcome += ". Most of its summaries seem to say what their documents do not"
        if min(flagged["summaries"], flagged["references"]) > _MOST:
            advice = "references that keep to their documents, since it learns to invent the rest"
    is_perfect = scores["rows"] >= _FEWEST_ROWS and scores["rouge1"]["f"] > _NEARLY_PERFECT
    next_step = f"\nWhat would help most: {advice}." * (not is_perfect)
    return f"Verdict: {name} {outcome}.\n{figures}{next_step}"


def beats_baselines(scores: Mapping[str, Any]) -> bool:
    against = scores.get("against")
    return bool(against and against["gain"] > 0 and against["p_value"] < _SIGNIFICANT)


def _judged_splits(result: Mapping[str, Any]) -> list[str]:
    """Validation comes first."""
    splits = [key for key, each in result.items() if isinstance(each, dict) and "against" in each]
    return sorted(splits, key=lambda split: split != "valid")


def _is_trained(result: Mapping[str, Any]) -> bool:
    return bool(result["training_rows"])


def _advice(result: Mapping[str, Any]) -> str:
    """In the order of the gains in docs/results.md."""
    if not _is_trained(result):
        return "documents with summaries of the kind that you want, as --train"
    if not result["pretrained"]:
        return "a pretrained --backbone, as by default, since this model began knowing no language"
    if minutes := result.get("wanted_minutes"):
        return f"more time, up to --minutes {minutes}, since its training was cut short"
    if result["zero_shot"]:
        return f"rows that have both {result['document']} and {result['summary']}"
    if result.get("recipe") == TAUGHT:
        return "a better model for --taught-by, or more summaries of your own to learn from"
    return f"more training rows than these {result['training_rows']:,}"
