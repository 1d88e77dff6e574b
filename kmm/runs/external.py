"""`kmm.evaluate`: a saved model, or a published risk, on an outside cohort."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from kmm.base.cache import digest
from kmm.base.errors import KmmError
from kmm.base.state import State
from kmm.cohorts.cohort import Cohort
from kmm.cohorts.profile import profile, shift
from kmm.cohorts.splits import require_both_classes
from kmm.features.extraction import raw_inputs
from kmm.model.loading import as_model
from kmm.model.model import Model
from kmm.model.sourcing import Data, canonical_order, located
from kmm.recipe.recipe import Recipe
from kmm.roles.outcome import Outcome
from kmm.runs import scoring
from kmm.runs.checking import audit_views
from kmm.runs.experiment import default_folder
from kmm.runs.folder import Run
from kmm.runs.judging import Judging
from kmm.runs.provenance import identity, provenance
from kmm.runs.published import PublishedRisk
from kmm.runs.results import Results, write_results
from kmm.runs.workspace import Workspace

UNCHECKED = "The model holds no list of its patients, so whether any of these were among them has not been checked."
_AS_IT_STOOD = "A saved model scored every sample of this cohort as it stood: nothing was refitted or recalibrated."
_PUBLISHED = (
    "They were judged as they stand: no model was fitted, and nothing was recalibrated.",
    "Whether they were made without these patients, and for this outcome and horizon, has not been checked.",
)


def evaluate(
    model: Model | str | Path | None = None,
    data: Data = None,
    out: str | Path | None = None,
    *,
    overwrite: bool = False,
    risk: str | None = None,
    outcome: Mapping[str, Any] | None = None,
    percent: bool = False,
    overrides: Mapping[str, Any] | None = None,
) -> Run:
    """Judge a saved model, or a column of published risks, on a cohort that has the outcome, and write the report.

    Nothing is refitted or recalibrated. A model's report has a table of how its inputs have shifted.

    Args:
        model: A model, or the path of its file.
        data: The samples with their outcome, as `Model.predict` takes them.
        out: The folder for the results. By default it is a new one under `runs`.
        overwrite: Replace another evaluation in `out`, or repeat this one. Your own files there are kept.
        risk: In place of a model, the column that holds each sample's risk. Samples without one are left out.
        outcome: With `risk`, what it is the risk of, as a recipe's `outcome`: an event, or one by a horizon. The
            threshold cannot be one that is chosen on these patients' risks.
        percent: With `risk`, whether it runs from 0 to 100, and not to 1.
        overrides: With `risk`, settings such as `data.patient` or `evaluate.threshold`. For a model, see `load`.

    Returns:
        The finished run, which has no model of its own.

    Raises:
        KmmError: If the model or the data cannot be read, all samples have the same outcome, or `out` holds a model
            or, without `overwrite`, other results.

    Example:
        >>> import kmm, pandas as pd
        >>> outside = kmm.evaluate("runs/example/model.kmm", "patients.csv", out="runs/outside")
        >>> len(outside.predictions)
        300
        >>> scored = pd.read_csv("patients.csv").eval("score = age / 400")
        >>> kmm.evaluate(data=scored, risk="score", outcome={"column": "died"}).metrics["auroc"]["value"] > 0.5
        True
    """
    if out is not None and Path(out, "model.kmm").expanduser().exists():
        raise KmmError(f"{out} holds a model, which this evaluation would replace. Choose another folder.")
    if model is None:
        if risk is None or outcome is None or data is None:
            raise KmmError("Give a saved model or, for a published risk, --risk COLUMN and --outcome COLUMN.")
        return _evaluate_published(PublishedRisk(risk, percent), outcome, overrides or {}, data, out, overwrite)
    if risk or outcome or percent or overrides:
        raise KmmError(
            "A saved model has its own risks and outcome. Give the model, or --risk and --outcome, not both."
        )
    model = as_model(model)
    outside = read_outside(model, data)
    workspace = outside.workspace(out, "outside")
    if workspace.holds_this_run(overwrite) and not overwrite:
        return Run(workspace.folder)
    cohort, labels = outside.cohort, outside.results.judging.labels
    scored = scoring.score(model, (), cohort, labels, np.arange(len(cohort)), folds=1)
    return outside.publish(workspace, [scored], [_AS_IT_STOOD, UNCHECKED], model)


@dataclass(frozen=True, eq=False)
class Outside:
    """A cohort that no learner was fitted on.

    Attributes:
        cohort: In canonical order, and ready to be scored.
        results: All that its report states, but for the scores and the design.
        identity: What the results depend on.
    """

    cohort: Cohort
    results: Results
    identity: Mapping[str, str]

    def workspace(self, out: str | Path | None, purpose: str) -> Workspace:
        own = {**self.identity, "purpose": purpose}
        return Workspace(Path(out or default_folder(f"{self.results.recipe.name}-{purpose}", own)).expanduser(), own)

    def publish(
        self,
        workspace: Workspace,
        scored: Sequence[State],
        design: Sequence[str],
        model: Model | None,
        saves: bool = False,
    ) -> Run:
        """Write the results and, if it `saves`, the model."""
        judging = self.results.judging
        record = {**self.results.provenance, "outcome": judging.description(), "thresholds": judging.thresholds(scored)}
        if model and model.descent:
            record["descent"] = model.descent
        results = replace(self.results, scored=scored, design=design, provenance=record, model=model)

        def write(folder: Path) -> None:
            write_results(folder, results)
            if model and saves:
                model.save(folder / "model.kmm")

        with workspace.claimed():
            workspace.publish(write, lambda: record)
        return Run(workspace.folder)


def read_outside(model: Model, data: Data) -> Outside:
    """Read, check and audit a cohort for a saved model."""
    cohort = model.read(data, "evaluate")
    cohort = replace(cohort, simulated=cohort.simulated or model.simulated)
    outside = _audited(model.recipe, model.outcome, cohort, model)
    here = profile(outside.results.judging.cohort, model.recipe.inputs, like=model.profile)
    results = replace(outside.results, shift=shift(model.profile, here))
    own = digest([model.thresholds, model.blend.calibration, model.profile])
    return Outside(outside.cohort, results, {**outside.identity, "model": own})


def _audited(recipe: Recipe, outcome: Outcome, cohort: Cohort, model: Model | None) -> Outside:
    checkpoints = model.checkpoints if model else {}
    order = canonical_order(recipe, raw_inputs(recipe, cohort), outcome)
    cohort = cohort.take(order)
    labels, raw = outcome.labels(cohort), raw_inputs(recipe, cohort)
    require_both_classes(labels, "the samples")
    results = Results(
        recipe=recipe,
        judging=Judging(outcome, raw, labels),
        order=order,
        scored=(),
        checkpoints=checkpoints,
        design=(),
        audit=audit_views(raw, labels, outcome, np.zeros(len(cohort), int)),
        provenance=provenance(recipe, raw, has_model=model is not None),
    )
    return Outside(cohort, results, identity(recipe, raw, checkpoints, has_model=model is not None))


def _evaluate_published(
    risk: PublishedRisk,
    settings: Mapping[str, Any],
    overrides: Mapping[str, Any],
    data: Data,
    out: str | Path | None,
    overwrite: bool,
) -> Run:
    recipe = located(risk.recipe(settings, overrides), data)
    cohort, outcome = risk.read(recipe, data)
    outside = _audited(recipe, outcome, cohort, None)
    workspace = outside.workspace(out, "percent" if risk.percent else "risk")
    if workspace.holds_this_run(overwrite) and not overwrite:
        return Run(workspace.folder)
    return outside.publish(workspace, [risk.scored(recipe, outside.results.judging)], _PUBLISHED, None)
