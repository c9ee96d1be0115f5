"""The report's plots, each as an SVG image inside its address."""

import base64
import io
import math
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from fairseq_cls.report.trainings import Curve
from fairseq_cls.scoring.scorer import label

_STYLE: Any = {
    "font.size": 9,
    "text.parse_math": False,  # "$" stays a dollar sign
    "svg.fonttype": "none",  # the browser draws the text, in any script
    "svg.hashsalt": "fairseq-cls",  # so a rebuilt report has the same bytes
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


def image_address(svg: bytes) -> str:
    return f"data:image/svg+xml;base64,{base64.b64encode(svg).decode()}"


def plot_curves(curves: Mapping[str, Mapping[str, Curve]]) -> str:
    """A panel for each term."""
    rows, columns = math.ceil(len(curves) / _PANELS_IN_ROW), min(len(curves), _PANELS_IN_ROW)
    width, height = 2.6 * columns, 2.2 * rows
    with _figure(width, height) as figure:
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


def plot_scores(
    axis: str,
    places: Sequence[str],
    series: Mapping[str, Mapping[str, Point]],
    levels: Mapping[str, float],
) -> str:
    """ROUGE-1 at each of `places`. `levels` are of systems that do not vary along the axis."""
    with _figure(6, 3.2) as figure:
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


@contextmanager
def _figure(width: float, height: float) -> Iterator[Figure]:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield Figure((width, height))


def _address(figure: Figure, **options: Any) -> str:
    figure.savefig(svg := io.BytesIO(), format="svg", metadata={"Date": None}, **options)
    return image_address(svg.getvalue())
