"""Ridge regression for any likelihood, on dense and sparse matrices side by side."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.optimize import minimize

import kmm
from kmm_baselines.likelihoods import likelihood
from kmm_baselines.moments import moments


def linear_scores(matrices: Sequence[Any], coefficients: np.ndarray, samples: int) -> np.ndarray:
    """Return the scores. `coefficients` holds each matrix's weights in turn, then the intercept."""
    scores, start = np.full(samples, coefficients[-1]), 0
    for matrix in matrices:
        end = start + matrix.shape[1]
        scores += matrix @ coefficients[start:end].astype(matrix.dtype)
        start = end
    return scores


class Ridge:
    """One set of training rows, to be fitted with many penalties."""

    def __init__(self, matrices: Sequence[Any], labels: kmm.Labels) -> None:
        self.matrices, self.samples, self.loss = matrices, len(labels), likelihood(labels)
        self.mean, self.variance = np.hstack([np.zeros((2, 0)), *map(moments, matrices)])
        share = (labels.until_horizon().event.sum() + 0.5) / (len(labels) + 1)
        self.curvature = len(labels) * share * (1 - share)
        self.start = np.zeros(len(self.mean) + 1)
        if labels.time is None:
            self.start[-1] = np.log(share / (1 - share))
        # Cox's likelihood has no intercept, and with one class the logistic one has no finite best.
        self.intercept_moves = labels.time is None and 0 < labels.event.sum() < len(labels)

    def fit(self, penalties: np.ndarray, start: np.ndarray, tolerance: float = 0.02) -> np.ndarray:
        """Return the coefficients that minimise the loss plus `sum(penalties * weights**2) / 2`.

        The search runs on centred columns, in units of about one standard error, which is also `tolerance`'s unit.
        """
        units = (self.variance > 0) / np.sqrt(self.curvature * self.variance + penalties)
        units = np.append(units, self.intercept_moves / np.sqrt(self.curvature))

        def coefficients(step: np.ndarray) -> np.ndarray:
            change = step * units
            change[-1] -= (self.mean * change[:-1]).sum()
            return start + change

        def objective(step: np.ndarray) -> tuple[float, np.ndarray]:
            current = coefficients(step)
            loss, slopes = self.loss(linear_scores(self.matrices, current, self.samples))
            pull, total = penalties * current[:-1], slopes.sum()
            gradient = np.concatenate([*(slopes.astype(m.dtype) @ m for m in self.matrices), [total]])
            gradient[:-1] += pull - self.mean * total
            return loss + (pull * current[:-1]).sum() / 2, gradient * units

        options = {"gtol": tolerance, "ftol": 1e-10, "maxiter": 300, "maxcor": 6}
        return coefficients(minimize(objective, np.zeros(len(start)), jac=True, method="L-BFGS-B", options=options).x)
