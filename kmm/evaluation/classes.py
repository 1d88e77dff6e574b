"""Where each sample is in one class: how often the most probable class is the true one, and the order of classes."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from kmm.base.privacy import FEW_PATIENTS
from kmm.cohorts.cohort import Labels
from kmm.evaluation.discrimination import harrell_c
from kmm.evaluation.estimate import Statistic
from kmm.evaluation.groups import count_patients
from kmm.evaluation.observed import Observed


def large_classes(names: Iterable[str], labels: Labels, patients: np.ndarray) -> list[str]:
    """Name the classes that enough patients have to be shown."""
    return [name for n, name in enumerate(names) if count_patients(patients[labels.event == n]) >= FEW_PATIENTS]


def confusion(classes: np.ndarray, chances: np.ndarray) -> np.ndarray:
    """Count the samples, with a row for each true class and a column for each most probable one."""
    count = chances.shape[1]
    return np.bincount(classes.astype(int) * count + chances.argmax(axis=1), minlength=count**2).reshape(count, count)


def ordinal_c(classes: np.ndarray, chances: np.ndarray, patients: np.ndarray) -> Statistic:
    """The share of pairs in different classes that the expected class number puts in order. A tie counts half."""
    count = chances.shape[1]
    # This is Harrell's C if a higher class is an earlier event.
    as_times = Labels(np.ones(len(classes), np.int8), count - classes.astype(float), count)
    return harrell_c(Observed(as_times, patients), chances @ np.arange(count))


def weighted_kappa(classes: np.ndarray, chances: np.ndarray, patients: np.ndarray) -> Statistic:
    """Cohen's kappa, with quadratic weights, between the true and the most probable class."""
    observed, true, chosen = Observed(Labels(classes), patients), classes.astype(float), chances.argmax(axis=1)
    if not (by_chance := true.var() + chosen.var() + (true.mean() - chosen.mean()) ** 2):
        return Statistic()
    apart = observed.mean((true - chosen) ** 2)
    # The distance to be expected by chance is a mean over pairs, so a sample has a part on each side.
    parts = observed.mean((true - chosen.mean()) ** 2 + (chosen - true.mean()) ** 2)
    share = apart.value / by_chance
    return Statistic(1 - share, (share * parts.influence - apart.influence) / by_chance)
