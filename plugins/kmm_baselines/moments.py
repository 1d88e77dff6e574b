"""Means and variances of dense and sparse matrices."""

from typing import Any

import numpy as np


def moments(matrix: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return each column's mean and variance. A column that is constant up to rounding has the variance 0."""
    mean, square = (np.asarray(part.sum(axis=0, dtype=float)) / matrix.shape[0] for part in (matrix, matrix * matrix))
    variance = square - mean**2
    return mean, np.where(variance > 1e-6 * square, variance, 0)
