"""What happened to the held-out samples, in the one form that every statistic reads."""

from __future__ import annotations

import math

import numpy as np

from kmm.cohorts.cohort import Labels
from kmm.evaluation.estimate import Estimate, Statistic, Z
from kmm.evaluation.follow_up import FollowUp


def happened(labels: Labels) -> np.ndarray:
    """Mark the samples that had the event; for time to event, by the horizon."""
    event = np.asarray(labels.event) > 0
    return event if labels.time is None else event & (labels.time <= labels.horizon)


class Observed:
    """Each sample's outcome, weight and patient.

    A binary outcome has weights of 1, or 0 where it is not known. For time to event, a sample that was censored before
    the horizon has weight 0, and the rest have the inverse of the chance of being in follow-up when their outcome was
    seen. The weighted share of events is then the Aalen-Johansen risk, and each binary statistic becomes its
    time-dependent counterpart. A sample with a competing event is known not to have the event, and is a control.

    Attributes:
        patients: Numbered from 0 without gaps. By default each sample is a patient.
        known: Marks the samples that have a label.
    """

    def __init__(self, labels: Labels, patients: np.ndarray | None = None) -> None:
        self.labels = labels
        self.event = happened(labels)
        self.known = np.ones(len(labels), bool) if labels.known is None else labels.known
        self.patients = np.arange(len(labels)) if patients is None else np.unique(patients, return_inverse=True)[1]
        self.patient_count = int(self.patients.max(initial=-1)) + 1
        self._delayed = labels.entry is not None and labels.entry.any()
        self.follow_up = None if labels.time is None or labels.horizon is None else FollowUp(labels, labels.horizon)
        if self.follow_up is None:
            self.weights = self.known.astype(float)
        elif self.follow_up.complete:
            self.weights = self.follow_up.chances * self.known.sum()
        else:  # The risk by the horizon is unknown.
            self.weights = np.zeros(len(labels))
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
        if self.follow_up is not None:
            influence = influence + self.follow_up.influence(influence)
        return Statistic(float(value), self.by_patient(influence))

    def mean(self, values: np.ndarray, among: np.ndarray | bool = True) -> Statistic:
        weights = np.where(among, self.weights, 0)
        if not (total := weights.sum()):
            return Statistic()
        mean = (weights * values).sum() / total
        return self.statistic(mean, weights * (values - mean) / total)

    @property
    def starting_weights(self) -> np.ndarray:
        """Weights for what is known at the start, such as a predicted risk, which censoring does not hide.

        Delayed entry does hide it: those whose event came first are not in the data, and others must stand for them.
        """
        return self.weights if self._delayed else self.known.astype(float)

    @property
    def at_start(self) -> Observed:
        """These samples, with `starting_weights`."""
        if self._delayed or self.follow_up is None:
            return self
        return Observed(Labels(self.event, known=self.known), self.patients)

    def starting_mean(self, values: np.ndarray) -> Statistic:
        """Return the mean of something that is known at the start."""
        return self.at_start.mean(values)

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
