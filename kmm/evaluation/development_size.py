"""How many patients it takes to develop a regression without overfitting it.

The criteria are those of Riley and others (Statistics in Medicine 2019, parts I and II) and, for classes, of Pate and
others (Statistical Methods in Medical Research 2023). Each function returns the patients that each criterion asks for.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import combinations

from scipy.optimize import brentq
from scipy.special import chdtri, stdtrit

from kmm.evaluation.estimate import Z

Needs = dict[str, float]

SHRINKAGE = "Coefficients need shrinking by at most 10%"
OPTIMISM = "R\N{SUPERSCRIPT TWO} is overstated by at most 0.05"
OVERALL_RISK = "The overall risk is known to within 0.05"
ERROR_SPREAD = "The errors' spread is known to within 10%"
OVERALL_MEAN = "The overall mean is known to within 10%"

# From this many degrees of freedom, the spread of normal errors is known to within a tenth.
FOR_ERROR_SPREAD = 234

_KEPT, _MARGIN = 0.9, 0.05


def most_r2(shares: Sequence[float]) -> float:
    """Return the Cox-Snell R² of a perfect model of classes with these shares. Nagelkerke's R² is a part of it."""
    return 1 - math.exp(2 * sum(share * math.log(share) for share in shares))


def most_r2_in_time(events_per_patient: float) -> float:
    """As `most_r2`, for time to event with a constant hazard."""
    return 1 - math.exp(2 * events_per_patient * (math.log(events_per_patient) - 1))


def for_an_event(parameters: int, r2: float, most: float, risk_variance: float) -> Needs:
    """`r2` and `most` are Cox-Snell's. `risk_variance` is that of the overall risk, times the number of patients."""
    return {
        SHRINKAGE: _for_shrinkage(parameters, r2, _KEPT),
        OPTIMISM: _for_optimism(parameters, r2, most),
        OVERALL_RISK: risk_variance * (Z / _MARGIN) ** 2,
    }


def for_classes(parameters: int, nagelkerke: float, shares: Sequence[float]) -> Needs:
    """Each pair of classes must bear a regression of its own. `parameters` are those of one such regression."""
    pairs = [
        (one + other, most_r2([one / (one + other), other / (one + other)])) for one, other in combinations(shares, 2)
    ]
    most = most_r2(shares)
    return {
        SHRINKAGE: max(_for_shrinkage(parameters, nagelkerke * own, _KEPT) / share for share, own in pairs),
        OPTIMISM: _for_optimism(parameters * (len(shares) - 1), nagelkerke * most, most),
        OVERALL_RISK: chdtri(1, 0.05 / len(shares)) * max(share * (1 - share) for share in shares) / _MARGIN**2,
    }


def for_an_amount(parameters: int, r2: float, variation: float | None) -> Needs:
    """`variation` is the standard deviation over the mean, which says nothing of an amount that can be negative."""

    def spare_shrinkage(patients: float) -> float:
        apparent = (r2 * (patients - parameters - 1) + parameters) / (patients - 1)
        return 1 + (parameters - 2) / (patients * math.log1p(-apparent)) - _KEPT

    def spare_margin(patients: float) -> float:
        assert variation is not None
        return 0.1 - stdtrit(patients - parameters - 1, 0.975) * variation * math.sqrt((1 - r2) / patients)

    fewest = 2 * parameters + 2  # Nearer to a perfect fit, the formula for shrinkage turns upwards again.
    needs = {
        SHRINKAGE: fewest if spare_shrinkage(fewest) >= 0 else brentq(spare_shrinkage, fewest, 1e12),
        OPTIMISM: 1 + parameters * (1 - r2) / _MARGIN,
        ERROR_SPREAD: FOR_ERROR_SPREAD + parameters,
    }
    if variation is not None:
        needs[OVERALL_MEAN] = fewest if spare_margin(fewest) >= 0 else brentq(spare_margin, fewest, 1e12)
    return needs


def _for_shrinkage(parameters: int, r2: float, kept: float) -> float:
    """A model that explains more than is kept needs no shrinking."""
    return parameters / ((kept - 1) * math.log1p(-r2 / kept)) if r2 < kept else 0.0


def _for_optimism(parameters: int, r2: float, most: float) -> float:
    return _for_shrinkage(parameters, r2, r2 / (r2 + _MARGIN * most))
