"""A line that moves scores to where their risks come true."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from kmm.base.minimising import minimise
from kmm.roles.objective import Objective, shares_of

# The standard deviations of the priors: a slope is usually right within a factor of two.
_SHIFT_SPREAD, _LOG_SLOPE_SPREAD = 2.0, np.log(2)


class Calibration(NamedTuple):
    """`intercept + slope * scores`.

    Attributes:
        intercept: One number, or one for each column of the scores.
        slope: Likewise.

    Example:
        >>> import numpy as np
        >>> Calibration(intercept=-1.0, slope=0.5)(np.array([[4.0]]))
        array([[1.]])
    """

    intercept: np.ndarray | float = 0.0
    slope: np.ndarray | float = 1.0

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        return self.intercept + self.slope * scores

    def before(self, last: "Calibration") -> "Calibration":
        """Return the line that, followed by `last`, does what this one does alone."""
        return Calibration((self.intercept - last.intercept) / last.slope, self.slope / last.slope)

    def then(self, last: "Calibration") -> "Calibration":
        """Return the line that does what this one and then `last` do."""
        return Calibration(last.intercept + last.slope * self.intercept, last.slope * self.slope)


def fit_level(log_likelihood: Callable[[np.ndarray], float], scores: np.ndarray) -> Calibration:
    """Fit an intercept for each column of `(samples, width)` scores, with the slope held at 1."""

    def objective(shifts: np.ndarray) -> float:
        return (float(np.sum((shifts / _SHIFT_SPREAD) ** 2)) / 2 - log_likelihood(scores + shifts)) / len(scores)

    return Calibration(minimise(objective, np.zeros(scores.shape[1]), tol=1e-12))


def fit_calibration(log_likelihood: Callable[[np.ndarray], float], scores: np.ndarray) -> Calibration:
    """Fit one slope, and an intercept for each column, to `(samples, width)` scores."""
    line = _fit(lambda moved: (-log_likelihood(moved), None), scores, np.zeros(scores.shape[1], int))
    return line._replace(slope=float(np.ravel(line.slope)[0]))


def calibrate_by(objectives: list[Objective], scores: np.ndarray) -> Calibration:
    """Fit an intercept for each column of the scores, a slope for each objective, and another for its departures.

    Args:
        objectives: What `Outcome.objectives` returned for the samples' labels.
        scores: Their `(samples, width)` scores.

    Example:
        >>> import numpy as np
        >>> from kmm.toolkit.outcomes import LogOdds
        >>> one_in_five = LogOdds(np.tile([0, 0, 0, 0, 1], 2000))
        >>> np.exp(calibrate_by([one_in_five], np.zeros((10_000, 1))).intercept).round(2)
        array([0.25])
    """
    lines = []
    for objective, own in shares_of(objectives, scores):
        is_departure = np.arange(objective.width) >= objective.width - objective.departures
        lines.append(_fit(objective.loss, own, is_departure.astype(int)))
    return Calibration(np.hstack([line.intercept for line in lines]), np.hstack([line.slope for line in lines]))


def _fit(loss: Callable[[np.ndarray], tuple[float, Any]], scores: np.ndarray, groups: np.ndarray) -> Calibration:
    """Give each group of columns a slope. Weak priors steady the line in a small cohort, and when classes separate."""
    centre, count = scores.mean(axis=0), groups.max() + 1
    spreads = np.r_[np.full(count, _LOG_SLOPE_SPREAD), np.full(len(centre), _SHIFT_SPREAD)]
    has_slopes = loss(scores)[1] is not None

    def objective(line: np.ndarray) -> Any:
        stretched = np.exp(line[groups]) * (scores - centre)
        value, slopes = loss(centre + line[count:] + stretched)
        value = (value + np.sum((line / spreads) ** 2) / 2) / len(scores)
        if not has_slopes:
            return value
        gradient = np.r_[np.bincount(groups, (slopes * stretched).sum(axis=0)), slopes.sum(axis=0)]
        return value, (gradient + line / spreads**2) / len(scores)

    bounds = [(-4, 3)] * count + [(-20, 20)] * len(centre)
    line = minimise(objective, np.zeros(len(spreads)), jac=has_slopes, bounds=bounds, tol=1e-12)
    slope = np.exp(line[groups])
    return Calibration(centre + line[count:] - slope * centre, slope)
