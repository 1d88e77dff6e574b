"""The restricted cubic spline, which calibration curves and regressions share."""

import numpy as np


def spline_terms(values: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """Return the terms by which a restricted cubic spline bends, as Harrell scales them.

    Args:
        values: The `(samples,)` values.
        knots: In ascending order. There are two terms fewer than knots, and all are straight beyond the outer ones.

    Example:
        >>> import numpy as np
        >>> spline_terms(np.array([0.0, 1, 2, 3]), np.array([0.0, 1, 2])).ravel()
        array([0.  , 0.25, 1.5 , 3.  ])
    """
    beyond = np.maximum(values.astype(float) - knots[:, None], 0)
    cubes = beyond * beyond * beyond  # far quicker than a power
    inner, (before_last, last) = knots[:-2, None], knots[-2:]
    straightening = (cubes[-2] * (last - inner) - cubes[-1] * (before_last - inner)) / (last - before_last)
    return ((cubes[:-2] - straightening) / (last - knots[0]) ** 2).T
