"""What the report on any kind of outcome has: the samples, the design, the audit, and the appendix."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from kmm.evaluation.held_out import MODEL
from kmm.evaluation.metrics import as_columns
from kmm.evaluation.sites import name_sites
from kmm.report import description, figures, variable_figures
from kmm.report.baseline_verdict import made_of
from kmm.report.card import write_card
from kmm.report.evidence import Background, Evidence
from kmm.report.flow_diagram import flow_diagram
from kmm.report.outcome_words import samples_in_words
from kmm.report.performance import Assessment
from kmm.report.publishing import Drawings, write_page, write_tables
from kmm.report.stability import Stability
from kmm.report.update_verdict import is_update

_MOST_LISTED = 12
_TOLD_ELSEWHERE = ("outcome", "descent")


def publish(
    folder: Path,
    template: str,
    evidence: Background,
    performance: Assessment,
    tables: Mapping[str, pd.DataFrame],
    drawings: Drawings,
    **context: Any,
) -> None:
    """Write the report, the card, figures/*.svg and tables/*.csv: those given, and those of every report."""
    held_out, importance, sites = evidence.held_out, evidence.importance, evidence.held_out.sites
    tables = {
        "metrics": pd.DataFrame([{"metric": name, **value._asdict()} for name, value in performance.estimates.items()]),
        "folds": performance.folds,
        "site_summary": performance.site_summary,
        "baselines": performance.baselines,
        "flow": description.flow(evidence),
        "counts": description.counts(evidence),
        "sides": name_sites(evidence.sides, held_out) if sites and len(evidence.sides) else evidence.sides,
        "table1": description.table_one(evidence),
        "missingness": description.missingness(evidence),
        "audit": evidence.audit,
        "subgroups": performance.subgroups,
        "worth": importance,
        "dependence": evidence.dependence,
        "shift": evidence.shift,
        "learning_curves": evidence.curves,
        **evidence.tuning,
        **tables,
    }
    if evidence.repeats:
        stability = Stability(evidence, performance)
        tables, drawings = {**tables, **stability.tables}, {**drawings, **stability.drawings}
        context["verdict"] = [*context["verdict"], stability.answer]
    # A view's own report leaves the saved model, and its card, to the main one.
    is_main = not (isinstance(evidence, Evidence) and evidence.view)
    saved = evidence.saved if is_main else None
    tables["inputs"] = saved.inputs if saved else pd.DataFrame(columns=["input", "variable", "values"])
    write_tables(folder, tables)
    if is_main:
        write_card(folder, evidence, performance, context["verdict"], tables)
    equation = saved.equation if saved else None
    if equation:
        write_tables(folder, equation.tables, exact=True)
        tables = {**tables, **equation.tables}
    predicted = "Mean predicted " + ("risk" if evidence.labels.amount is None else "value")
    drawings = {
        "splines": partial(variable_figures.splines, equation) if equation and len(equation.splines) else None,
        "dependence": partial(variable_figures.dependence, evidence.dependence, predicted)
        if len(evidence.dependence)
        else None,
        "flow": partial(flow_diagram, evidence),
        "sites": partial(figures.sites, performance, performance.ranking) if sites else None,
        "subgroups": partial(figures.subgroups, performance) if len(performance.subgroups) else None,
        "worth": partial(figures.importance, importance, performance) if len(importance) else None,
        "learning_curves": partial(figures.learning_curves, evidence.curves) if len(evidence.curves) else None,
        **drawings,
    }
    labels = evidence.held_out.labels if isinstance(evidence, Evidence) else None
    context = {
        "name": evidence.name,
        "evidence": evidence,
        "saved": saved,
        "has_horizon": evidence.labels.horizon is not None,
        "has_card": is_main,
        "is_update": is_update(performance),
        "outcome": evidence.outcome,
        "held_out": samples_in_words(held_out.patients, labels),
        "made_of": made_of(evidence.weights),
        "TITLES": performance.titles,
        "ranking": performance.ranking,
        "metrics": performance.metrics,
        "sites": sites,
        "repeats": 1 + len(evidence.repeats),
        "summaries": performance.summaries,
        "headline": {"model": MODEL, **as_columns(performance.metrics)},
        "pooled": performance.all_together,
        "tables": {name: table.to_dict("records") for name, table in tables.items()},
        "provenance": list(
            _flatten({key: value for key, value in evidence.provenance.items() if key not in _TOLD_ELSEWHERE})
        ),
    } | context
    write_page(folder, template, drawings, evidence.cohort.simulated, **context)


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
