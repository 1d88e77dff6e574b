"""Held-out predictions that are judged as a whole, and not as one event's risks: several views, or an amount."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from kmm.cohorts.cohort import Labels
from kmm.evaluation.estimate import Estimate, Statistic
from kmm.evaluation.groups import count_patients, divide
from kmm.evaluation.headline import Headline
from kmm.evaluation.meta_analysis import PooledEstimate
from kmm.evaluation.metrics import ERRORS, as_columns
from kmm.evaluation.sites import small_sites, summarise_differences
from kmm.evaluation.view import Predictions, View


@dataclass(frozen=True, eq=False)
class Whole(ABC):
    """One entry per held-out sample. `patients`, `folds` and `sites` are as in `HeldOut`.

    Attributes:
        labels: The outcome's own.
        shown: The views that count. The others have too few patients.
    """

    labels: Labels
    views: Mapping[str, View]
    shown: Sequence[str]
    predictions: Predictions
    patients: np.ndarray
    folds: np.ndarray
    sites: Sequence[str]

    @property
    @abstractmethod
    def criterion(self) -> str:
        """The metric that models are compared by."""

    @property
    @abstractmethod
    def group_metrics(self) -> list[str]:
        """The names of what `measure_group` returns."""

    @abstractmethod
    def statistic(self) -> Statistic:
        """Return the criterion, with each patient's influence."""

    @abstractmethod
    def measure(self) -> dict[str, Estimate]:
        """Return the metrics of all samples together, by name."""

    def measure_group(self) -> dict[str, Estimate]:
        """Return the metrics that a subgroup may show."""
        return self.measure()

    @abstractmethod
    def measurable(self) -> Self:
        """Return these samples, as a site or a subgroup, with only those views `shown` that they are enough for."""

    @abstractmethod
    def summarise(self, sites: Sequence[Self]) -> dict[str, PooledEstimate]:
        """Return the metrics that are summarised over sites."""

    def __len__(self) -> int:
        return len(self.patients)

    def take(self, rows: np.ndarray) -> Self:
        return replace(
            self,
            labels=self.labels.take(rows),
            views={name: view.take(rows) for name, view in self.views.items()},
            predictions={column: values[rows] for column, values in self.predictions.items()},
            patients=self.patients[rows],
            folds=self.folds[rows],
        )

    def judge(self) -> Headline:
        if not len(self):
            return Headline({}, {})
        return Headline(self.measure(), self.summarise([site for _, site in self._sites]) if self.sites else {})

    def difference(self, other: Predictions) -> Estimate:
        """Return the criterion of these predictions minus that of `other` predictions for the same samples."""
        limit = np.inf if self.criterion in ERRORS else 1
        if not len(self):
            return Estimate()
        if not self.sites:
            return (self._own_statistic - replace(self, predictions=other).statistic()).interval(-limit, limit)
        differences = []
        for rows, site in self._sites:
            theirs = replace(site, predictions={column: values[rows] for column, values in other.items()})
            differences.append(site.statistic() - theirs.statistic())
        return summarise_differences(differences, limit).average

    def lead_over(self, other: Predictions) -> Estimate:
        """As `difference`, but positive when these predictions are the better ones, whatever the criterion is."""
        value, low, high = difference = self.difference(other)
        return Estimate(-value, -high, -low) if self.criterion in ERRORS else difference

    def by_fold(self) -> pd.DataFrame:
        parts = {fold: self.take(np.flatnonzero(self.folds == fold)) for fold in np.unique(self.folds)}
        return pd.DataFrame([{"fold": fold, **part.as_row()} for fold, part in parts.items()])

    def by_subgroup(self, attributes: pd.DataFrame) -> pd.DataFrame:
        """Return a row for each group of each column. `overall` is all samples' criterion over the group's views."""
        rows, overall = [], {}
        for column in attributes:
            groups = divide(attributes[column], self.patients)
            for code, name in enumerate(groups.names):
                part = self.take(np.flatnonzero(groups.codes == code))
                if (shown := tuple(part.measurable().shown)) not in overall:
                    overall[shown] = replace(self, shown=shown).statistic().value if shown else np.nan
                notes = {"overall": overall[shown], "suppressed": "" if shown else "too few patients"}
                rows.append({"column": column, "group": name} | part.as_row() | notes)
        return pd.DataFrame(rows)

    def as_row(self) -> dict[str, float]:
        """Return the size and the metrics of these samples, as a fold or a subgroup."""
        part = self.measurable()
        metrics = part.measure_group() if part.shown else dict.fromkeys(self.group_metrics, Estimate())
        return {"samples": len(self), "patients": count_patients(self.patients), **as_columns(metrics)}

    @cached_property
    def _own_statistic(self) -> Statistic:
        return self.statistic()

    @cached_property
    def _sites(self) -> list[tuple[np.ndarray, Self]]:
        """The rows and the samples of each site that can be measured."""
        places = [np.flatnonzero(self.folds == fold) for fold in np.setdiff1d(self.folds, small_sites(self))]
        return [(rows, site) for rows in places if (site := self.take(rows).measurable()).shown]
