"""Judging a column of risks that some other model gave."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from kmm.base.errors import KmmError
from kmm.base.state import State
from kmm.cohorts.cohort import Cohort, Exclusion
from kmm.model import sourcing
from kmm.model.fitting import choose_thresholds
from kmm.model.resolution import check_plugins
from kmm.recipe.creation import create
from kmm.recipe.inputs import Table
from kmm.recipe.recipe import Recipe
from kmm.recipe.threshold import needs_validation
from kmm.roles.outcome import Outcome
from kmm.runs.judging import Judging

_INPUT = "published"
_SETTINGS = r"name|(data|outcome)(\..+)?|evaluate\.(subgroups|subsets|threshold|seed)"


class PublishedRisk(NamedTuple):
    """A `column` of risks, from 0 to 1 or in `percent`."""

    column: str
    percent: bool

    def recipe(self, outcome: Mapping[str, Any], overrides: Mapping[str, Any]) -> Recipe:
        """Return a recipe whose one input is the column, so that it is read, audited and described as any other."""
        table = Table(columns=[self.column], numbers=[self.column])
        recipe = Recipe(name=self.column, outcome=outcome, inputs={_INPUT: table}, evaluate={"baselines": False})
        if fixed := [key for key in overrides if not re.fullmatch(_SETTINGS, key)]:
            raise KmmError(
                f"{fixed[0]} is a setting of a model, and a published risk is judged without one. "
                "It takes name, data.*, outcome.*, and evaluate.subgroups, subsets, threshold and seed."
            )
        check_plugins(recipe := recipe.override(overrides))
        if needs_validation(recipe.evaluate.threshold):
            raise KmmError(
                "evaluate.threshold: a published risk has no validation patients to choose one on. "
                "Give the threshold that was published with it, or a list."
            )
        return recipe

    def read(self, recipe: Recipe, data: sourcing.Data) -> tuple[Cohort, Outcome]:
        """Return the samples that have a risk, and the outcome."""
        cohort = sourcing.read(recipe, data)
        outcome = create(sourcing.with_outcome_settled(recipe, cohort).target, Outcome)
        if [view.columns for view in outcome.views(outcome.labels(cohort)).values()] != [("risk",)]:
            raise KmmError(
                f"A published risk is that of one event, by one horizon at most, and this {recipe.target.name} outcome "
                "asks for something else. Judge each column of risks against its own event."
            )
        has_risk = np.flatnonzero(cohort.inputs[_INPUT].lengths)
        if not len(has_risk):
            raise KmmError(f"{cohort.origin} has no values in the column {self.column!r}.")
        if not self.percent and any(f"{self.column}: numbers with a unit" in what for what in cohort.counts):
            raise KmmError(
                f"{cohort.origin}, column {self.column!r}: the risks have a unit. If it is %, pass --percent."
            )
        flow = (*cohort.flow, Exclusion("No published risk", len(cohort) - len(has_risk)))
        cohort = replace(cohort.take(has_risk), flow=flow)
        risks = self._risks(cohort)
        if len(outside := np.flatnonzero((risks < 0) | (risks > 1))):
            scale = "0 to 100" if self.percent else "0 to 1; for percentages, pass --percent"
            raise KmmError(
                f"{cohort.place(outside[0], self.column)}: a risk must be from {scale}. Leave an unknown one empty. "
                "Points are no risks: compare a model with them as a clinical score."
            )
        return cohort, outcome

    def scored(self, recipe: Recipe, judging: Judging) -> State:
        """Return what `scoring.score` would for a model that gave these risks."""
        predictions = {"risk": self._risks(judging.cohort)}
        return {
            "rows": np.arange(len(judging.cohort)),
            "predictions": predictions,
            "thresholds": choose_thresholds(recipe, judging.outcome, judging.labels, predictions, judging.labels),
            "spread": None,
            "importance": [],
        } | {part: {} for part in ("counts", "learners", "baselines", "comparators")}

    def _risks(self, cohort: Cohort) -> np.ndarray:
        return cohort.inputs[_INPUT].frame[self.column].to_numpy(float) / (100 if self.percent else 1)
