"""`kmm.update`: a saved model, recalibrated at a new site."""

from __future__ import annotations

from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from kmm.base.cache import file_digest
from kmm.base.errors import KmmError
from kmm.base.privacy import FEW_PATIENTS
from kmm.cohorts.splits import hold_out
from kmm.evaluation.groups import count_patients
from kmm.evaluation.held_out import BEFORE_UPDATING
from kmm.evaluation.observed import happened
from kmm.model.loading import as_model
from kmm.model.model import Model
from kmm.model.sourcing import Data
from kmm.model.updating import EVENTS_FOR_A_SLOPE, allows_slope, recalibrated
from kmm.recipe.blocks import Evaluate
from kmm.roles.calibration import Calibration
from kmm.runs import scoring
from kmm.runs.external import UNCHECKED, Outside, read_outside
from kmm.runs.folder import Run
from kmm.runs.judging import Judging

_FOLDS = 5
_FEWEST_PATIENTS = 2 * FEW_PATIENTS


def update(model: Model | str | Path, data: Data, out: str | Path | None = None, *, overwrite: bool = False) -> Run:
    """Refit a model's level on a new site's patients and, given 100 samples with the event and without, its slope too.

    Each fifth of the patients is scored by an update that was fitted on the others, beside the model as it was. The
    new model is fitted on all of them. Its learners stay as they were, and its `descent` records the update.

    With the slope go the baseline hazard's shape and an amount's intervals. Of several classes or horizons, the one
    with most events decides; each of several labels must have enough. The threshold follows the recipe's rule again,
    and overrides are saved in the new model.

    Args:
        model: A model, or the path of its file. It is left unchanged.
        data: The samples with their outcome, as `Model.predict` takes them.
        out: The folder for the results and the new `model.kmm`. By default it is a new one under `runs`.
        overwrite: Replace another run in `out`, or repeat this one. Your own files there are kept.

    Returns:
        The finished run, whose `model` is the updated one.

    Raises:
        KmmError: If the model or the data cannot be read, fewer than ten patients had the event or did not, or `out`
            holds the model itself or, without `overwrite`, other results.

    Example:
        >>> import kmm
        >>> updated = kmm.update("runs/example", "patients.csv", out="runs/updated").model
        >>> [step["parent"] for step in updated.descent]
        ['example']
    """
    model = as_model(model)
    if out is not None and model.file == Path(out, "model.kmm").expanduser().resolve():
        raise KmmError(f"{out} holds the model that is being updated, which would be lost. Choose another folder.")
    outside = read_outside(model, data)
    judging = outside.results.judging
    _require_enough(judging)
    workspace = outside.workspace(out, "updated")
    if workspace.holds_this_run(overwrite) and not overwrite:
        return Run(workspace.folder)

    cohort, labels = outside.cohort, judging.labels
    folds = hold_out(cohort, labels, Evaluate(folds=_FOLDS, seed=model.recipe.evaluate.seed))
    before, with_slope = model.score(cohort), allows_slope(model, labels)
    scored: list[dict[str, Any]] = []
    for fold in range(_FOLDS):
        fitting, rows = folds.development(fold, cohort.patients), folds.test(fold)
        own, _ = recalibrated(model, labels.take(fitting), before.scores[fitting], with_slope)
        state = scoring.score(own, (), cohort, labels, rows, _FOLDS)
        earlier = {column: values[rows] for column, values in before.predictions.items()}
        scored.append(state | {"baselines": {BEFORE_UPDATING: earlier}, "comparators": {}})

    updated, line = recalibrated(model, labels, before.scores, with_slope)
    descent = [*model.descent, _step(model, outside, line, with_slope)]
    updated = replace(updated, descent=descent, simulated=judging.cohort.simulated)
    design = [
        _what_was_refitted(judging, with_slope),
        folds.statement,
        "The saved model was then updated in the same way on all patients. The results estimate how it will do.",
        UNCHECKED,
    ]
    return outside.publish(workspace, scored, design, updated, saves=True)


def _require_enough(judging: Judging) -> None:
    patients = judging.cohort.patients
    if judging.is_amount:
        count, which = count_patients(patients), "patients"
    else:
        events = [happened(view.labels) for view in judging.views.values()]
        count = max(min(count_patients(patients[event]), count_patients(patients[~event])) for event in events)
        which = "patients with the event, and as many without"
    if count < _FEWEST_PATIENTS:
        raise KmmError(
            f"An update needs at least {_FEWEST_PATIENTS} {which}, and {judging.cohort.origin} has {count}. "
            "Collect more. Until then, kmm evaluate shows how the model does as it stands."
        )


def _step(parent: Model, outside: Outside, line: Calibration, with_slope: bool) -> dict[str, Any]:
    """What `Model.descent` says of this update."""
    cohort, width = outside.cohort, parent.outcome.width
    return {
        "parent": parent.recipe.name,
        "parent_sha256": parent.file and file_digest(parent.file),
        "refitted": "level and slope" if with_slope else "level",
        "samples": len(cohort),
        "patients": count_patients(cohort.patients),
        "intercept": np.broadcast_to(line.intercept, width).tolist(),
        "slope": np.broadcast_to(line.slope, width).tolist(),
        "data_sha256": sorted(cohort.files.values()),
        "kmm": version("kmm"),
    }


def _what_was_refitted(judging: Judging, with_slope: bool) -> str:
    if with_slope:
        return "The level and the slope of a saved model's predictions were refitted on this cohort. The rest was kept."
    needed = "samples" if judging.is_amount else "samples with the event, and as many without"
    return (
        "The level of a saved model's predictions was refitted on this cohort. Its slope was kept, as a new one needs "
        f"{EVENTS_FOR_A_SLOPE} {needed}."
    )
