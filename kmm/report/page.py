"""A run's report."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from kmm.evaluation import bootstrap
from kmm.evaluation.held_out import MODEL
from kmm.evaluation.metrics import as_columns
from kmm.evaluation.sites import name_sites
from kmm.report import description, figures
from kmm.report.baseline_verdict import made_of
from kmm.report.evidence import Evidence
from kmm.report.flow_diagram import flow_diagram
from kmm.report.performance import Performance
from kmm.report.publishing import write_page, write_tables
from kmm.report.verdict import verdict

_MOST_LISTED = 12


def write_report(folder: Path, evidence: Evidence, performance: Performance | None = None) -> dict[str, dict[str, Any]]:
    """Write report.html, figures/*.svg and tables/*.csv, and return the content of metrics.json."""
    performance = performance or Performance(evidence)
    observed, importance, sites = performance.observed, evidence.importance, evidence.held_out.sites
    tables = {
        "metrics": pd.DataFrame([{"metric": name, **value._asdict()} for name, value in performance.estimates.items()]),
        "folds": performance.folds,
        "site_summary": performance.site_summary,
        "baselines": performance.baselines,
        "flow": description.flow(evidence),
        "counts": description.counts(evidence),
        "sides": name_sites(evidence.sides, evidence.held_out) if sites and len(evidence.sides) else evidence.sides,
        "table1": description.table_one(evidence),
        "missingness": description.missingness(evidence),
        "audit": evidence.audit,
        "curves": performance.curves,
        "calibration": performance.calibration,
        "decision_curve": performance.decisions,
        "subgroups": performance.subgroups,
        "worth": importance,
        "shift": evidence.shift,
        "imputations": performance.spread,
        "learning_curves": evidence.curves,
    }
    write_tables(folder, tables)

    drawings = {
        "flow": partial(flow_diagram, evidence),
        "roc": partial(figures.roc, performance) if observed.both_classes else None,
        "precision_recall": partial(figures.precision_recall, performance) if observed.both_classes else None,
        "calibration": partial(figures.calibration, performance),
        "decision_curve": partial(figures.decision_curve, performance) if observed.both_classes else None,
        "sites": partial(figures.sites, performance, performance.ranking) if sites else None,
        "site_calibration": partial(figures.sites, performance, "observed_expected") if sites else None,
        "subgroups": partial(figures.subgroups, performance) if len(performance.subgroups) else None,
        "worth": partial(figures.importance, importance, performance.ranking) if len(importance) else None,
        "learning_curves": partial(figures.learning_curves, evidence.curves) if len(evidence.curves) else None,
    }
    write_page(
        folder,
        "run.html",
        drawings,
        evidence.cohort.simulated,
        name=f"{evidence.name}: {evidence.view}" if evidence.view else evidence.name,
        evidence=evidence,
        made_of=made_of(evidence.learners),
        observed=observed,
        bootstrapped=bootstrap.suits(observed),
        ranking=performance.ranking,
        metrics=performance.metrics,
        sites=sites,
        summaries=performance.summaries,
        headline={"model": MODEL, **as_columns(performance.metrics)},
        pooled=as_columns(performance.pooled),
        verdict=verdict(evidence, performance),
        tables={name: table.to_dict("records") for name, table in tables.items()},
        provenance=list(_flatten(evidence.provenance)),
    )
    return performance.as_json()


def _flatten(content: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in content.items():
        if isinstance(value, Mapping):
            yield from _flatten(value, f"{prefix}{key}: ")
        else:
            yield f"{prefix}{key}", _spell(value)


def _spell(value: Any) -> str:
    if isinstance(value, list | tuple):
        rest = f", and {len(value) - _MOST_LISTED:,} more in run.json" if len(value) > _MOST_LISTED else ""
        return ", ".join(map(_spell, value[:_MOST_LISTED])) + rest
    return "none" if value is None else str(round(value, 4) if isinstance(value, float) else value)
