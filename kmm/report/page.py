"""The report on one event's risks."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from kmm.evaluation import bootstrap
from kmm.report import figures
from kmm.report.answer import Answer
from kmm.report.decision_verdict import threshold_in_words
from kmm.report.evidence import Evidence
from kmm.report.performance import Performance
from kmm.report.sections import publish
from kmm.report.verdict import verdict


def write_report(
    folder: Path,
    evidence: Evidence,
    performance: Performance | None = None,
    horizons: pd.DataFrame | None = None,
    further: Sequence[Answer] = (),
) -> dict[str, dict[str, Any]]:
    """Write report.html, figures/*.svg and tables/*.csv, and return the content of metrics.json.

    Args:
        horizons: The metrics at each horizon, if this is the first of several.
        further: The verdict's answers about the others.
    """
    performance = performance or Performance(evidence)
    observed, sites = performance.observed, evidence.held_out.sites
    tables = {
        "views": pd.DataFrame() if horizons is None else horizons,
        "curves": performance.curves,
        "calibration": performance.calibration,
        "calibration_curve": performance.calibration_curve,
        "decision_curve": performance.decisions,
        "risk_groups": performance.risk_groups,
        "sample_size": performance.sizes.table(),
        "imputations": performance.spread,
    }
    drawings = {
        "roc": partial(figures.roc, performance) if observed.both_classes else None,
        "precision_recall": partial(figures.precision_recall, performance) if observed.both_classes else None,
        "calibration": partial(figures.calibration, performance),
        "decision_curve": partial(figures.decision_curve, performance) if observed.both_classes else None,
        "site_calibration": partial(figures.sites, performance, "observed_expected") if sites else None,
    }
    publish(
        folder,
        "run.html",
        evidence,
        performance,
        tables,
        drawings,
        name=f"{evidence.name}: {evidence.view}" if evidence.view else evidence.name,
        observed=observed,
        threshold_rule=threshold_in_words(evidence.threshold, bool(evidence.learners)),
        bootstrapped=bootstrap.suits(observed),
        verdict=verdict(evidence, performance, further),
    )
    return performance.as_json()
