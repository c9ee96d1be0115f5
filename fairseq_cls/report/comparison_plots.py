"""What a comparison plots: scores by source length, and along each swept setting."""

from collections.abc import Iterator
from contextlib import suppress

from fairseq_cls.report.comparisons import Comparison
from fairseq_cls.report.plots import Point, plot_scores
from fairseq_cls.runs.sweeps import result_name, without


def length_plot(comparison: Comparison) -> str:
    groups = {
        f"{group['shortest']}–{group['longest']}": group["systems"]
        for group in comparison.record["by_source_length"]
    }
    series = {
        name: {place: Point(*[each[name]["rouge1"]] * 3) for place, each in groups.items()}
        for name in comparison.shown
    }
    return plot_scores("tokens in the document", list(groups), series, {})


def sweep_plots(comparison: Comparison) -> Iterator[tuple[str, str]]:
    """Each setting that has several values, with its plot."""
    shown, scores = comparison.shown, comparison.record["systems"]
    for setting in {name: None for each in shown.values() for name in each.swept}:
        places = list(
            {each.swept[setting]: None for each in shown.values() if setting in each.swept}
        )
        with suppress(ValueError):  # words keep the order that they were run in
            places = sorted(places, key=float)
        series: dict[str, dict[str, Point]] = {}
        levels = {}
        for name, each in shown.items():
            point = Point(*(scores[name]["rouge1"][key] for key in Point._fields))
            line = result_name(each.recipe, without(each.swept, setting))
            if setting in each.swept:
                series.setdefault(line, {})[each.swept[setting]] = point
            else:
                levels[line] = point.score
        if len(places) > 1:
            yield setting, plot_scores(setting, places, series, levels)
