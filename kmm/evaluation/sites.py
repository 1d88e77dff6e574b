"""Results when each fold is a site: every site's own, and their summaries (Debray et al., 2017 and 2019).

Pooling would compare patients of different sites with each other, and let one site's miscalibration cancel another's.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, Protocol

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from kmm.base.privacy import FEW_PATIENTS
from kmm.evaluation.discrimination import ranking
from kmm.evaluation.estimate import Estimate, Statistic, Z
from kmm.evaluation.groups import count_patients
from kmm.evaluation.held_out import HeldOut
from kmm.evaluation.meta_analysis import PooledEstimate, random_effects
from kmm.evaluation.metrics import RANKINGS, measure
from kmm.evaluation.observed import Observed

SUMMARISED = (*RANKINGS, "calibration_slope", "calibration_intercept", "observed_expected")

# With fewer events than this, or fewer samples without one, a site's standard error of C or of the slope is no guide.
FEW_EVENTS = 5

# A count of zero has no logarithm, so it is taken as a half, whose logarithm has this standard error.
_ERROR_OF_A_HALF = math.sqrt(2)


class Folded(Protocol):
    """Held-out samples, with the attributes that `HeldOut` describes."""

    @property
    def patients(self) -> np.ndarray: ...

    @property
    def folds(self) -> np.ndarray: ...

    @property
    def sites(self) -> Sequence[str]: ...


class _Point(NamedTuple):
    """One site's value and standard error, on the scale that sites are combined on."""

    value: float = math.nan
    error: float = math.nan


def summarise(held_out: HeldOut) -> dict[str, PooledEstimate]:
    """Return the summaries by metric, as in `summarise(held_out)["auroc"].new_site`. Without sites there are none."""
    if not held_out.sites:
        return {}
    names = [name for name in SUMMARISED if held_out.labels.time is not None or not name.startswith("c_index")]
    points: dict[str, list[_Point]] = {name: [] for name in names}
    for rows, site in each_site(held_out):
        metrics = measure(site, held_out.risks[rows])
        for name in names:
            points[name].append(_point(name, metrics[name], site, held_out.risks[rows]))
    summaries = {name: _combine(points[name]) for name in names}
    back = dict.fromkeys(RANKINGS, expit) | {"observed_expected": np.exp}
    return {name: summary.transformed(back[name]) if name in back else summary for name, summary in summaries.items()}


def summarise_difference(held_out: HeldOut, other: np.ndarray) -> PooledEstimate:
    """Summarise each site's paired difference in AUROC, or Harrell's C: the held-out risks' minus that of `other`."""
    return summarise_differences(
        ranking(site, held_out.risks[rows]) - ranking(site, other[rows])
        for rows, site in each_site(held_out)
        if enough_events(site)
    )


def summarise_differences(differences: Iterable[Statistic], limit: float = 1) -> PooledEstimate:
    """Summarise a paired difference from each site's own. It cannot be further from zero than `limit`."""
    points = [_Point(difference.value, difference.margin / Z) for difference in differences]
    return _combine(points).transformed(lambda values: np.clip(values, -limit, limit))


def summarise_rankings(rankings: Iterable[tuple[Estimate, Observed]]) -> PooledEstimate:
    """Summarise an AUROC, or Harrell's C, from each site's estimate and outcomes."""
    return _combine([_ranking_point(estimate, site) for estimate, site in rankings]).transformed(expit)


def name_sites(folds: pd.DataFrame, held_out: Folded) -> pd.DataFrame:
    """Add `site` to a table with a row for each fold, and leave out the rows of the sites that are too small."""
    shown = folds[~folds["fold"].isin(small_sites(held_out))]
    return shown.assign(site=[held_out.sites[fold] for fold in shown["fold"]])[["site", *folds]]


def small_sites(held_out: Folded) -> list[int]:
    """The folds that are sites of so few patients that nothing about them is shown or summarised."""
    folds = range(len(held_out.sites))
    return [fold for fold in folds if count_patients(held_out.patients[held_out.folds == fold]) < FEW_PATIENTS]


def each_site(held_out: HeldOut) -> Iterator[tuple[np.ndarray, Observed]]:
    """Yield the rows and the outcomes of each site that is large enough."""
    for fold in np.setdiff1d(held_out.folds, small_sites(held_out)):
        rows = np.flatnonzero(held_out.folds == fold)
        yield rows, Observed(held_out.labels.take(rows), held_out.patients[rows])


def enough_events(site: Observed) -> bool:
    return bool(min(site.event.sum(), (~site.event).sum()) >= FEW_EVENTS)


def _combine(points: list[_Point]) -> PooledEstimate:
    return random_effects(np.array([point.value for point in points]), np.array([point.error for point in points]))


def _point(name: str, estimate: Estimate, site: Observed, risks: np.ndarray) -> _Point:
    value = estimate.value
    if name == "observed_expected":
        # Leaving out the sites with few events would leave out those where the risks are most too high.
        if value == 0:
            return _Point(math.log(0.5 / max(risks.sum(), 0.5)), _ERROR_OF_A_HALF)
        return _Point(math.log(value), math.log(estimate.high / value) / Z)
    if not enough_events(site):
        return _Point()
    return _ranking_point(estimate, site) if name in RANKINGS else _Point(value, _error(estimate))


def _error(estimate: Estimate) -> float:
    """One end of a C's interval may have been cut at 0 or 1."""
    return max(estimate.high - estimate.value, estimate.value - estimate.low) / Z


def _ranking_point(estimate: Estimate, site: Observed) -> _Point:
    value, error = estimate.value, _error(estimate)
    if value in (0, 1):
        half_a_pair = 0.5 / (site.event.sum() * (~site.event).sum())
        return _Point(logit(np.clip(value, half_a_pair, 1 - half_a_pair)), _ERROR_OF_A_HALF)
    return _Point(logit(value), error / (value * (1 - value)))
