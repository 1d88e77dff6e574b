"""The look of every figure, its SVG, and the forest plot that both pages use."""

from __future__ import annotations

import io
import re
import warnings
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure

from kmm.evaluation.estimate import Estimate
from kmm.report.wording import printable

INK, GREY = "#1c2430", "#667085"

# Okabe and Ito's colours, which colour-blind readers can tell apart. Dashes do the same in black and white.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
DASHES = ("-", (0, (5, 1.5)), (0, (1.2, 1.2)), (0, (5, 1.2, 1.2, 1.2)))

FULL_WIDTH = 7.2
SQUARE = 3.55, 3.4
REFERENCE: dict[str, Any] = {"color": GREY, "linewidth": 0.7}

_STYLE = {
    "axes.edgecolor": GREY,
    "axes.labelcolor": INK,
    "axes.linewidth": 0.7,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titley": 1.0,  # Left to itself, matplotlib measures every tick to place a title that is not there.
    "font.sans-serif": ["Helvetica", "Arial", "Liberation Sans", "DejaVu Sans"],
    "font.size": 8.5,
    "legend.fontsize": 7.5,
    "legend.frameon": False,
    "legend.handlelength": 2.4,
    "lines.linewidth": 1.1,
    "path.snap": False,
    "svg.fonttype": "none",
    "text.color": INK,
    "text.parse_math": False,
    "xtick.color": GREY,
    "xtick.labelsize": 8,
    "ytick.color": GREY,
    "ytick.labelsize": 8,
}


class Line(NamedTuple):
    """A row of a forest plot. Without an estimate it is a heading."""

    label: str
    estimate: Estimate | None = None
    text: str = ""


def render(name: str, draw: Callable[[], Figure], simulated: bool) -> str:
    """Return a figure as SVG that can stand alone, or inside a page beside others."""
    with matplotlib.style.context(["default", _STYLE | {"svg.hashsalt": name}]), warnings.catch_warnings():
        # Text stays text, so the reader's fonts supply what matplotlib's lack.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = draw()
        if simulated:
            figure.text(0.995, 0.995, "Simulated data", ha="right", va="top", size=7, color=COLOURS[1])
        buffer = io.StringIO()
        FigureCanvasSVG(figure).print_svg(buffer, metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
    svg = buffer.getvalue()
    return printable(re.sub(r'<g id="[^"]*"', "<g", svg[svg.index("<svg") :]))


def canvas(width: float, height: float, margins: Sequence[float] = (0.55, 0.45, 0.15, 0.18)) -> tuple[Figure, Axes]:
    """Return a figure with one plot. Sizes are in inches, and margins run left, bottom, right, top."""
    left, bottom, right, top = margins
    figure = Figure((width, height))
    axes = figure.add_axes((left / width, bottom / height, 1 - (left + right) / width, 1 - (bottom + top) / height))
    axes.locator_params(nbins=6, steps=[1, 2, 5, 10])
    # Fixed places for the labels spare a second measuring of every tick.
    axes.xaxis.set_label_coords(0.5, -0.27 / (height - bottom - top))
    axes.yaxis.set_label_coords(-0.4 / (width - left - right), 0.5)
    return figure, axes


def shorten(text: str, most: int) -> str:
    text = " ".join(printable(text).split())
    return text if len(text) <= most else text[: most - 1] + "\N{HORIZONTAL ELLIPSIS}"


def forest(lines: Sequence[Line], title: str, reference: float) -> Figure:
    """Plot each line's estimate and interval against a dashed reference."""
    labels = [shorten(line.label, 42) for line in lines]
    left = 0.35 + 0.062 * max(map(len, labels))
    figure, axes = canvas(FULL_WIDTH, 0.7 + 0.2 * len(lines), (left, 0.45, 1.75, 0.18))
    plot = FULL_WIDTH - left - 1.75
    margin = axes.get_yaxis_transform()
    indent = 0.12 if any(line.estimate is None for line in lines) else 0
    for row, (line, label) in enumerate(zip(lines, labels, strict=True)):
        heading = line.estimate is None
        start = (0.05 + (0 if heading else indent) - left) / plot
        axes.text(start, row, label, transform=margin, va="center", weight="bold" if heading else "normal")
        if line.text:
            axes.text(1 + 0.15 / plot, row, line.text, transform=margin, va="center", color=GREY, size=8)
    value, low, high = np.array([line.estimate or Estimate() for line in lines]).T
    rows = np.arange(len(lines))
    axes.axvline(reference, color=GREY, linewidth=0.7, linestyle=DASHES[1])
    axes.plot(np.c_[low, high, rows * np.nan].ravel(), rows.repeat(3), color=COLOURS[0], solid_capstyle="butt")
    axes.plot(value, rows, "s", color=COLOURS[0], markersize=4)
    axes.set(ylim=(len(lines) - 0.3, -0.7), yticks=[], xlabel=title)
    axes.spines["left"].set_visible(False)
    return figure
