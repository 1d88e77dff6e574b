"""Results over all the views of an outcome that has several, such as one for each class."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from kmm.base.privacy import FEW_PATIENTS
from kmm.evaluation.classes import ordinal_c, weighted_kappa
from kmm.evaluation.discrimination import auprc, auroc, harrell_c
from kmm.evaluation.estimate import Estimate, Statistic
from kmm.evaluation.groups import count_patients
from kmm.evaluation.meta_analysis import PooledEstimate
from kmm.evaluation.observed import Observed, happened
from kmm.evaluation.sites import summarise_rankings
from kmm.evaluation.view import Predictions, View
from kmm.evaluation.whole import Whole

_LEAST_CHANCE = float(np.finfo(float).eps)


def large_enough(views: Mapping[str, View], patients: np.ndarray) -> list[str]:
    """Name the views that may be shown: enough patients had the event, and enough are known not to have."""
    return [name for name, view in views.items() if _rarer_side(view, patients) >= FEW_PATIENTS]


@dataclass(frozen=True, eq=False)
class SeveralViews(Whole):
    """An outcome that is judged by the macro mean over its views or, if they are cuts of one scale, by its order.

    Attributes:
        classes: If each sample is in one class, each class's name with the column of its probability.
        ordered: Whether the classes go from the lowest to the highest.
        noun: What the report calls one of the views.
    """

    classes: Mapping[str, str] = field(default_factory=dict)
    ordered: bool = False
    noun: str = "view"

    @property
    def criterion(self) -> str:
        in_time = all(view.labels.time is not None for view in self.views.values())
        return "c_index" if self.ordered or in_time else "auroc"

    @cached_property
    def chances(self) -> np.ndarray:
        """Each sample's probability of each class."""
        return np.column_stack([self.predictions[column] for column in self.classes.values()])

    @property
    def group_metrics(self) -> list[str]:
        return list(dict.fromkeys([self.criterion, "auroc"]))

    def statistic(self) -> Statistic:
        if self.ordered:
            return ordinal_c(self.labels.event, self.chances, self.patients)
        return self._macro_mean(harrell_c if self.criterion == "c_index" else auroc)

    def measure(self) -> dict[str, Estimate]:
        metrics = self.measure_group()
        metrics["auprc"] = self._macro_mean(auprc).logit_interval()
        metrics["log_loss"] = log_loss(list(self.views.values()), self.predictions, self.patients)
        if self.classes:
            right = self.chances.argmax(axis=1) == self.labels.event
            metrics["accuracy"] = Observed(self.labels, self.patients).share(right)
        if self.ordered:
            metrics["weighted_kappa"] = weighted_kappa(self.labels.event, self.chances, self.patients).interval(-1, 1)
        return metrics

    def measure_group(self) -> dict[str, Estimate]:
        """Return the metrics that rank, which do not reveal how many patients had each event."""
        metrics = {self.criterion: self.statistic().interval(0, 1)}
        return metrics if "auroc" in metrics else metrics | {"auroc": self._macro_mean(auroc).interval(0, 1)}

    def measurable(self) -> Self:
        return replace(self, shown=large_enough({name: self.views[name] for name in self.shown}, self.patients))

    def summarise(self, sites: Sequence[Self]) -> dict[str, PooledEstimate]:
        by_site = [(site.measure_group(), Observed(site.views[site.shown[0]].labels)) for site in sites]
        return {
            name: summarise_rankings((metrics[name], observed) for metrics, observed in by_site)
            for name in self.group_metrics
        }

    def _macro_mean(self, metric: Callable[[Observed, np.ndarray], Statistic]) -> Statistic:
        """Each patient's influences are averaged too, so the interval allows for the views sharing their patients."""
        views = [self.views[name] for name in self.shown]
        statistics = [metric(Observed(view.labels, self.patients), view.risks(self.predictions)) for view in views]
        defined = [statistic for statistic in statistics if not math.isnan(statistic.value)]
        return sum(defined, Statistic(0.0, 0.0)) / len(defined) if defined else Statistic()


def log_loss(views: Sequence[View], predictions: Predictions, patients: np.ndarray) -> Estimate:
    """Return the mean negative logarithm of the chance that was given to what happened.

    Where the predictions are shares among classes, that is the chance of the sample's own class. Otherwise each
    view's own loss is added up, as in `Outcome.log_likelihood`.
    """
    if (chances := _chances_of_own_class(views, predictions)) is not None:
        return Observed(views[0].labels, patients).mean(_surprise(chances)).interval(0)
    total = Statistic(0.0, 0.0)
    for view in views:
        observed, risks = Observed(view.labels, patients), view.risks(predictions)
        if observed.known.any():
            total += observed.mean(_surprise(np.where(observed.event, risks, 1 - risks)))
    return total.interval(0)


def _surprise(chances: np.ndarray) -> np.ndarray:
    return -np.log(np.maximum(chances, _LEAST_CHANCE))


def _chances_of_own_class(views: Sequence[View], predictions: Predictions) -> np.ndarray | None:
    """A sample's class is the column that belongs to just those views whose event it had. Without classes, `None`."""
    if any(view.labels.time is not None or view.labels.known is not None for view in views):
        return None
    events = np.column_stack([happened(view.labels) for view in views])
    viewed = [column for column in predictions if any(column in view.columns for view in views)]
    for classes in viewed, list(predictions):
        chances = np.column_stack([predictions[column] for column in classes])
        own = np.column_stack(
            [(events == [column in view.columns for view in views]).all(axis=1) for column in classes]
        )
        if np.allclose(chances.sum(axis=1), 1, atol=1e-4) and own.any(axis=1).all():
            return chances.sum(axis=1, where=own, dtype=float)
    return None


def _rarer_side(view: View, patients: np.ndarray) -> int:
    event, known = happened(view.labels), True if view.labels.known is None else view.labels.known
    return min(count_patients(patients[event]), count_patients(patients[~event & known]))
