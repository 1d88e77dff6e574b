"""Writing a run's results from its scored folds."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from kmm.base.state import State
from kmm.base.writing import write_csv, write_text
from kmm.cohorts.cohort import Cohort, Labels
from kmm.evaluation.observed import happened
from kmm.evaluation.view import View
from kmm.features.extraction import Checkpoints
from kmm.model.sourcing import portable
from kmm.recipe.recipe import Recipe
from kmm.report.evidence import Evidence
from kmm.report.page import write_report
from kmm.runs import scoring


def may_name_patients(recipe: Recipe) -> bool:
    """Whether the recipe includes or excludes values, which may be patients' ids."""
    return bool(recipe.data.get("include") or recipe.data.get("exclude"))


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
    [evidence] = (_evidence(results, name) for name in results.views)
    metrics = write_report(folder, evidence)
    predictions = scoring.predictions(results.scored, results.cohort, results.labels, results.order, results.sites)
    write_text(folder / "recipe.yaml", recipe.to_yaml(), private=may_name_patients(recipe))
    write_csv(folder / "predictions.csv", predictions, private=True)
    write_text(folder / "metrics.json", json.dumps(metrics, indent=2) + "\n")


def _evidence(results: Results, name: str) -> Evidence:
    """What the report on one view rests on."""
    cohort, scored, view, settings = results.cohort, results.scored, results.views[name], results.recipe.evaluate
    events = happened(view.labels)
    sides = [
        (fold, side, len(rows), len(np.unique(cohort.patients[rows])), int(events[rows].sum()))
        for fold, rows_by_side in enumerate(results.sides)
        for side, rows in rows_by_side.items()
    ]
    return Evidence(
        name=results.recipe.name,
        recipe=portable(results.recipe).to_yaml(),
        cohort=replace(cohort, counts={**cohort.counts, **results.labels.counts}),
        labels=view.labels,
        rows=scoring.held_out_rows(scored),
        held_out=scoring.pool(scored, cohort, name, view, results.sites),
        design=results.design,
        sides=pd.DataFrame(sides, columns=["fold", "side", "samples", "patients", "events"]),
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
