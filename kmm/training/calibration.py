"""Recalibration and blending, both fitted on validation patients' scores."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from kmm.roles import Outcome

# With fewer validation events than this, a slope or a blend's weights would be mostly noise.
ENOUGH_EVENTS = 100


class Calibration(NamedTuple):
    intercept: float = 0.0
    slope: float = 1.0

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        return self.intercept + self.slope * scores


def calibrate(outcome: Outcome, targets: np.ndarray, scores: np.ndarray) -> Calibration:
    """Fit an intercept and, given enough events, a slope. A weak prior keeps both finite when the classes separate."""
    if not _events(targets):
        return Calibration()
    centre = float(scores.mean())
    loss = _mean_loss(outcome, targets)
    slopes = (0.02, 20.0) if _events(targets) >= ENOUGH_EVENTS else (1.0, 1.0)

    def objective(line: np.ndarray) -> float:
        return loss(centre + line[0] + line[1] * (scores - centre)) + (line[0] ** 2 / 8 + (line[1] - 1) ** 2 / 2) / len(
            scores
        )

    shift, slope = minimize(objective, [0.0, 1.0], bounds=[(-20, 20), slopes], tol=1e-12).x
    return Calibration(float(centre + shift - slope * centre), float(slope))


def blend_weights(outcome: Outcome, targets: np.ndarray, scores: np.ndarray, shares: Sequence[float]) -> np.ndarray:
    """Return non-negative weights, summing to 1, for the columns of `scores`. They are drawn towards `shares`."""
    prior = np.array(shares) / sum(shares)
    if _events(targets) < ENOUGH_EVENTS:
        return prior
    loss = _mean_loss(outcome, targets)

    def objective(weights: np.ndarray) -> float:
        return loss(scores @ weights) + 8 * float(np.sum((weights - prior) ** 2)) / len(scores)

    weights = minimize(objective, prior, bounds=[(0, 1)] * len(prior), tol=1e-12).x
    return weights / weights.sum() if weights.any() else prior


def _events(targets: np.ndarray) -> float:
    """The size of the rarer class. Censored samples count as having no event."""
    return float(min(targets[:, 0].sum(), len(targets) - targets[:, 0].sum()))


def _mean_loss(outcome: Outcome, targets: np.ndarray) -> Callable[[np.ndarray], float]:
    return lambda scores: float(outcome.loss(targets, scores[:, None], np).mean())
