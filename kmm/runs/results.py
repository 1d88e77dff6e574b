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
from kmm.cohorts.cohort import Cohort, Exclusion, Labels
from kmm.evaluation.groups import count_patients
from kmm.evaluation.observed import happened
from kmm.evaluation.sample_size import Development
from kmm.features.extraction import Checkpoints
from kmm.model.model import Model
from kmm.model.sourcing import may_name_patients, portable
from kmm.recipe import documents
from kmm.recipe.recipe import Recipe
from kmm.report.amount_page import write_amount_report
from kmm.report.evidence import Evidence, WholeEvidence
from kmm.report.outcome_words import view_in_words
from kmm.report.overview import write_overview
from kmm.report.page import write_report
from kmm.report.several_reports import write_horizons
from kmm.runs import importance, scoring
from kmm.runs.dependence import dependence
from kmm.runs.judging import Judging
from kmm.runs.printed import describe


@dataclass(frozen=True, eq=False)
class Results:
    """A run's scored folds, with all else that its report states. `Background` describes the attributes that it shares.

    Attributes:
        judging: The outcome, with the whole cohort and its labels.
        order: Each of the cohort's samples' place in the data.
        scored: What `scoring.score` returned for each fold.
        repeats: The same for each later repeat.
        sites: Each fold's site, if sites were held out.
        sides: For each fold, the cohort's rows on each side.
        model: The model that is saved or judged.
        developments: For each view, what the saved model was fitted on, if that was here.
    """

    recipe: Recipe
    judging: Judging
    order: np.ndarray
    scored: Sequence[State]
    checkpoints: Checkpoints
    design: Sequence[str]
    audit: pd.DataFrame
    provenance: Mapping[str, Any]
    sites: Sequence[str] = ()
    sides: Sequence[Mapping[str, np.ndarray]] = ()
    model: Model | None = None
    developments: Mapping[str, Development] = field(default_factory=dict)
    curves: pd.DataFrame = field(default_factory=pd.DataFrame)
    shift: pd.DataFrame = field(default_factory=pd.DataFrame)
    repeats: Sequence[Sequence[State]] = ()
    tuning: Mapping[str, pd.DataFrame] = field(default_factory=dict)

    @property
    def later(self) -> list[Results]:
        """Each later repeat by itself."""
        return [replace(self, scored=scored, repeats=(), sides=()) for scored in self.repeats]


def write_results(folder: Path, results: Results) -> None:
    """Write the recipe, predictions, metrics and report."""
    recipe, judging = results.recipe, results.judging
    background = _background(results)
    if judging.is_amount:
        metrics = write_amount_report(folder, _whole_evidence(results, background, {}))
    elif not judging.by_first_view:
        metrics = write_overview(folder, _whole_evidence(results, background, _each_view(results, background)))
    elif len(judging.views) > 1:
        metrics = write_horizons(folder, _each_view(results, background))
    else:
        [evidence] = _each_view(results, background).values()
        metrics = write_report(folder, evidence)
    write_text(folder / "recipe.yaml", recipe.to_yaml(), may_name_patients(recipe) or bool(judging.withheld))
    write_csv(folder / "predictions.csv", _predictions(results), private=True)
    write_text(folder / "metrics.json", json.dumps(metrics, indent=2) + "\n")


def _predictions(results: Results) -> pd.DataFrame:
    repeats = results.scored, *results.repeats
    tables = [scoring.predictions(scored, results.judging, results.order, results.sites) for scored in repeats]
    for number, table in enumerate(tables if results.repeats else ()):
        table.insert(2, "repeat", number)
    return pd.concat(tables)


def _background(results: Results) -> dict[str, Any]:
    """The attributes of `Background` that are the same for every view."""
    cohort, scored, settings = results.judging.cohort, results.scored, results.recipe.evaluate
    background = {
        "name": results.recipe.name,
        "recipe": portable(results.recipe).to_yaml(),
        "cohort": replace(cohort.with_names(), counts={**cohort.counts, **results.judging.labels.counts}),
        "learners": scoring.learners(scored),
        "saved": results.model and describe(results.model, results.judging),
        "design": results.design,
        "audit": results.audit,
        "counts": scoring.counts(scored),
        "curves": results.curves,
        "shift": results.shift,
        "tuning": results.tuning,
        "subgroups": settings.subgroups,
        "subsets": settings.subsets,
        "checkpoints": [{"input": source, **checkpoint} for source, checkpoint in results.checkpoints.items()],
        "provenance": results.provenance,
        "seed": settings.seed,
        "threshold": settings.threshold,
    }
    return background | _without_names(results, background["cohort"]) if results.judging.withheld else background


