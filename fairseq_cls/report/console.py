"""A run's scores and a few of its summaries, as plain text."""

import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from fairseq_cls.recipes.results import read_results
from fairseq_cls.report.back_translation import describe_back_translation
from fairseq_cls.report.tables import percent, render_table
from fairseq_cls.scoring.scorer import label

_METRICS = ("rouge1", "rouge2", "rougeL")
_LONGEST_DOCUMENT = 120


def describe_run(run: Path, recipes: Sequence[str], program: str) -> str:
    everything = read_results(run)
    results = {name: everything[name] for name in recipes}
    split = "test" if "test" in results[recipes[0]] else "valid"
    example = results[recipes[-1]][split]["examples"][0]["document"]
    document = example[:_LONGEST_DOCUMENT]
    model = run / recipes[-1] / "model"
    command = f"echo {shlex.quote(document)} | {shlex.join([program, 'summarize', str(model)])}"
    translated = [r["back_translation"] for r in results.values() if "back_translation" in r]
    parts = [*map(describe_back_translation, translated[:1]), _score_table(results)]
    return "\n\n".join([*parts, *_examples(results, split), f"Try next:\n  {command}"])


def _score_table(results: Mapping[str, Any]) -> str:
    table = [["recipe", "writes", "split", "rows", *map(label, _METRICS), "by chance"]]
    for split in ("valid", "test"):
        for name, result in results.items():
            if scores := result.get(split):
                shares = [*(scores[metric]["f"] for metric in _METRICS), scores["rouge1_by_chance"]]
                row = [name, result["summary"], split, str(scores["rows"])]
                table.append([*row, *map(percent, shares)])
    note = """Scores are F1. "By chance" is ROUGE-1 against other rows' references."""
    return f"{render_table(table, labels=3)}\n{note}"


def _examples(results: Mapping[str, Any], split: str) -> list[str]:
    by_document: dict[str, dict[str, str]] = {}
    for name, result in results.items():
        for example in result[split]["examples"]:
            text = example["document"]
            shown = text[:_LONGEST_DOCUMENT] + "..." * (len(text) > _LONGEST_DOCUMENT)
            lines = by_document.setdefault(text, {"document": shown})
            lines[f"reference ({result['summary'].removeprefix('summary_')})"] = example[
                "reference"
            ]
            lines[name] = example["summary"]
    width = max(15, *map(len, results))
    return [
        "\n".join(f"{name:<{width}} {text}" for name, text in lines.items())
        for lines in by_document.values()
    ]
