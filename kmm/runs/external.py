"""`kmm.evaluate`: a saved model on an outside cohort."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

import numpy as np

from kmm.base.cache import digest
from kmm.base.errors import KmmError
from kmm.cohorts.profile import profile, shift
from kmm.cohorts.splits import require_both_classes
from kmm.features.extraction import raw_inputs
from kmm.model.loading import as_model
from kmm.model.model import Model
from kmm.model.sourcing import Data, canonical_order
from kmm.runs import scoring
from kmm.runs.checking import audit_views
from kmm.runs.experiment import default_folder
from kmm.runs.folder import Run
from kmm.runs.judging import Judging
from kmm.runs.provenance import identity, provenance
from kmm.runs.results import Results, write_results
from kmm.runs.workspace import Workspace

_DESIGN = (
    "A saved model scored every sample of this cohort as it stood: nothing was refitted or recalibrated here.",
    "The model holds no list of its patients, so whether any of these were among them has not been checked.",
)


def evaluate(model: Model | str | Path, data: Data, out: str | Path | None = None, *, overwrite: bool = False) -> Run:
    """Score a cohort that has the outcome, and write the report with a table of how the inputs have shifted.

    Nothing is refitted or recalibrated.

    Args:
        model: A model, or the path of its file.
        data: A file, folder or DataFrame laid out as the training data were, with the outcome.
        out: The folder for the results. By default it is a new one under `runs`.
        overwrite: Replace another evaluation in `out`, or repeat this one. Your own files there are kept.

    Returns:
        The finished run, which has no model of its own.

    Raises:
        KmmError: If the model or the data cannot be read, all samples have the same outcome, or `out` holds a model
            or, without `overwrite`, other results.

    Example:
        >>> import kmm
        >>> outside = kmm.evaluate("runs/example/model.kmm", "patients.csv", out="runs/outside")
        >>> len(outside.predictions)
        300
    """
    if out is not None and Path(out, "model.kmm").exists():
        raise KmmError(f"{out} holds a model, which this evaluation would replace. Choose another folder.")
    model = as_model(model)
    cohort = model.read(data, "evaluate")
    order = canonical_order(model.recipe, raw_inputs(model.recipe, cohort), model.outcome)
    cohort = cohort.take(order)
    labels = model.outcome.labels(cohort)
    require_both_classes(labels, "the samples")
    raw = raw_inputs(model.recipe, cohort)
    findings = audit_views(raw, labels, model.outcome, np.zeros(len(cohort), int))
    record = provenance(model.recipe, replace(raw, simulated=raw.simulated or model.simulated))
    own = identity(model.recipe, raw, model.checkpoints)
    own["model"] = digest([model.thresholds, model.blend.calibration, model.profile])
    workspace = Workspace(Path(out or default_folder(f"{model.recipe.name}-outside", own)), own)
    if workspace.holds_this_run(overwrite) and not overwrite:
        return Run(workspace.folder)

    scored = [scoring.score(model, (), cohort, labels, np.arange(len(cohort)), folds=1)]
    judging = Judging(model.outcome, replace(raw, simulated=record["simulated"]), labels)
    record |= {"outcome": judging.description(), "thresholds": judging.thresholds(scored)}
    results = Results(
        recipe=model.recipe,
        judging=judging,
        order=order,
        scored=scored,
        checkpoints=model.checkpoints,
        design=_DESIGN,
        audit=findings,
        provenance=record,
        shift=shift(model.profile, profile(raw, model.recipe.inputs, like=model.profile)),
    )
    with workspace.claimed():
        workspace.publish(lambda folder: write_results(folder, results), lambda: record)
    return Run(workspace.folder)
