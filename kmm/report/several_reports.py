"""The reports on single views, which lie beneath the main one, and one answer for them all."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from kmm.base.privacy import FEW_PATIENTS
from kmm.evaluation.metrics import as_columns
from kmm.report.answer import Answer
from kmm.report.evidence import Evidence
from kmm.report.outcome_words import span
from kmm.report.page import write_report
from kmm.report.performance import Performance
from kmm.report.size_verdict import QUESTION, Sizes
from kmm.report.verdict import calibration_answer
from kmm.report.wording import listed, plural

_WORST_FIRST = ("bad", "doubtful", "unknown", "good")
_MOST_DETAILS = 2
_LONGEST_NAME = 40


def write_horizons(folder: Path, views: Mapping[str, Evidence]) -> dict[str, dict[str, Any]]:
    """Write the first view's report as the main one, with the others beneath it. Return the content of metrics.json."""
    performances = {name: Performance(evidence) for name, evidence in views.items()}
    first, *others = views
    table = table_of_views(performances)
    table.loc[0, "folder"] = "."
    for name, own_folder in zip(others, table["folder"][1:], strict=True):
        write_report(folder / own_folder, replace(views[name], view=_horizon(name, views[name])), performances[name])
    calibrated = worst(
        {_horizon(name, views[name]): calibration_answer(performances[name]) for name in others}, "horizon"
    )
    further = calibrated._replace(question="Is it calibrated at the other horizons?")
    table.insert(1, "horizon", [_horizon(name, evidence) for name, evidence in views.items()])
    metrics = write_report(folder, views[first], performances[first], table, [further])
    return metrics | {"views": {name: performance.as_json() for name, performance in performances.items()}}


def table_of_views(performances: Mapping[str, Performance]) -> pd.DataFrame:
    """Return each view's metrics, with the folder of its report."""
    return pd.DataFrame(
        {"view": name, "folder": f"views/{_folder_name(place, name)}"}
        | {"samples": len(performance.observed), "events": int(performance.observed.event.sum())}
        | as_columns(performance.estimates)
        for place, (name, performance) in enumerate(performances.items(), 1)
    )


def worst(answers: Mapping[str, Answer], noun: str) -> Answer:
    """Join the views' answers to one question. The worst leads, and views with the same answer share a line."""
    ranked = sorted(answers.values(), key=lambda answer: _WORST_FIRST.index(answer.tone))
    views_by_summary: dict[str, list[str]] = {answer.summary: [] for answer in ranked}
    for view, answer in answers.items():
        views_by_summary[answer.summary].append(view)
    if len(views_by_summary) == 1 and len(answers) > 1:
        return ranked[0]._replace(details=[f"The same for every {noun}."])
    summary, *details = (
        f"{summary.removesuffix('.')} ({noun if len(views) == 1 else plural(noun)} {listed(views)})."
        for summary, views in views_by_summary.items()
    )
    if len(details) > _MOST_DETAILS:
        details[_MOST_DETAILS:] = [f"The reports on the other {plural(noun)} have the rest."]
    return ranked[0]._replace(summary=summary, details=details)


def worst_size(sizes: Mapping[str, Sizes], noun: str) -> Answer:
    """Return the answer on the number of patients for the view that falls furthest short."""
    if not sizes:
        return Answer(QUESTION, "bad", f"No: no {noun} has {FEW_PATIENTS} patients with the event and as many without.")
    name = max(sizes, key=lambda name: sizes[name].shortfall)
    answer = sizes[name].answer()
    if len(sizes) == 1:
        return answer
    return answer._replace(details=[*answer.details, f"This is for the {noun} that needs the most: {name}."])


def _horizon(name: str, evidence: Evidence) -> str:
    return name if evidence.labels.horizon is None else span(evidence.labels.horizon, evidence.cohort.time_unit)


def _folder_name(place: int, view: str) -> str:
    """The number keeps apart names that differ only in case or punctuation, and defuses those that Windows reserves."""
    words = re.findall(r"\w+", unicodedata.normalize("NFKC", view)[:_LONGEST_NAME])
    return "-".join([str(place), *words])
