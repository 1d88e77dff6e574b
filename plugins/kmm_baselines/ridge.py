"""Ridge regression for any likelihood, on dense and sparse matrices side by side."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy

from kmm.toolkit.outcomes import Objective
from kmm_baselines.moments import moments


def linear_scores(matrices: Sequence[Any], coefficients: np.ndarray, samples: int) -> np.ndarray:
    """Return `(samples, width)` scores. The rows of `coefficients` are each matrix's weights, then the intercept."""
    coefficients = coefficients.reshape(len(coefficients), -1)
    scores, start = np.tile(coefficients[-1], (samples, 1)), 0
    for matrix in matrices:
        end = start + matrix.shape[1]
        scores += matrix @ coefficients[start:end].astype(matrix.dtype)
        start = end
    return scores


class Ridge:
    """One set of training rows, to be fitted with many penalties."""

    def __init__(self, matrices: Sequence[Any], objective: Objective, samples: int) -> None:
        self.matrices, self.objective, self.samples = matrices, objective, samples
        self.mean, self.variance = np.hstack([np.zeros((2, 0)), *map(moments, matrices)])
        self.start = np.vstack([np.zeros((len(self.mean), objective.width)), objective.start])
        alike = np.tile(objective.start, (samples, 1))
        self.curvature = objective.curvatures(alike, objective.loss(alike)[1]).sum(axis=0).clip(min=0.5)

    def fit(self, penalties: np.ndarray, start: np.ndarray, tolerance: float) -> np.ndarray:
        """Return the coefficients that minimise the loss plus `sum(penalties * weights**2) / 2`.

        The search runs on centred columns, in units of about one standard error, which is also `tolerance`'s unit.
        """
        variance = self.variance[:, None]
        units = np.vstack([(variance > 0) / np.sqrt(self.curvature * variance + penalties), self.curvature**-0.5])

        def coefficients(step: np.ndarray) -> np.ndarray:
            change = step.reshape(units.shape) * units
            change[-1] -= self.mean @ change[:-1]
            return start + change

        def objective(step: np.ndarray) -> tuple[float, np.ndarray]:
            current = coefficients(step)
            loss, slopes = self.objective.loss(linear_scores(self.matrices, current, self.samples))
            pull, total = penalties * current[:-1], slopes.sum(axis=0)
            gradient = np.vstack([*(m.T @ slopes.astype(m.dtype) for m in self.matrices), total])
            gradient[:-1] += pull - np.outer(self.mean, total)
            return loss + (pull * current[:-1]).sum() / 2, (gradient * units).ravel()

        options = {"gtol": tolerance, "ftol": 1e-10, "maxiter": 300, "maxcor": 6}
        fitted = scipy.optimize.minimize(objective, np.zeros(start.size), jac=True, method="L-BFGS-B", options=options)
        return coefficients(fitted.x)
