"""Figures with a panel for each variable: a regression's curves, and how any model's predictions move."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from kmm.report.drawing import COLOURS, DASHES, FULL_WIDTH, GREY, REFERENCE, shorten
from kmm.report.saved_model import PrintedEquation

MOST_CURVES = 12
_MOST_LINES = 4
_MOST_LEVELS = 6
_LADDERS = (
    (0.001, 0.01, 0.1, 1, 10, 100, 1000),
    (0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50),
    (0.3, 0.5, 0.7, 1, 1.5, 2, 3, 4),
    (0.6, 0.7, 0.8, 0.9, 1, 1.1, 1.25, 1.5, 1.75),
    (0.9, 0.95, 0.98, 1, 1.02, 1.05, 1.1),
)
_ACROSS, _PANEL_HEIGHT = 3, 1.85


def splines(equation: PrintedEquation) -> Figure:
    """Plot the numbers whose effects span most, all on one scale."""
    formula, names = equation.formula, list(equation.formula.effects)[:_MOST_LINES]
    table = equation.splines.copy()
    table[names] = np.log(table[names]) if formula.ratios else table[names]
    curves = [curve for _, curve in table.groupby(["input", "variable"], sort=False)]
    curves = sorted(curves, key=lambda curve: -np.ptp(curve[names].to_numpy()))[:MOST_CURVES]
    span = min(table[names].min().min(), 0), max(table[names].max().max(), 0)
    title = formula.effects[names[0]].partition(",")[0]
    figure, panels = _panels([curve["variable"].iloc[0] for curve in curves], title, span, legend=len(names) > 1)
    for axes, curve in zip(panels, curves, strict=True):
        axes.axhline(0, **REFERENCE)
        for name, colour, dashes in zip(names, COLOURS, DASHES, strict=False):
            axes.plot(curve["value"], curve[name], color=colour, linestyle=dashes, label=formula.effects[name])
    for axes in panels[::_ACROSS] if formula.ratios else ():
        ratios = _round_ratios(*axes.get_ylim())
        axes.set_yticks(np.log(ratios), [f"{ratio:g}" for ratio in ratios])
    if len(names) > 1:
        figure.legend(*panels[0].get_legend_handles_labels(), loc="upper center", ncols=2)
    return figure


def dependence(table: pd.DataFrame, title: str) -> Figure:
    """Plot each variable's mean prediction by band or level, all on one scale."""
    variables = [own for _, own in table.groupby(["input", "variable"], sort=False)]
    span = table["predicted_low"].min(), table["predicted_high"].max()
    figure, panels = _panels([own["variable"].iloc[0] for own in variables], title, span)
    for axes, own in zip(panels, variables, strict=True):
        if own["value"].notna().any():
            for missing in own["predicted"][own["value"].isna()]:
                axes.axhline(missing, linestyle=DASHES[1], **REFERENCE)
            own = own[own["value"].notna()]
            places, style = own["value"].to_numpy(float), "o-"
        else:
            own = own.nlargest(_MOST_LEVELS, "samples").sort_index()
            places, style = np.arange(len(own)), "o"
            axes.set_xticks(places, [_in_two_lines(level, 38 // len(own)) for level in own["level"]], size=7)
            axes.set_xlim(-0.5, len(own) - 0.5)
        ends = np.c_[own["predicted_low"], own["predicted_high"], places * np.nan].ravel()
        axes.plot(places.repeat(3), ends, color=GREY, linewidth=0.7)
        axes.plot(places, own["predicted"], style, color=COLOURS[0], markersize=3)
    return figure


def _panels(
    variables: Sequence[str], title: str, span: tuple[float, float], legend: bool = False
) -> tuple[Figure, list[Axes]]:
    """Ticks take most of the time to draw, so only the first panel of each row has them on its vertical axis."""
    rows, top = -(-len(variables) // _ACROSS), 0.45 if legend else 0.1
    height = top + rows * _PANEL_HEIGHT
    figure, panels = Figure((FULL_WIDTH, height)), []
    margin = 0.06 * (span[1] - span[0]) or 0.01
    for place, variable in enumerate(variables):
        row, column = divmod(place, _ACROSS)
        bottom = ((rows - 1 - row) * _PANEL_HEIGHT + 0.38) / height
        axes = figure.add_axes((0.085 + 0.31 * column, bottom, 0.28, (_PANEL_HEIGHT - 0.62) / height))
        axes.set_ylim(span[0] - margin, span[1] + margin)
        axes.set_title(shorten(variable, 34), size=8.5, weight="bold", pad=3)
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
        axes.yaxis.set_visible(column == 0)
        axes.set_ylabel(title)
        axes.yaxis.set_label_coords(-0.22, 0.5)
        panels.append(axes)
    return figure, panels


def _in_two_lines(text: str, width: int) -> str:
    first, *rest = textwrap.wrap(text, width) or [""]
    return f"{first}\n{shorten(' '.join(rest), width)}".strip()


def _round_ratios(low: float, high: float) -> list[float]:
    """Return the roundest ratios of which at least three have their logarithms between these."""
    for ladder in _LADDERS:
        ratios = [ratio for ratio in ladder if low <= np.log(ratio) <= high]
        if len(ratios) >= 3:
            break
    return ratios
