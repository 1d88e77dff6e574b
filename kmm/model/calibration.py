"""Recalibration and blending, both fitted on validation patients' scores."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from kmm.cohorts.cohort import Labels
from kmm.roles import Outcome

# With fewer validation events than this, a blend's weights would be mostly noise.
ENOUGH_EVENTS = 100
# The standard deviations of the priors: a slope is usually right within a factor of two.
_SHIFT_SPREAD, _LOG_SLOPE_SPREAD = 2.0, np.log(2)


class Calibration(NamedTuple):
    intercept: float = 0.0
    slope: float = 1.0

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        return self.intercept + self.slope * scores


def calibrate(outcome: Outcome, labels: Labels, scores: np.ndarray) -> Calibration:
    """Fit an intercept and a slope. Weak priors steady them in a small cohort, and when the classes separate."""
    if not _events(labels):
        return Calibration()
    centre = float(scores.mean())

    def objective(line: np.ndarray) -> float:
        shift, log_slope = line
        loss = outcome.total_loss(labels, centre + shift + np.exp(log_slope) * (scores - centre))
        prior = (shift / _SHIFT_SPREAD) ** 2 / 2 + (log_slope / _LOG_SLOPE_SPREAD) ** 2 / 2
        return (loss + prior) / len(scores)

    shift, log_slope = minimize(objective, [0.0, 0.0], bounds=[(-20, 20), (-4, 3)], tol=1e-12).x
    slope = float(np.exp(log_slope))
    return Calibration(float(centre + shift - slope * centre), slope)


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
