"""A picture of the relay: the teacher's attention, the alignment, the target and the student."""

import codecs
import re
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from typing import IO

import numpy as np
from matplotlib.axes import Axes

from fairseq_cls.errors import UserError
from fairseq_cls.inference.relay import RelayExample
from fairseq_cls.report.fonts import font_families
from fairseq_cls.report.plots import styled_figure

_CELL = 0.17  # inches
_MOST_PIXELS = 10_000
_BYTE = re.compile(r"<0x([0-9A-F]{2})>")


def draw_relay(example: RelayExample, out: IO[bytes], form: str, font: Path | None = None) -> None:
    """`form` is "png", "pdf" or "svg"."""
    summary, document, source = map(_labels, (example.summary, example.document, example.source))
    families, missing = font_families("".join([*summary, *document, *source]), font)
    if missing and form != "svg":
        raise UserError(
            f"No installed font can draw {' '.join(sorted(missing)[:8])}. Install one (Debian, "
            "Ubuntu: sudo apt install fonts-noto-cjk fonts-noto-core), give its file with --font, "
            "or write an .svg file, whose text a browser draws."
        )
    style = {"font.family": [*families, "sans-serif"], "font.size": 8}
    panels = (
        ("1. The teacher's attention on the document", example.teacher, summary, document),
        ("2. The alignment with the pseudo-source", example.alignment, document, source),
        ("3. The relayed target", example.target, summary, source),
        ("4. The student's attention on the pseudo-source", example.student, summary, source),
    )
    heights = [len(matrix) for _, matrix, _, _ in panels]
    size = _CELL * max(len(document), len(source), 25) + 1.5, _CELL * sum(heights) + 5
    with styled_figure(size, style, layout="constrained") as figure:
        figure.suptitle(f"The relay for line {example.line}", fontsize=12)
        for axes, panel in zip(figure.subplots(4, height_ratios=heights), panels, strict=True):
            _draw_matrix(axes, *panel)
        undated = {"Date": None} if form == "svg" else None
        figure.savefig(out, format=form, dpi=min(130, _MOST_PIXELS / max(size)), metadata=undated)


def _draw_matrix(
    axes: Axes, title: str, matrix: np.ndarray, rows: Sequence[str], columns: Sequence[str]
) -> None:
    axes.imshow(matrix, cmap="Blues", vmin=0, aspect="auto", interpolation="nearest")
    axes.set_title(f"{title} (darkest: {matrix.max():.2f})", loc="left", fontsize=10)
    axes.set_xticks(range(len(columns)), columns, rotation=90)
    axes.set_yticks(range(len(rows)), rows)
    axes.tick_params(length=2)
    axes.grid(color="0.5", alpha=0.15, linewidth=0.5)


def _labels(pieces: Sequence[str]) -> list[str]:
    """Without word-start marks. A character that is spelled in bytes stands at its last byte."""
    labels: list[str] = []
    for in_bytes, run in groupby(pieces, key=lambda piece: bool(_BYTE.fullmatch(piece))):
        if in_bytes:
            decoder = codecs.getincrementaldecoder("utf-8")("replace")
            labels += (decoder.decode(bytes.fromhex(piece[3:5])) for piece in run)
        else:
            labels += (piece.replace("▁", "") for piece in run)
    return ["".join(filter(str.isprintable, label)) for label in labels]
