"""All that a run hands to its report."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pandas as pd

from kmm.cohorts.cohort import Cohort, Labels
from kmm.evaluation.held_out import HeldOut
from kmm.evaluation.sample_size import Development
from kmm.evaluation.sites import Folded
from kmm.evaluation.view import Predictions
from kmm.evaluation.whole import Whole
from kmm.recipe.threshold import ThresholdRule
from kmm.report.saved_model import SavedModel

_DEMOGRAPHIC = ({"sex", "gender", "male", "female"}, {"age"}, {"race"}, {"ethnicity", "ethnic"})


def _demographic(columns: Iterable[str]) -> list[str]:
    """Return the shortest name that speaks of sex, and the same for age, race and ethnicity."""
    words = {
        column: {word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", column)}
        for column in sorted(columns, key=lambda column: (len(column), column))
    }
    matches = [[column for column in words if words[column] & kind] for kind in _DEMOGRAPHIC]
    return list(dict.fromkeys(own[0] for own in matches if own))


@dataclass(frozen=True, eq=False, kw_only=True)
class Background:
    """Patient-level material that every kind of report has. A report shows only aggregates of it.

    Attributes:
        recipe: The resolved recipe as YAML.
        cohort: Every sample, with `labels` to match.
        rows: The cohort's rows that `held_out` describes.
        learners: What the model is made of: each learner's title, and its mean weight over the folds.
        outcome: What is predicted, in words.
        design: Sentences on how samples were held out and what was fitted where.
        sides: Columns `fold`, `side` (train, validation or test), `samples`, `patients` and, for one event, `events`.
        audit: The audit's findings: columns `check`, `input`, `finding`. Empty when it found nothing.
        counts: What the preparers dropped, filled or cut short among the held-out samples.
        curves: Columns `fold`, `bag`, `epoch`, `train`, `validation`: the losses. Empty for an outside cohort.
        importance: Columns `input`, `variable` (empty for a whole input), `drop`, `low`, `high`: how much worse the
            metric that models are compared by is when its values are exchanged between held-out samples.
        dependence: The mean `predicted` value at each `level` or `value` of each main `input` and `variable`.
        saved: The model that was saved or, on an outside cohort, judged. A published risk has none.
        shift: For an outside cohort, columns `input`, `variable`, `development`, `here` (means, or shares),
            `difference` (standardised), `missing_development`, `missing_here`.
        checkpoints: For each pretrained encoder, its `input`, `name`, `sha256` and `corpus`.
        provenance: The content of run.json.
        repeats: The evidence of each later repeat. All else here is the first's.
        tuning: The tables of what was tried and chosen, by name.
        threshold: The recipe's `evaluate.threshold`.
        development: What the model of one view or an amount was fitted on. An outside cohort has none.
    """

    name: str
    recipe: str
    cohort: Cohort
    labels: Labels
    rows: np.ndarray
    held_out: Folded
    learners: Mapping[str, float]
    outcome: str = ""
    design: Sequence[str] = ()
    sides: pd.DataFrame = field(default_factory=pd.DataFrame)
    audit: pd.DataFrame = field(default_factory=pd.DataFrame)
    counts: Mapping[str, int] = field(default_factory=dict)
    curves: pd.DataFrame = field(default_factory=pd.DataFrame)
    importance: pd.DataFrame = field(default_factory=pd.DataFrame)
    dependence: pd.DataFrame = field(default_factory=pd.DataFrame)
    saved: SavedModel | None = None
    shift: pd.DataFrame = field(default_factory=pd.DataFrame)
    subgroups: Sequence[str] = ()
    subsets: Sequence[str] = ()
    checkpoints: Sequence[Mapping[str, str]] = ()
    provenance: Mapping[str, Any] = field(default_factory=dict)
    seed: int = 0
    repeats: Sequence[Self] = ()
    tuning: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    threshold: ThresholdRule = "prevalence"
    development: Development | None = None

    @property
    def weights(self) -> Mapping[str, float]:
        """Each learner's weight in the model that is handed over, or its mean weight if none is."""
        return {own["learner"]: own["weight"] for own in self.saved.weights} if self.saved else self.learners

    def subset_rows(self, name: str) -> np.ndarray:
        """The places, among the held-out samples, of those with 1 in this column."""
        column = self.cohort.attributes[name].take(self.rows)
        return np.flatnonzero(pd.to_numeric(column, errors="coerce").to_numpy(float, na_value=np.nan) == 1)

    @property
    def subgroup_columns(self) -> pd.DataFrame:
        """The held-out samples' values in the recipe's `subgroups`, or else in the inputs that say who they are."""
        if self.subgroups:
            return self.cohort.attributes[list(dict.fromkeys(self.subgroups))].take(self.rows)
        tables = [records for records in self.cohort.inputs.values() if records.kind == "table"]
        table_of = {column: records for records in tables for column in records.frame}
        columns = {column: table_of[column].newest[column] for column in _demographic(table_of)}
        return pd.DataFrame(columns, pd.RangeIndex(len(self.cohort))).take(self.rows)


@dataclass(frozen=True, eq=False, kw_only=True)
class Evidence(Background):
    """The evidence on one event's risks. A sample whose event is unknown is no part of it.

    Attributes:
        view: The view's name, if this report lies beneath another.
        other_classes: The samples of each other class whose small counts this view's would give away by subtraction.
    """

    held_out: HeldOut
    view: str = ""
    other_classes: Sequence[np.ndarray] = ()


@dataclass(frozen=True, eq=False, kw_only=True)
class WholeEvidence(Background):
    """The evidence on an amount, or on several views together.

    Attributes:
        baselines, comparators: As in `HeldOut`, with all of each baseline's columns.
        views: The evidence on each of several views that may be shown, by name.
    """

    held_out: Whole
    baselines: Mapping[str, Predictions] = field(default_factory=dict)
    comparators: Mapping[str, str] = field(default_factory=dict)
    views: Mapping[str, Evidence] = field(default_factory=dict)
