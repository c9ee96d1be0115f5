"""The report's plots, each as an SVG image inside its address."""

import base64
import io
import math
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from fairseq_cls.report.comparisons import Comparison
from fairseq_cls.report.trainings import Curve
from fairseq_cls.runs.sweeps import result_name, without
from fairseq_cls.scoring.scorer import label

_TEXT_STYLE: Any = {
    "text.parse_math": False,  # "$" stays a dollar sign
    "svg.fonttype": "none",  # the browser draws the text, in any script
    "svg.hashsalt": "fairseq-cls",  # so a rebuilt report has the same bytes
}
_PLOT_STYLE = {
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.alpha": 0.25,
}
_MARKERS = "os^Dv"
_COLOURS, _PANELS_IN_ROW = 10, 4


class Point(NamedTuple):
    score: float
    low: float
    high: float


@contextmanager
def styled_figure(
    size: tuple[float, float], style: dict[str, Any], **options: Any
) -> Iterator[Figure]:
    """Save it inside the block, while `style` holds."""
    with matplotlib.rc_context(_TEXT_STYLE | style), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # only in an SVG, which needs none
        yield Figure(size, **options)


def image_address(svg: bytes) -> str:
    return f"data:image/svg+xml;base64,{base64.b64encode(svg).decode()}"


def plot_curves(curves: Mapping[str, Mapping[str, Curve]]) -> str:
    """A panel for each term."""
    rows, columns = math.ceil(len(curves) / _PANELS_IN_ROW), min(len(curves), _PANELS_IN_ROW)
    width, height = 2.6 * columns, 2.2 * rows
    with styled_figure((width, height), _PLOT_STYLE) as figure:
        # Margins in inches. Matplotlib's automatic ones would take most of the report's time.
        figure.subplots_adjust(0.55 / width, 0.45 / height, 0.99, 1 - 0.25 / height, 0.3, 0.55)
        panels = [figure.add_subplot(rows, columns, n + 1) for n in range(len(curves))]
        for axes, (term, kinds) in zip(panels, curves.items(), strict=True):
            for kind, curve in kinds.items():
                style = "C1o-" if kind == "validation" else "C0-" if len(curve) > 1 else "C0."
                axes.plot(*zip(*sorted(curve.items()), strict=True), style, label=kind, ms=3, lw=1)
            axes.set(title=label(term), xlabel="update", xlim=(0, None))
            axes.xaxis.set_major_locator(MaxNLocator(4, integer=True))
        panels[0].legend(frameon=False)
        return _address(figure)


def length_plot(comparison: Comparison) -> str:
    groups = {
        f"{group['shortest']}–{group['longest']}": group["systems"]
        for group in comparison.record["by_source_length"]
    }
    series = {
        name: {place: Point(*[each[name]["rouge1"]] * 3) for place, each in groups.items()}
        for name in comparison.shown
    }
    return _plot_scores("tokens in the document", list(groups), series, {})


def sweep_plots(comparison: Comparison) -> Iterator[tuple[str, str]]:
    """Each setting that has several values, with its plot."""
    shown, scores = comparison.shown, comparison.record["systems"]
    for setting in {name: None for each in shown.values() for name in each.swept}:
        values = (each.swept[setting] for each in shown.values() if setting in each.swept)
        places = list(dict.fromkeys(values))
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
            yield setting, _plot_scores(setting, places, series, levels)


def _plot_scores(
    axis: str,
    places: Sequence[str],
    series: Mapping[str, Mapping[str, Point]],
    levels: Mapping[str, float],
) -> str:
    """ROUGE-1 at each of `places`. `levels` are of systems that do not vary along the axis."""
    with styled_figure((6, 3.2), _PLOT_STYLE) as figure:
        axes: Axes = figure.subplots()
        for index, (name, points) in enumerate(series.items()):
            shift = 0.2 * (index - (len(series) - 1) / 2) / len(series)  # so bars do not overlap
            at = [place for place in places if place in points]
            score, low, high = (100 * np.array([points[place] for place in at])).T
            marker = _MARKERS[(index + index // _COLOURS) % len(_MARKERS)]
            where, bars = [places.index(p) + shift for p in at], np.abs([score - low, high - score])
            axes.errorbar(
                where, score, bars, marker=marker, ms=4, lw=1.2, elinewidth=0.7, label=name
            )
        for index, (name, level) in enumerate(levels.items(), len(series)):
            axes.axhline(100 * level, color=f"C{index}", linestyle="--", lw=1, label=name)
        axes.set_xticks(range(len(places)), places)
        axes.set(xlabel=axis, ylabel="ROUGE-1")
        axes.legend(frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
        return _address(figure, bbox_inches="tight")


def _address(figure: Figure, **options: Any) -> str:
    figure.savefig(svg := io.BytesIO(), format="svg", metadata={"Date": None}, **options)
    return image_address(svg.getvalue())
