"""Recalibration and blending, both fitted on validation patients' scores."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from kmm.data.cohort import Labels
from kmm.roles import Outcome

# With fewer validation events than this, a slope or a blend's weights would be mostly noise.
ENOUGH_EVENTS = 100


class Calibration(NamedTuple):
    intercept: float = 0.0
    slope: float = 1.0

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        return self.intercept + self.slope * scores


def calibrate(outcome: Outcome, labels: Labels, scores: np.ndarray) -> Calibration:
    """Fit an intercept and, given enough events, a slope. A weak prior keeps both finite when the classes separate."""
    if not _events(labels):
        return Calibration()
    centre = float(scores.mean())
    slopes = (0.02, 20.0) if _events(labels) >= ENOUGH_EVENTS else (1.0, 1.0)

    def objective(line: np.ndarray) -> float:
        shift, slope = line
        loss = outcome.total_loss(labels, centre + shift + slope * (scores - centre))
        return (loss + shift**2 / 8 + (slope - 1) ** 2 / 2) / len(scores)

    shift, slope = minimize(objective, [0.0, 1.0], bounds=[(-20, 20), slopes], tol=1e-12).x
    return Calibration(float(centre + shift - slope * centre), float(slope))


def blend_weights(outcome: Outcome, labels: Labels, scores: np.ndarray, shares: Sequence[float]) -> np.ndarray:
    """Return non-negative weights, summing to 1, for the columns of `scores`. They are drawn towards `shares`."""
    prior = np.array(shares) / sum(shares)
    if _events(labels) < ENOUGH_EVENTS:
        return prior

    def objective(weights: np.ndarray) -> float:
        return (outcome.total_loss(labels, scores @ weights) + 8 * float(np.sum((weights - prior) ** 2))) / len(scores)

    weights = minimize(objective, prior, bounds=[(0, 1)] * len(prior), tol=1e-12).x
    return weights / weights.sum() if weights.any() else prior


def _events(labels: Labels) -> int:
    """The size of the rarer class. Censored samples count as having no event."""
    events = int(labels.until_horizon().event.sum())
    return min(events, len(labels) - events)
