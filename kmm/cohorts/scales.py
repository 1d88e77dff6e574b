"""The scale of a measurement in training, and whether new values lie on it."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from kmm.base.privacy import FEW_PATIENTS
from kmm.cohorts.private_summaries import enough_patients, run_starts

# Each saved figure is the mean of this many patients' values. It is even, so that the mean is not the middle one's own.
_POOLED = FEW_PATIENTS + 1
_FEWEST_TO_LEARN = 20
_FEWEST_TO_JUDGE = 10


class UsualRange(NamedTuple):
    """What is plausible for one measurement.

    Attributes:
        lowest, highest: A single value beyond these is implausible. They lie half the range beyond the extremes.
        p1, p5, median, p95, p99: Percentiles of the patients' own medians.
    """

    lowest: float
    highest: float
    p1: float
    p5: float
    median: float
    p95: float
    p99: float

    def implausible(self, values: np.ndarray) -> np.ndarray:
        """Mark the values beyond the bounds. A missing one is not."""
        return (values < self.lowest) | (values > self.highest)

    def in_another_unit(self, values: np.ndarray, patients: np.ndarray) -> bool:
        """Whether the typical patient here has a value that is both rare in training and a multiple of the usual.

        Pounds for kilograms, or a skewed laboratory value times ten, can leave most single values plausible.
        """
        if self.p5 <= 0 or len(medians := by_patient(values, patients).median) < _FEWEST_TO_JUDGE:
            return False
        median = np.median(medians)
        if median <= 0:
            return False
        factor = max(median / self.median, self.median / median)
        very_rare = not self.p1 <= median <= self.p99
        rare = not self.p5 <= median <= self.p95
        return bool((very_rare and factor >= 1.5) or (rare and factor >= 5))


class PatientValues(NamedTuple):
    """One entry for each patient who has a value, in no particular order."""

    least: np.ndarray
    median: np.ndarray
    most: np.ndarray


def by_patient(values: np.ndarray, patients: np.ndarray) -> PatientValues:
    seen = np.isfinite(values)
    values, patients = values[seen].astype(float), patients[seen]
    if np.bincount(patients).max(initial=0) <= 1:
        return PatientValues(values, values, values)
    order = np.lexsort([values, patients])
    values = values[order]
    bounds = run_starts(patients[order])
    starts, sizes = bounds[:-1], bounds[1:] - bounds[:-1]
    median = (values[starts + (sizes - 1) // 2] + values[starts + sizes // 2]) / 2
    return PatientValues(values[starts], median, values[starts + sizes - 1])


def shared_values(values: np.ndarray, patients: np.ndarray) -> np.ndarray:
    """Mark the values that a summary may rest on. If only a few patients differ from the rest, it would show theirs."""
    seen = np.isfinite(values)
    if not seen.any():
        return seen
    distinct, counts = np.unique(values[seen], return_counts=True)
    usual = values == distinct[counts.argmax()]
    if counts.max() == 1 or enough_patients(patients[seen & ~usual]):
        return seen
    return usual if enough_patients(patients[usual]) else seen


def learn_scale(values: np.ndarray, patients: np.ndarray) -> UsualRange | None:
    """Return the scale of these values, or `None` if too few patients have one."""
    shared = shared_values(values, patients)
    own = by_patient(values[shared], patients[shared])
    if len(own.median) < _FEWEST_TO_LEARN:
        return None
    low, high = _percentile(np.sort(own.least), 0), _percentile(np.sort(own.most), 100)
    margin = (high - low) / 2
    lowest = low - margin
    if own.least.min() >= 0:  # then a negative value is a code for missing, and so is a zero far below the rest
        lowest = max(lowest, low / 3 if own.least.min() > 0 else 0)
    medians = np.sort(own.median)
    return UsualRange(lowest, high + margin, *(_percentile(medians, percent) for percent in (1, 5, 50, 95, 99)))


def _percentile(ordered: np.ndarray, percent: float) -> float:
    start = int(min(max(len(ordered) * percent / 100 - _POOLED / 2, 0), len(ordered) - _POOLED))
    pooled: list[float] = ordered[start : start + _POOLED].tolist()
    return min(max(sum(pooled) / _POOLED, pooled[0]), pooled[-1])  # the mean of equal values can be a rounding off
