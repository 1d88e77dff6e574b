"""Writing a run's results from its scored folds."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from kmm.base.state import State
from kmm.base.writing import write_csv, write_text
from kmm.cohorts.cohort import Cohort, Labels
from kmm.evaluation.estimate import Estimate
from kmm.evaluation.groups import count_patients
from kmm.evaluation.held_out import MODEL
from kmm.evaluation.observed import happened
from kmm.evaluation.several_views import large_enough, log_loss
from kmm.evaluation.view import View
from kmm.features.extraction import Checkpoints
from kmm.model.sourcing import may_name_patients, portable
from kmm.recipe import documents
from kmm.recipe.recipe import Recipe
from kmm.report.evidence import Evidence
from kmm.report.overview import Overview, write_overview
from kmm.report.page import write_report
from kmm.runs import scoring


def withholds_a_view(views: Mapping[str, View], cohort: Cohort) -> bool:
    """Whether one of several views has too few patients to be named, as the recipe may name it."""
    return len(views) > 1 and len(large_enough(views, cohort.patients)) < len(views)


@dataclass(frozen=True, eq=False)
class Results:
    """A run's scored folds, with all else that its report states. `Evidence` describes the attributes that it shares.

    Attributes:
        views: The outcome's views of the whole cohort.
        order: Each of the cohort's samples' place in the data.
        scored: What `scoring.score` returned for each fold.
        sites: Each fold's site, if sites were held out.
        sides: For each fold, the cohort's rows on each side.
    """

    recipe: Recipe
    cohort: Cohort
    labels: Labels
    views: Mapping[str, View]
    order: np.ndarray
    scored: Sequence[State]
    checkpoints: Checkpoints
    design: Sequence[str]
    audit: pd.DataFrame
    provenance: Mapping[str, Any]
    sites: Sequence[str] = ()
    sides: Sequence[Mapping[str, np.ndarray]] = ()
    curves: pd.DataFrame = field(default_factory=pd.DataFrame)
    shift: pd.DataFrame = field(default_factory=pd.DataFrame)


def write_results(folder: Path, results: Results) -> None:
    """Write the recipe, predictions, metrics and report."""
    recipe = results.recipe
    private = may_name_patients(recipe) or withholds_a_view(results.views, results.cohort)
    if len(results.views) == 1:
        [name] = results.views
        metrics = write_report(folder, _evidence(results, name))
    else:
        metrics = write_overview(folder, _overview(results))
    predictions = scoring.predictions(results.scored, results.cohort, results.labels, results.order, results.sites)
    write_text(folder / "recipe.yaml", recipe.to_yaml(), private)
    write_csv(folder / "predictions.csv", predictions, private=True)
    write_text(folder / "metrics.json", json.dumps(metrics, indent=2) + "\n")


def _overview(results: Results) -> Overview:
    shown = large_enough(results.views, results.cohort.patients)
    withheld = [name for name in results.views if name not in shown]
    evidence = {name: _evidence(results, name) for name in shown or withheld[:1]}
    if withheld:
        evidence = {name: _without_names(own, results.recipe, withheld) for name, own in evidence.items()}
    events = {name: happened(view.labels) for name, view in results.views.items()}
    if np.all(sum(events.values()) == 1):
        # A group's classes add up to its size, so a count that is suppressed in one must be so in a second.
        for name in sorted(shown, key=lambda name: events[name].sum())[:2]:
            others = [members for other, members in events.items() if other != name]
            evidence[name] = replace(evidence[name], other_classes=others)
    log_losses = {title: _log_loss(results, title) for title in results.scored[0]["baselines"]}
    return Overview(
        views={name: evidence[name] for name in shown},
        shared=next(iter(evidence.values())),
        log_losses={MODEL: _log_loss(results), **log_losses},
        withheld=len(withheld),
    )


def _log_loss(results: Results, baseline: str | None = None) -> Estimate:
    """The model's log loss, or a baseline's on the samples that it has predictions for."""
    predictions = pd.DataFrame(scoring.pooled_predictions(results.scored, baseline)).dropna()
    rows = scoring.held_out_rows(results.scored)[predictions.index]
    if not len(rows):
        return Estimate()
    views = [view.take(rows) for view in results.views.values()]
    columns = {column: predictions[column].to_numpy() for column in predictions}
    return log_loss(views, columns, results.cohort.patients[rows])


def _without_names(evidence: Evidence, recipe: Recipe, withheld: Sequence[str]) -> Evidence:
    """Take these views' names out of all that a report quotes. The outcome's settings may spell them in any way."""
    outcome = "withheld, since it may name a view of too few patients; see recipe.yaml"
    findings = evidence.audit["finding"]
    for name in withheld:
        findings = findings.str.replace(f"For {name}: ", "For a withheld view: ", regex=False)
    names = re.compile("|".join(rf"(?<!\w){re.escape(name)}(?!\w)" for name in withheld), re.IGNORECASE)
    counts: Counter[str] = Counter()
    for what, count in evidence.cohort.counts.items():
        counts[names.sub("(withheld)", what)] += count
    return replace(
        evidence,
        recipe=documents.dump(portable(recipe).to_dict() | {"outcome": outcome}),
        audit=evidence.audit.assign(finding=findings),
        cohort=replace(evidence.cohort, counts=counts),
    )


def _evidence(results: Results, name: str) -> Evidence:
    """What the report on one view rests on."""
    cohort, scored, view, settings = results.cohort, results.scored, results.views[name], results.recipe.evaluate
    events = happened(view.labels)
    sides = [
        {
            "fold": fold,
            "side": side,
            "samples": len(rows),
            "patients": count_patients(cohort.patients[rows]),
            "events": int(events[rows].sum()),
        }
        for fold, rows_by_side in enumerate(results.sides)
        for side, rows in rows_by_side.items()
    ]
    return Evidence(
        name=results.recipe.name,
        recipe=portable(results.recipe).to_yaml(),
        cohort=replace(cohort.with_names(), counts={**cohort.counts, **results.labels.counts}),
        labels=view.labels,
        rows=scoring.held_out_rows(scored),
        held_out=scoring.pool(scored, cohort, name, view, results.sites),
        learners=scoring.learners(scored),
        design=results.design,
        sides=pd.DataFrame(sides),
        audit=results.audit,
        counts=scoring.counts(scored),
        curves=results.curves,
        importance=scoring.importance(scored, cohort, view, settings.seed),
        shift=results.shift,
        subgroups=settings.subgroups,
        subsets=settings.subsets,
        checkpoints=[{"input": source, **checkpoint} for source, checkpoint in results.checkpoints.items()],
        provenance=results.provenance,
        seed=settings.seed,
    )
