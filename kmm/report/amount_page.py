"""The report on a continuous outcome."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from kmm.evaluation.amounts import COVERAGE, Amounts
from kmm.evaluation.sample_size import to_validate
from kmm.report import figures
from kmm.report.amount_verdict import amount_verdict
from kmm.report.drawing import COLOURS, DASHES, REFERENCE, SQUARE, canvas
from kmm.report.evidence import WholeEvidence
from kmm.report.sections import publish
from kmm.report.size_verdict import Sizes
from kmm.report.whole_performance import WholePerformance

_SHADE = "#d5dae1"


def write_amount_report(folder: Path, evidence: WholeEvidence) -> dict[str, dict[str, Any]]:
    """Write report.html, figures/*.svg and tables/*.csv, and return the content of metrics.json."""
    amounts = evidence.held_out
    assert isinstance(amounts, Amounts)
    performance, bins, errors = WholePerformance(evidence), amounts.bins(), amounts.histogram()
    drawings = {
        "calibration": partial(_calibration, bins, amounts.view.centre),
        "errors": partial(_errors, errors) if len(errors) else None,
        "intervals": partial(_intervals, bins) if amounts.view.interval else None,
        "coverage": partial(_coverage, bins) if amounts.view.interval else None,
        "site_calibration": partial(figures.sites, performance, amounts.level) if amounts.sites else None,
    }
    validation = to_validate(amounts.observed, amounts.values)
    sizes = Sizes.of(evidence.development, validation, performance.metrics["r2"].value)
    tables = {"calibration": bins, "errors": errors, "sample_size": sizes.table()}
    verdict = [*amount_verdict(evidence, amounts, performance), sizes.answer()]
    publish(folder, "amount.html", evidence, performance, tables, drawings, whole=amounts, verdict=verdict)
    return performance.as_json()


def _calibration(bins: pd.DataFrame, centre: str) -> Figure:
    figure, axes = canvas(*SQUARE)
    ends = bins[["predicted", "observed", "observed_low", "observed_high"]].stack().agg(["min", "max"])
    axes.plot(ends, ends, label="Perfect", **REFERENCE)
    axes.vlines(bins["predicted"], bins["observed_low"], bins["observed_high"], color=COLOURS[1], linewidth=0.9)
    axes.plot(bins["predicted"], bins["observed"], "o", color=COLOURS[1], markersize=3.5, label="Groups, 95% interval")
    axes.set(xlabel="Predicted value", ylabel=f"Observed {centre}")
    axes.legend(loc="upper left", reverse=True)
    return figure


def _errors(bars: pd.DataFrame) -> Figure:
    figure, axes = canvas(*SQUARE)
    axes.bar(
        bars["from"], bars["samples"], bars["to"] - bars["from"], align="edge", color=COLOURS[0], ec="white", lw=0.4
    )
    axes.axvline(0, linestyle=DASHES[1], **REFERENCE)
    axes.set(xlabel="Observed minus predicted", ylabel="Samples")
    return figure


def _intervals(bins: pd.DataFrame) -> Figure:
    figure, axes = canvas(*SQUARE)
    predicted = bins["predicted"]
    axes.fill_between(predicted, bins["predicted_from"], bins["predicted_to"], color=_SHADE, label="Mean interval")
    label = f"Middle {COVERAGE:.0%} of what was observed"
    axes.vlines(predicted, bins["observed_from"], bins["observed_to"], color=COLOURS[1], linewidth=1.4, label=label)
    axes.set(xlabel="Predicted value", ylabel="Outcome")
    axes.margins(y=0.15)
    axes.legend(loc="upper left")
    return figure


def _coverage(bins: pd.DataFrame) -> Figure:
    figure, axes = canvas(*SQUARE)
    axes.axhline(COVERAGE, linestyle=DASHES[1], **REFERENCE)
    axes.vlines(bins["predicted"], bins["coverage_low"], bins["coverage_high"], color=COLOURS[1], linewidth=0.9)
    axes.plot(bins["predicted"], bins["coverage"], "o", color=COLOURS[1], markersize=3.5)
    axes.set(xlabel="Predicted value", ylabel="Share inside their interval", ylim=(min(0.6, axes.get_ylim()[0]), 1.005))
    return figure
