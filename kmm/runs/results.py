"""Writing a run's results from its scored folds."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from kmm.base.state import State
from kmm.base.writing import write_csv, write_text
from kmm.cohorts.cohort import Cohort, Labels
from kmm.model.sourcing import portable
from kmm.recipe.recipe import Recipe
from kmm.report.evidence import Evidence
from kmm.report.page import write_report
from kmm.runs import scoring


def may_name_patients(recipe: Recipe) -> bool:
    """Whether the recipe includes or excludes values, which may be patients' ids."""
    return bool(recipe.data.get("include") or recipe.data.get("exclude"))


def write_results(
    folder: Path,
    recipe: Recipe,
    cohort: Cohort,
    labels: Labels,
    order: np.ndarray,
    scored: Sequence[State],
    checkpoints: Mapping[str, Mapping[str, str]],
    sites: Sequence[str] = (),
    **evidence: Any,
) -> None:
    """Write the recipe, predictions, metrics and report. `evidence` holds what only the caller knows."""
    rows, held_out = scoring.pool(scored, cohort, labels, sites)
    settings = recipe.evaluate
    metrics = write_report(
        folder,
        Evidence(
            name=recipe.name,
            recipe=portable(recipe).to_yaml(),
            cohort=replace(cohort, counts={**cohort.counts, **labels.counts}),
            labels=labels,
            rows=rows,
            held_out=held_out,
            counts=scoring.counts(scored),
            importance=scoring.importance(scored, cohort, labels, settings.seed),
            subgroups=settings.subgroups,
            subsets=settings.subsets,
            checkpoints=[{"input": name, **checkpoint} for name, checkpoint in checkpoints.items()],
            seed=settings.seed,
            **evidence,
        ),
    )
    write_text(folder / "recipe.yaml", recipe.to_yaml(), private=may_name_patients(recipe))
    write_csv(folder / "predictions.csv", scoring.predictions(cohort, rows, held_out, order), private=True)
    write_text(folder / "metrics.json", json.dumps(metrics, indent=2) + "\n")
