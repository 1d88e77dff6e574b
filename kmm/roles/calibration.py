"""A line that moves scores to where their risks come true."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

# The standard deviations of the priors: a slope is usually right within a factor of two.
_SHIFT_SPREAD, _LOG_SLOPE_SPREAD = 2.0, np.log(2)


class Calibration(NamedTuple):
    """`intercept + slope * scores`, with one slope and an intercept for each column of the scores."""

    intercept: np.ndarray | float = 0.0
    slope: float = 1.0

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        return self.intercept + self.slope * scores

    def before(self, last: "Calibration") -> "Calibration":
        """Return the line that, followed by `last`, does what this one does alone."""
        return Calibration((self.intercept - last.intercept) / last.slope, self.slope / last.slope)


def fit_calibration(log_likelihood: Callable[[np.ndarray], float], scores: np.ndarray) -> Calibration:
    """Fit the line to `(samples, width)` scores. Weak priors steady it in a small cohort, and when classes separate."""
    centre = scores.mean(axis=0)

    def objective(line: np.ndarray) -> float:
        log_slope, shifts = line[0], line[1:]
        prior = np.sum((shifts / _SHIFT_SPREAD) ** 2) / 2 + (log_slope / _LOG_SLOPE_SPREAD) ** 2 / 2
        return (prior - log_likelihood(centre + shifts + np.exp(log_slope) * (scores - centre))) / len(scores)

    line = minimize(objective, np.zeros(1 + len(centre)), bounds=[(-4, 3)] + [(-20, 20)] * len(centre), tol=1e-12).x
    slope = float(np.exp(line[0]))
    return Calibration(centre + line[1:] - slope * centre, slope)
