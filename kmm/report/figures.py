"""The figures of a run's report."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from kmm.base.privacy import FEW_PATIENTS
from kmm.evaluation.discrimination import auprc, auroc
from kmm.evaluation.estimate import Estimate, Statistic
from kmm.evaluation.held_out import FLAG_ALL, MODEL
from kmm.evaluation.metrics import ERRORS
from kmm.evaluation.observed import Observed
from kmm.report.drawing import COLOURS, DASHES, FULL_WIDTH, REFERENCE, SQUARE, Line, canvas, forest, shorten
from kmm.report.performance import Assessment, Performance
from kmm.report.wording import SUPPRESSED, estimate_in, number, phrase

_MOST_VARIABLES = 15
_MOST_GROUPS = 32
_MOST_PANELS = 16

# What a measure of calibration should be.
_IDEALS = {"observed_expected": 1, "mean_error": 0, "share_above": 0.5}


def roc(performance: Performance) -> Figure:
    figure, axes = canvas(*SQUARE)
    axes.plot([0, 1], [0, 1], **REFERENCE)
    for name, curve in performance.curves.groupby("model", sort=False):
        axes.plot(np.r_[0, curve["at"]], np.r_[0, curve["sensitivity"]], **_line(performance, name, auroc))
    axes.set(xlim=(-0.005, 1), ylim=(0, 1.005), xlabel="1 \N{MINUS SIGN} specificity", ylabel="Sensitivity")
    axes.legend(loc="lower right")
    return figure


def precision_recall(performance: Performance) -> Figure:
    figure, axes = canvas(*SQUARE)
    axes.axhline(performance.prevalence, **REFERENCE)
    # Below this recall, precision rests on a handful of samples.
    shown = performance.curves[performance.curves["at"] >= min(FEW_PATIENTS / performance.observed.event.sum(), 0.2)]
    for name, curve in shown.groupby("model", sort=False):
        axes.plot(curve["at"], curve["precision"], **_line(performance, name, auprc))
    axes.set(xlim=(0, 1), ylim=(0, 1.005), xlabel="Recall", ylabel="Precision")
    axes.legend(loc="upper right" if shown["precision"].mean() < 0.55 else "lower left")
    return figure


def calibration(performance: Performance) -> Figure:
    figure, axes = canvas(*SQUARE)
    _draw_calibration(axes, performance)
    labels = performance.observed.labels
    estimator = "Kaplan-Meier" if labels.competing is None else "Aalen-Johansen"
    axes.set(xlabel="Predicted risk", ylabel="Observed risk" if labels.time is None else f"{estimator} risk")
    axes.legend(loc="upper left", reverse=True)
    return figure


def calibration_of_views(performances: Mapping[str, Performance]) -> Figure:
    """Plot each view's calibration in a panel of its own."""
    shown = list(performances.items())[:_MOST_PANELS]
    columns = 4 if len(shown) == 4 or len(shown) > 6 else 3
    rows = -(-len(shown) // columns)
    height = 0.2 + rows * FULL_WIDTH / columns
    figure = Figure((FULL_WIDTH, height))
    figure.subplots_adjust(0.075, 0.45 / height, 0.985, 1 - 0.35 / height, wspace=0.28, hspace=0.36)
    for place, (name, performance) in enumerate(shown, 1):
        axes = figure.add_subplot(rows, columns, place)
        _draw_calibration(axes, performance)
        axes.locator_params(nbins=4, steps=[1, 2, 2.5, 5, 10])
        axes.set_title(shorten(name, 100 // columns), size=8.5, weight="bold")
    figure.supxlabel("Predicted risk", y=0.05 / height, size=8.5)
    figure.supylabel("Observed risk", x=0.003, size=8.5)
    return figure


def _draw_calibration(axes: Axes, performance: Performance) -> None:
    bins, risks = performance.calibration, performance.models[MODEL]
    predicted, smooth, low, high = performance.calibration_curve.to_numpy(float).T
    top = min(1.08 * np.nanmax([0.01, *bins["predicted"], *bins["observed_high"], *predicted]), 1)
    sizes, edges = np.histogram(risks, 40, (0, top))
    sizes[sizes < FEW_PATIENTS] = 0
    heights = 0.12 * top * sizes / max(sizes.max(), 1)
    axes.stairs(heights, edges, fill=True, color="#d5dae1", label="How common each risk is")
    axes.plot([0, top], [0, top], label="Perfect", **REFERENCE)
    if len(smooth):
        axes.fill_between(predicted, low, high, color=COLOURS[0], alpha=0.18, linewidth=0)
        axes.plot(predicted, smooth, color=COLOURS[0], linewidth=1.6, label="Smoothed, 95% band")
    axes.vlines(bins["predicted"], bins["observed_low"], bins["observed_high"], color=COLOURS[1], linewidth=0.9)
    axes.plot(bins["predicted"], bins["observed"], "o", color=COLOURS[1], markersize=3.5, label="Groups, 95% interval")
    axes.set(xlim=(0, top), ylim=(0, top))


def decision_curve(performance: Performance) -> Figure:
    figure, axes = canvas(*SQUARE)
    table = performance.decisions
    for name in performance.models:
        axes.plot(table["threshold"], table[name], **_line(performance, name))
    axes.plot(table["threshold"], table[FLAG_ALL], label=FLAG_ALL, **REFERENCE)
    axes.axhline(0, label="Flag nobody", linestyle=DASHES[1], **REFERENCE)
    axes.set(xlim=(0, table["threshold"].max()), ylim=np.array([-0.15, 1.1]) * performance.prevalence)
    axes.set(xlabel="Threshold risk", ylabel="Net benefit")
    axes.legend(loc="upper right" if performance.prevalence < 0.5 else "lower left")
    return figure


def subgroups(performance: Assessment) -> Figure:
    ranking, overall = performance.ranking, performance.pooled[performance.ranking]
    lines = [Line("All held-out samples", overall, phrase(overall, ranking))]
    for column, groups in performance.subgroups.head(_MOST_GROUPS).groupby("column", sort=False):
        lines.append(Line(str(column)))
        for row in groups.to_dict("records"):
            estimate = estimate_in(row, ranking)
            hidden = row["suppressed"] and np.isnan(estimate.value)
            lines.append(Line(row["group"], estimate, SUPPRESSED if hidden else phrase(estimate, ranking)))
    if (rest := len(performance.subgroups) - _MOST_GROUPS) > 0:
        lines.append(Line(f"And {rest:,} more in the table"))
    return forest(lines, performance.titles[ranking], np.nan_to_num(overall.value, nan=0.5))


def sites(performance: Assessment, metric: str) -> Figure:
    """Plot each site's value of a metric, above their summary and what to expect at a new site."""
    summary = performance.summaries[metric]
    estimates = [(row["site"], estimate_in(row, metric)) for row in performance.folds.to_dict("records")]
    overall = [("Average site", summary.average), ("A new site", summary.new_site)]
    lines = []
    for heading, rows in ("Sites", estimates), ("Meta-analysis", overall):
        lines += [Line(heading), *(Line(label, estimate, phrase(estimate, metric)) for label, estimate in rows)]
    average = float(np.nan_to_num(summary.average.value, nan=0.5))
    return forest(lines, performance.titles[metric], _IDEALS.get(metric, average))


def views(performances: Mapping[str, Performance]) -> Figure:
    """Plot each view's discrimination."""
    estimates = {name: own.metrics[own.ranking] for name, own in performances.items()}
    lines = [Line(view, estimate, phrase(estimate)) for view, estimate in estimates.items()][:_MOST_GROUPS]
    if len(estimates) > _MOST_GROUPS:
        lines.append(Line(f"And {len(estimates) - _MOST_GROUPS:,} more in the table"))
    first = next(iter(performances.values()))
    return forest(lines, first.titles[first.ranking], 0.5)


def importance(table: pd.DataFrame, performance: Assessment) -> Figure:
    """Plot every input, and the variables that matter most."""
    ranked = table.fillna({"variable": ""}).sort_values("drop", ascending=False, kind="stable")
    lines = []
    whole = ranked["variable"] == ""
    for heading, rows in ("Inputs", ranked[whole]), ("Variables", ranked[~whole].head(_MOST_VARIABLES)):
        if len(rows):
            lines.append(Line(heading))
        for row in rows.to_dict("records"):
            label = f"{row['input']}: {row['variable']}" if row["variable"] else row["input"]
            drop = Estimate(row["drop"], row["low"], row["high"])
            lines.append(Line(label, drop, phrase(drop, f"{performance.ranking}_drop")))
    change = "rise" if performance.ranking in ERRORS else "fall"
    return forest(lines, f"{performance.titles[performance.ranking]}: its {change} when shuffled between samples", 0)


def learning_curves(curves: pd.DataFrame) -> Figure:
    figure, axes = canvas(FULL_WIDTH, 2.5)
    fits = [fit[["epoch", "train", "validation"]] for _, fit in curves.groupby(["fold", "bag"], dropna=False)]
    # A row of NaN lifts the pen between fits, so that any number of them is two lines.
    epoch, *losses = np.vstack([np.r_[fit.to_numpy(float, na_value=np.nan), [[np.nan] * 3]] for fit in fits]).T
    for index, (label, loss) in enumerate(zip(["Training", "Validation"], losses, strict=True)):
        if np.isfinite(loss).any():
            marker = "." if len(curves) < 3 * len(fits) else ""
            axes.plot(epoch, loss, color=COLOURS[index], linestyle=DASHES[index], marker=marker, label=label)
    axes.locator_params("x", nbins=10, integer=True, min_n_ticks=1)
    axes.set(xlabel="Epoch", ylabel="Loss")
    axes.legend(handles=axes.lines, loc="upper right", ncols=2)
    return figure


def _line(
    performance: Performance, name: str, metric: Callable[[Observed, np.ndarray], Statistic] | None = None
) -> dict[str, Any]:
    """The style and legend entry of a model's line, the same in every figure."""
    index, label = list(performance.models).index(name), shorten(name, 28)
    if metric:
        label += f", {number(metric(performance.observed, performance.models[name]).value)}"
    dashes = DASHES[1 + (index - 1) % (len(DASHES) - 1)] if index else DASHES[0]
    style = {"color": COLOURS[index % len(COLOURS)], "linestyle": dashes, "label": label}
    return style if index else style | {"linewidth": 1.6, "zorder": 3}