def _without_names(results: Results, cohort: Cohort) -> dict[str, Any]:
    """Take withheld views' names out of all that a report quotes. The outcome's settings may spell them in any way."""
    outcome = "withheld, since it may name a class or label of too few patients; see recipe.yaml"
    findings, withheld = results.audit["finding"], results.judging.withheld
    for name in withheld:
        findings = findings.str.replace(f"For {name}: ", "For a withheld class or label: ", regex=False)
    names = re.compile("|".join(rf"(?<!\w){re.escape(name)}(?!\w)" for name in withheld), re.IGNORECASE)
    counts: Counter[str] = Counter()
    for what, count in cohort.counts.items():
        counts[names.sub("(withheld)", what)] += count
    return {
        "recipe": documents.dump(portable(results.recipe).to_dict() | {"outcome": outcome}),
        "audit": results.audit.assign(finding=findings),
        "cohort": replace(cohort, counts=counts),
    }


def _whole_evidence(results: Results, background: Mapping[str, Any], views: Mapping[str, Evidence]) -> WholeEvidence:
    judging, scored = results.judging, results.scored
    rows = scoring.held_out_rows(scored)
    worth = importance.importance(scored, judging, None, results.recipe.evaluate.seed)
    [amount] = judging.views.values() if judging.is_amount else [None]
    return WholeEvidence(
        **background,
        outcome=judging.words,
        labels=judging.labels,
        rows=rows,
        held_out=judging.whole(rows, scoring.pooled_predictions(scored), scoring.held_out_folds(scored), results.sites),
        baselines={title: scoring.pooled_predictions(scored, title) for title in scored[0]["baselines"]},
        comparators=scored[0]["comparators"],
        views=views,
        repeats=[_whole_evidence(own, background, {}) for own in results.later],
        development=next(iter(results.developments.values()), None) if judging.is_amount else None,
        sides=_sides(results, None),
        importance=worth,
        dependence=dependence(scored, judging.cohort, amount, worth) if amount else pd.DataFrame(),
    )


def _each_view(results: Results, background: Mapping[str, Any]) -> dict[str, Evidence]:
    """The evidence on each view that may be shown, and that is known for some held-out sample."""
    judging = results.judging
    evidence = {name: _where_known(_evidence(results, background, name)) for name in judging.shown}
    evidence = {name: own for name, own in evidence.items() if len(own.rows) or judging.by_first_view}
    events = {name: happened(view.labels) for name, view in judging.views.items()}
    if judging.by_first_view:
        first = next(iter(evidence))
        evidence[first] = replace(evidence[first], outcome=judging.words)
    elif np.all(sum(events.values()) == 1):
        # A group's classes add up to its size, so a count that is suppressed in one must be so in a second.
        for name in sorted(evidence, key=lambda name: events[name].sum())[:2]:
            others = [members for other, members in events.items() if other != name]
            evidence[name] = replace(evidence[name], other_classes=others)
    return evidence


def _evidence(results: Results, background: Mapping[str, Any], name: str) -> Evidence:
    judging, scored = results.judging, results.scored
    view = judging.views[name]
    worth = importance.importance(scored, judging, view, results.recipe.evaluate.seed)
    return Evidence(
        **background,
        outcome=view_in_words(judging.outcome, view._replace(title=view.title or name), judging.cohort.time_unit),
        labels=view.labels,
        rows=scoring.held_out_rows(scored),
        held_out=scoring.pool(scored, judging.cohort, name, view, results.sites),
        sides=_sides(results, view.labels),
        repeats=[_where_known(_evidence(own, background, name)) for own in results.later],
        importance=worth,
        dependence=dependence(scored, judging.cohort, view, worth),
        development=results.developments.get(name),
    )


def _where_known(evidence: Evidence) -> Evidence:
    """Leave out the samples whose event is unknown, and count them in the flow."""
    if (known := evidence.labels.known) is None:
        return evidence
    kept, held = np.flatnonzero(known), np.flatnonzero(known[evidence.rows])
    flow = (*evidence.cohort.flow, Exclusion("This label is unknown", len(known) - len(kept)))
    return replace(
        evidence,
        cohort=replace(evidence.cohort.take(kept), flow=flow),
        labels=evidence.labels.take(kept),
        rows=np.searchsorted(kept, evidence.rows[held]),
        held_out=evidence.held_out.take(held),
    )


def _sides(results: Results, labels: Labels | None) -> pd.DataFrame:
    """The size of each fold's sides and, given the labels of one event, its count."""
    table = []
    for fold, rows_by_side in enumerate(results.sides):
        for side, all_rows in rows_by_side.items():
            rows = all_rows if labels is None or labels.known is None else all_rows[labels.known[all_rows]]
            sizes = {"samples": len(rows), "patients": count_patients(results.judging.cohort.patients[rows])}
            events = {} if labels is None else {"events": int(happened(labels)[rows].sum())}
            table.append({"fold": fold, "side": side, **sizes, **events})
    return pd.DataFrame(table)
