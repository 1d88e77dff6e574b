"""The predictions that are evaluated."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from kmm.cohorts.cohort import Labels
from kmm.evaluation.observed import Observed

MODEL = "This model"
FLAG_ALL = "Flag everyone"

# The network's title, under which a blend's report lists it beside the baselines.
NETWORK_ALONE = "Network alone"

# The title under which an update's report lists the model as it was.
BEFORE_UPDATING = "Before updating"

# How a comparator's risks came about.
PUBLISHED, MAPPED, BLENDED = "published risk", "points mapped to a risk", "points mapped to a risk, and blended"


@dataclass(frozen=True, eq=False)
class HeldOut:
    """One entry per held-out sample.

    Attributes:
        patients: A number for each sample's patient.
        folds: The fold that held each sample out, from 0.
        thresholds: The decision threshold of that fold's model.
        baselines: The risks of each baseline, by title, and of a blend's own learners. A comparator's
            risk is NaN for a sample that lacks its score.
        comparators: For the baselines that are established scores, `PUBLISHED`, `MAPPED` or `BLENDED`.
        sites: The name of each fold's site, when sites were held out.
        spread: The standard deviation of each risk between imputations, if there were several.
    """

    labels: Labels
    risks: np.ndarray
    patients: np.ndarray
    folds: np.ndarray
    thresholds: np.ndarray
    baselines: Mapping[str, np.ndarray] = field(default_factory=dict)
    spread: np.ndarray | None = None
    comparators: Mapping[str, str] = field(default_factory=dict)
    sites: Sequence[str] = ()

    @property
    def observed(self) -> Observed:
        return Observed(self.labels, self.patients)

    def take(self, rows: np.ndarray) -> HeldOut:
        """Return these samples, as in `held_out.take(np.flatnonzero(held_out.folds == 0))`."""
        return replace(
            self,
            labels=self.labels.take(rows),
            risks=self.risks[rows],
            patients=self.patients[rows],
            folds=self.folds[rows],
            thresholds=self.thresholds[rows],
            baselines={title: risks[rows] for title, risks in self.baselines.items()},
            spread=None if self.spread is None else self.spread[rows],
        )
