"""Minimising a smooth function of a few numbers."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController


def minimise(objective: Callable[[np.ndarray], Any], start: np.ndarray, **settings: Any) -> np.ndarray:
    """Return the point that SciPy's L-BFGS-B finds with these settings.

    It solves a tiny system in each step, for which BLAS would wake a thread on every core and leave them all spinning.
    """
    from scipy.optimize import minimize

    with _thread_pools().limit(limits=1, user_api="blas"):
        return minimize(objective, start, method="L-BFGS-B", **settings).x


@cache
def _thread_pools() -> ThreadpoolController:
    """Finding the loaded libraries takes longer than a small search."""
    return ThreadpoolController()
