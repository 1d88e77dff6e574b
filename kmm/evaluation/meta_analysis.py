"""Random-effects meta-analysis: one summary of a statistic that differs between sites."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import chdtrc, stdtrit

from kmm.evaluation.estimate import Estimate, Z

# Two models that rank a site's patients alike differ by 0 with no variance, which would be an infinite weight.
_LEAST_VARIANCE = 1e-10


@dataclass(frozen=True)
class PooledEstimate:
    """A statistic over several sites.

    Attributes:
        average: Its value at the average site, with the confidence interval.
        new_site: The same value with the prediction interval, in which a new site's is expected. It needs three sites.
        tau: The standard deviation between sites, on the scale that they were combined on.
        p_alike: The p-value of Cochran's Q, for all sites having one true value.
        furthest: How far, at least, some site lies from the average, on that scale. REML can miss a lone outlier.
        sites: How many sites it rests on.
    """

    average: Estimate = field(default_factory=Estimate)
    new_site: Estimate = field(default_factory=Estimate)
    tau: float = math.nan
    p_alike: float = math.nan
    furthest: float = math.nan
    sites: int = 0

    def transformed(self, function: Callable[[np.ndarray], np.ndarray]) -> PooledEstimate:
        """Put the value and its intervals on another scale, as in `summary.transformed(np.exp)`."""
        average, new_site = (Estimate(*function(np.array(part)).tolist()) for part in (self.average, self.new_site))
        return replace(self, average=average, new_site=new_site)


def random_effects(values: np.ndarray, errors: np.ndarray) -> PooledEstimate:
    """Combine the sites' values, given their standard errors. A site with either undefined is left out.

    The variance between sites is fitted by REML. The interval is Hartung and Knapp's, but never narrower than the
    normal one, which theirs is when sites happen to agree closely. The prediction interval is Higgins's.

    Example:
        >>> import numpy as np
        >>> round(random_effects(np.array([0.1, 0.3, 0.5]), np.full(3, 0.1)).tau, 3)
        0.173
    """
    known = np.isfinite(values) & np.isfinite(errors)
    values, variances = values[known], np.maximum(errors[known] ** 2, _LEAST_VARIANCE)
    if not (count := len(values)):
        return PooledEstimate()
    between = _variance_between(values, variances)
    mean, scatter = _weighted_fit(values, variances + between)
    error = math.sqrt(1 / (1 / (variances + between)).sum())
    if count == 1:
        return PooledEstimate(_around(mean, Z * error), Estimate(mean), sites=1)
    adjusted = error * math.sqrt(scatter / (count - 1))
    reach = stdtrit(count - 2, 0.975) * math.sqrt(between + max(error, adjusted) ** 2) if count > 2 else math.nan
    return PooledEstimate(
        average=_around(mean, max(stdtrit(count - 1, 0.975) * adjusted, Z * error)),
        new_site=_around(mean, reach),
        tau=math.sqrt(between),
        p_alike=float(chdtrc(count - 1, _weighted_fit(values, variances)[1])),
        furthest=float(np.max(np.abs(values - mean) - Z * np.sqrt(variances))),
        sites=count,
    )


def _around(value: float, margin: float) -> Estimate:
    return Estimate(value, float(value - margin), float(value + margin))


def _weighted_fit(values: np.ndarray, variances: np.ndarray) -> tuple[float, float]:
    """Return the mean and the sum of squares about it, both weighted by the inverse variances."""
    mean = np.average(values, weights=1 / variances)
    return float(mean), float(((values - mean) ** 2 / variances).sum())


def _variance_between(values: np.ndarray, variances: np.ndarray) -> float:
    def deviance(tau: float) -> float:
        total = variances + tau**2
        return np.log(total).sum() + np.log((1 / total).sum()) + _weighted_fit(values, total)[1]

    if not np.ptp(values):
        return 0.0
    # The restricted likelihood can have two peaks, so a grid finds the higher before it is refined.
    grid = np.linspace(0, 2 * np.ptp(values), 101)
    best = int(np.argmin([deviance(tau) for tau in grid]))
    bounds = grid[max(best - 1, 0)], grid[min(best + 1, len(grid) - 1)]
    refined = minimize_scalar(deviance, bounds=bounds, method="bounded", options={"xatol": 1e-9}).x
    return float(min(grid[best], refined, key=deviance) ** 2)
