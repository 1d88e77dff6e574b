"""What happened to the held-out samples, in the one form that every statistic reads."""

from __future__ import annotations

import math

import numpy as np

from kmm.cohorts.cohort import Labels
from kmm.evaluation.estimate import Estimate, Statistic, Z


def happened(labels: Labels) -> np.ndarray:
    """Mark the samples that had the event; for time to event, by the horizon."""
    event = np.asarray(labels.event) > 0
    return event if labels.time is None else event & (labels.time <= labels.horizon)


class Observed:
    """Each sample's outcome, weight and patient.

    A binary outcome has weights of 1. For time to event, a sample that was censored before the horizon has weight 0,
    and the rest have the inverse of the chance of staying in follow-up for as long as they did. The weighted share of
    events is then the Kaplan-Meier risk, and each binary statistic becomes its time-dependent counterpart.

    Attributes:
        patients: Numbered from 0 without gaps. By default each sample is a patient.
    """

    def __init__(self, labels: Labels, patients: np.ndarray | None = None) -> None:
        self.labels = labels
        self.event = happened(labels)
        self.patients = np.arange(len(labels)) if patients is None else np.unique(patients, return_inverse=True)[1]
        self.patient_count = int(self.patients.max(initial=-1)) + 1
        self.censoring = None if labels.time is None else _Censoring(labels.time, self.event, labels.horizon)
        self.weights = np.ones(len(labels)) if self.censoring is None else self.censoring.weights
        self.cases, self.controls = np.where(self.event, self.weights, 0), np.where(self.event, 0, self.weights)

    def __len__(self) -> int:
        return len(self.event)

    @property
    def both_classes(self) -> bool:
        return bool(self.cases.any() and self.controls.any())

    def take(self, rows: np.ndarray) -> Observed:
        """Return these samples, with weights from their own follow-up."""
        return Observed(self.labels.take(rows), self.patients[rows])

    def by_patient(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.patients, values, self.patient_count)

    def statistic(self, value: float, influence: np.ndarray) -> Statistic:
        """Wrap a weighted statistic. `influence` is its derivative with respect to the log of each sample's weight."""
        if self.censoring is not None:
            influence = influence + self.censoring.influence(influence)
        return Statistic(float(value), self.by_patient(influence))

    def mean(self, values: np.ndarray, among: np.ndarray | bool = True) -> Statistic:
        weights = np.where(among, self.weights, 0)
        if not (total := weights.sum()):
            return Statistic()
        mean = (weights * values).sum() / total
        return self.statistic(mean, weights * (values - mean) / total)

    def share(self, marked: np.ndarray, among: np.ndarray | bool = True) -> Estimate:
        """Return a proportion with Wilson's interval, on the effective number of samples."""
        mean = self.mean(marked, among)
        if math.isnan(mean.margin):
            return Estimate(mean.value)
        share, variance = mean.value, (mean.margin / Z) ** 2
        weights = np.where(among, self.weights, 0)
        if share * (1 - share) < 1e-12 or variance < 1e-24:
            size = float(np.count_nonzero(self.by_patient(weights)))
        else:
            size = min(share * (1 - share) / variance, float(np.count_nonzero(weights)))
        pull = Z**2 / size
        centre, margin = share + pull / 2, math.sqrt(pull * share * (1 - share) + pull**2 / 4)
        low, high = (centre - margin) / (1 + pull), (centre + margin) / (1 + pull)
        return Estimate(share, min(max(low, 0.0), share), max(min(high, 1.0), share))


class _Censoring:
    """The Kaplan-Meier curve of leaving follow-up before the horizon. At a tie, events come first."""

    def __init__(self, time: np.ndarray, event: np.ndarray, horizon: float | None) -> None:
        self.lost = ~event & (time < horizon)
        times, leaving = np.unique(time[self.lost], return_counts=True)
        self.steps = len(times)
        self.outlasted = np.searchsorted(times, time)
        self.staying = self._beyond(np.ones(len(time)))
        self.hazard = leaving / (leaving + self.staying)
        if self.staying.all():
            self.weights = np.where(self.lost, 0, 1 / np.r_[1, np.cumprod(1 - self.hazard)][self.outlasted])
        else:  # Follow-up ended before the horizon, so the risk by then is unknown.
            self.weights = np.zeros(len(time))

    def influence(self, direct: np.ndarray) -> np.ndarray:
        """Return what each sample adds to a statistic by way of the other samples' weights."""
        later = self._beyond(direct) / self.staying
        expected = np.r_[0, np.cumsum(self.hazard * later)][self.outlasted + self.lost]
        return np.where(self.lost, np.r_[later, 0][self.outlasted], 0) - expected

    def _beyond(self, values: np.ndarray) -> np.ndarray:
        """Sum `values` over the samples that outlasted each censoring time."""
        return np.bincount(self.outlasted, values, self.steps + 1)[:0:-1].cumsum()[::-1]
