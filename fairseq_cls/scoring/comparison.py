"""Systems side by side: intervals, paired tests, scores by source length, and plain failures."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from fairseq_cls.scoring.corpus import References, score_corpus
from fairseq_cls.scoring.scorer import Scorer
from fairseq_cls.scoring.tokens import unicode_tokens

_RESAMPLES = 1000
_TRIALS = 10_000
_LENGTH_GROUPS = 6
_SAME_SCRIPT = {
    "HIRAGANA": "CJK",
    "KATAKANA": "CJK",
    "KATAKANA-HIRAGANA": "CJK",
    "IDEOGRAPHIC": "CJK",
}


def compare(
    scorer: Scorer,
    systems: Mapping[str, Sequence[str]],
    references: References,
    *,
    baseline: str,
    documents: Sequence[str] | None = None,
    seed: int = 1,
) -> dict[str, Any]:
    """Scores run from 0 to 1, in the protocol's measure. `documents` adds scores by length."""
    scored = {name: score_corpus(scorer, texts, references) for name, texts in systems.items()}
    metrics = list(scored[baseline].mean)
    lines = {
        name: np.array(
            [[getattr(row[m], scorer.measure) for m in metrics] for row in each.per_line]
        )
        for name, each in scored.items()
    }
    script = _main_script(text for each in references for text in each)
    results = {}
    for name, values in lines.items():
        low, high = confidence_interval(values, seed)
        differences = values - lines[baseline]
        columns = {"score": values.mean(axis=0), "low": low, "high": high}
        if name != baseline:
            columns |= {"gain": differences.mean(axis=0), "p_value": paired_test(differences, seed)}
        wrong = sum(_is_in_wrong_script(summary, script) for summary in systems[name])
        results[name] = {
            **{m: {key: float(columns[key][i]) for key in columns} for i, m in enumerate(metrics)},
            "empty": scored[name].empty / len(references),
            "wrong_script": wrong / len(references),
        }
    return {
        "rows": len(references),
        "measure": scorer.measure,
        "baseline": baseline,
        "seed": seed,
        "signature": scorer.signature,
        "metrics": metrics,
        "systems": results,
        "by_source_length": _by_length(documents, lines, metrics) if documents else [],
    }


def confidence_interval(values: np.ndarray, seed: int) -> np.ndarray:
    """The 95% percentile bootstrap of each column's mean: its lower bounds, then its upper ones."""
    generator, rows = np.random.default_rng(seed), len(values)
    means = [values[generator.integers(rows, size=rows)].mean(axis=0) for _ in range(_RESAMPLES)]
    return np.quantile(means, [0.025, 0.975], axis=0)


def paired_test(differences: np.ndarray, seed: int) -> np.ndarray:
    """Two-sided approximate randomisation: each column's p-value, were the systems the same."""
    generator = np.random.default_rng(seed)
    # Ties count, even if rounding breaks them, so that a system against itself gets p = 1.
    observed = np.abs(differences.sum(axis=0)) - 1e-9
    as_large = np.zeros(differences.shape[1])
    for _ in range(_TRIALS):
        signs = generator.integers(2, size=len(differences)) * 2.0 - 1
        as_large += np.abs(signs @ differences) >= observed
    return (as_large + 1) / (_TRIALS + 1)


def _by_length(
    documents: Sequence[str], lines: Mapping[str, np.ndarray], metrics: Sequence[str]
) -> list[dict[str, Any]]:
    """Groups of about equal size. Documents of one length stay together, so there may be fewer."""
    lengths = np.array([len(unicode_tokens(document)) for document in documents])
    shares = np.arange(1, _LENGTH_GROUPS + 1) / _LENGTH_GROUPS
    group_of = np.searchsorted(np.quantile(lengths, shares, method="inverted_cdf"), lengths)
    groups = []
    for group in np.unique(group_of):
        rows = group_of == group
        means = {name: values[rows].mean(axis=0).tolist() for name, values in lines.items()}
        groups.append(
            {
                "shortest": int(lengths[rows].min()),
                "longest": int(lengths[rows].max()),
                "rows": int(rows.sum()),
                "systems": {name: dict(zip(metrics, means[name], strict=True)) for name in means},
            }
        )
    return groups


def _scripts(texts: Iterable[str]) -> Counter[str]:
    letters = Counter(t[0] for text in texts for t in unicode_tokens(text) if t[0].isalpha())
    scripts: Counter[str] = Counter()
    for letter, count in letters.items():
        script = unicodedata.name(letter, "").partition(" ")[0]
        scripts[_SAME_SCRIPT.get(script, script)] += count
    return scripts


def _main_script(texts: Iterable[str]) -> str:
    return next((script for script, _ in _scripts(texts).most_common(1)), "LATIN")


def _is_in_wrong_script(summary: str, script: str) -> bool:
    """Names in Latin letters are at home in any script, unless they are all that there is."""
    counts = _scripts([summary])
    at_home = sum(counts[each] for each in {script, "LATIN"})
    return bool(counts) and (not counts[script] or 2 * at_home < counts.total())
