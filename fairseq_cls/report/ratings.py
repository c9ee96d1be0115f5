"""A human evaluation, as tables."""

from collections.abc import Mapping
from typing import Any

from fairseq_cls.report.tables import percent, render_note, render_table


def describe_ratings(result: Mapping[str, Any], style: str) -> str:
    columns = list(next(iter(result["systems"].values())))
    scores = [["system", *(name if name == "answers" else f"{name} %" for name in columns)]]
    for system, values in result["systems"].items():
        cells = (str(values[c]) if c == "answers" else percent(values[c]) for c in columns)
        scores.append([system, *cells])
    agreement = [["decision", "Fleiss' kappa", "agreement %", "rated twice or more"]]
    for decision, each in result["agreement"].items():
        kappa = "-" if each["kappa"] is None else f"{each['kappa']:.3f}"
        agreement.append([decision, kappa, percent(each["overall"]), str(each["subjects"])])
    title = render_note(f"{result['task']}: {result['ratings']:,} ratings", style)
    return "\n\n".join([title, render_table(scores, style), render_table(agreement, style)])
