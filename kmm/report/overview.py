"""The report on an outcome with several views: one verdict over all, which links to each view's own report."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from kmm.evaluation.classes import confusion, large_classes
from kmm.evaluation.several_views import SeveralViews
from kmm.report import figures
from kmm.report.answer import Answer, cautions
from kmm.report.baseline_verdict import beside_baselines
from kmm.report.decision_verdict import decisions_answer
from kmm.report.evidence import WholeEvidence
from kmm.report.page import write_report
from kmm.report.performance import Performance
from kmm.report.sections import publish
from kmm.report.several_reports import table_of_views, worst, worst_size
from kmm.report.site_verdict import new_site
from kmm.report.update_verdict import is_update, update_answer
from kmm.report.verdict import (
    audit_answer,
    calibration_answer,
    discrimination,
    inputs_answer,
    subgroups_answer,
)
from kmm.report.whole_performance import WholePerformance
from kmm.report.wording import counted, listed

_WITHHELD = "(withheld)"


def write_overview(folder: Path, evidence: WholeEvidence) -> dict[str, dict[str, Any]]:
    """Write report.html with its tables, and each view's report under views/. Return the content of metrics.json."""
    whole = evidence.held_out
    assert isinstance(whole, SeveralViews)
    performance = WholePerformance(evidence)
    performances = {name: Performance(own) for name, own in evidence.views.items()}
    views = table_of_views(performances)
    by_view = {
        name: write_report(folder / own_folder, replace(evidence.views[name], view=name), performances[name])
        for name, own_folder in zip(performances, views.get("folder", ()), strict=True)
    }
    classes = _among_classes(whole, evidence) if whole.classes else pd.DataFrame()
    tables = {
        "views": views,
        "confusion": classes.reset_index(allow_duplicates=True) if whole.classes else _at_thresholds(performances),
    }
    publish(
        folder,
        "overview.html",
        evidence,
        performance,
        tables,
        {
            "views": partial(figures.views, performances) if performances else None,
            "calibration": partial(figures.calibration_of_views, performances) if performances else None,
        },
        whole=whole,
        noun=whole.noun,
        withheld=len(whole.views) - len(whole.shown),
        classes=list(classes.columns),
        confusion=[(name, row.tolist()) for name, row in classes.iterrows()],
        verdict=_verdict(evidence, whole, performance, performances),
    )
    return performance.as_json() | {"views": by_view}


def _verdict(
    evidence: WholeEvidence, whole: SeveralViews, performance: WholePerformance, views: Mapping[str, Performance]
) -> list[Answer]:
    noun, ranks = whole.noun, discrimination(performance)
    questions = [calibration_answer, *([new_site] if whole.sites else [])] if views else []
    by_view = [worst({name: ask(own) for name, own in views.items()}, noun) for ask in questions]
    if views and all(len(own.risk_groups) for own in views.values()):
        by_view.insert(1, worst({name: decisions_answer(own.risk_groups) for name, own in views.items()}, noun))
    if is_update(performance) and views:
        comparison = worst({name: update_answer(own) for name, own in views.items()}, noun)
    else:
        comparison = beside_baselines(performance, evidence.learners)
    return [
        *cautions(evidence.cohort.warnings),
        ranks._replace(details=[_about_the_views(whole, views), *ranks.details]),
        comparison,
        *by_view,
        subgroups_answer(performance),
        inputs_answer(evidence.importance, performance),
        audit_answer(evidence),
        worst_size({name: own.sizes for name, own in views.items()}, noun),
    ]


def _about_the_views(whole: SeveralViews, views: Mapping[str, Performance]) -> str:
    estimates = {name: performance.metrics[performance.ranking] for name, performance in views.items()}
    undefined = [name for name, estimate in estimates.items() if math.isnan(estimate.value)]
    weak = [name for name, estimate in estimates.items() if not estimate.low > 0.5 and name not in undefined]
    if whole.ordered:
        sentences = ["This is the share of pairs of samples in different classes that it puts in the right order."]
    else:
        count = len(estimates) - len(undefined)
        sentences = [f"This is the mean over {counted(count, whole.noun)}."] if count else []
    if undefined:
        sentences.append(f"It is undefined for {listed(undefined)}.")
    if weak:
        sentences.append(f"Not shown to be better than chance for {listed(weak)}.")
    return " ".join(sentences)


def _among_classes(whole: SeveralViews, evidence: WholeEvidence) -> pd.DataFrame:
    """A row for each true class and a column for each most probable one. Classes of too few patients are joined."""
    named = large_classes(whole.classes, evidence.labels, evidence.cohort.patients)
    names = [name if name in named else _WITHHELD for name in whole.classes]
    counts = pd.DataFrame(confusion(whole.labels.event, whole.chances), names, names)
    joined = counts.groupby(level=0, sort=False).sum().T.groupby(level=0, sort=False).sum().T
    return joined.rename_axis("observed")


def _at_thresholds(views: Mapping[str, Performance]) -> pd.DataFrame:
    """Each view's four counts at its own threshold. A time to event has none, since censoring hides the truth."""
    rows = []
    for name, performance in views.items():
        if performance.held_out.labels.time is None:
            flagged = performance.held_out.risks >= performance.held_out.thresholds
            counts = np.bincount(2 * performance.observed.event + flagged, minlength=4).tolist()
            cells = "true_negatives", "false_positives", "false_negatives", "true_positives"
            rows.append({"view": name, **dict(zip(cells, counts, strict=True))})
    return pd.DataFrame(rows)
