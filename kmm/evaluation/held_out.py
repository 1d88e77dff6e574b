"""The predictions that are evaluated."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from kmm.data.cohort import Labels

# The rival that is no baseline: the network before it was blended.
NETWORK_ALONE = "Network alone"


@dataclass(frozen=True, eq=False)
class HeldOut:
    """One entry per held-out sample.

    Attributes:
        patients: A number for each sample's patient.
        folds: The fold that held each sample out, from 0.
        thresholds: The decision threshold of that fold's model.
        rivals: The risks of each baseline, by title, and of `NETWORK_ALONE` when the model is a blend.
        spread: The standard deviation of each risk between imputations, if there were several.
    """

    labels: Labels
    risks: np.ndarray
    patients: np.ndarray
    folds: np.ndarray
    thresholds: np.ndarray
    rivals: Mapping[str, np.ndarray] = field(default_factory=dict)
    spread: np.ndarray | None = None
