"""RUN/results.json: each recipe's scores."""

import random
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from fairseq_cls.corpus.table import Row
from fairseq_cls.scoring.corpus import score_corpus
from fairseq_cls.scoring.scorer import Scorer
from fairseq_cls.storage import FolderFormat

_RUN = FolderFormat("fairseq-cls run", version=1, file="results.json")
_EXAMPLES = 3
_SHUFFLES = 5


def read_results(run: Path) -> dict[str, Any]:
    """By recipe."""
    return dict(_RUN.read(run)["recipes"]) if _RUN.is_in(run) else {}


def write_results(run: Path, recipes: Mapping[str, Any]) -> None:
    _RUN.write(run, {"recipes": recipes})


def score_split(
    summaries: Sequence[str], rows: Sequence[Row], document: str, reference: str
) -> dict[str, Any]:
    """Scores of the rows that have a reference, taken as written and never through a vocabulary."""
    scored = [
        {"document": row.cells[document], "reference": row.cells[reference], "summary": summary}
        for row, summary in zip(rows, summaries, strict=True)
        if row.has(reference)
    ]
    scorer = Scorer(reference.removeprefix("summary_"))
    result = score_corpus(
        scorer, [row["summary"] for row in scored], [[row["reference"]] for row in scored]
    )
    return {
        "rows": len(scored),
        **result.as_dict(),
        "rouge1_by_chance": _rouge1_by_chance(scorer, scored),
        "examples": scored[:_EXAMPLES],
    }


def _rouge1_by_chance(scorer: Scorer, rows: Sequence[Mapping[str, str]]) -> float | None:
    """F against other rows' references. A model that ignores the document scores no higher."""
    if len(rows) < 2:
        return None
    scores = []
    for seed in range(_SHUFFLES):
        ring = random.Random(seed).sample(rows, len(rows))
        for row, other in zip(ring, [*ring[1:], ring[0]], strict=True):
            scores.append(scorer.score(row["summary"], [other["reference"]])["rouge1"].f)
    return fmean(scores)
