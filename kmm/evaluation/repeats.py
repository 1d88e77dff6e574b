"""Results over repeats, which divide the same patients anew and so add no patient."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from kmm.base.privacy import FEW_PATIENTS
from kmm.cohorts.private_summaries import shared_quantiles
from kmm.evaluation.calibration import equal_bins
from kmm.evaluation.estimate import Estimate, Z
from kmm.evaluation.groups import count_patients
from kmm.evaluation.meta_analysis import PooledEstimate


def mean_estimate(estimates: Sequence[Estimate]) -> Estimate:
    """Return the mean of the repeats in which it is defined.

    Its interval is as wide as one repeat's, on average, and is then widened by the standard error that the mean has
    from the repeats' disagreement. It never reaches beyond all of theirs, and so stays within the metric's range.

    Example:
        >>> mean_estimate([Estimate(0.75, 0.5, 1.0)] * 10)
        Estimate(value=0.75, low=0.5, high=1.0)
    """
    table = np.array([estimate for estimate in estimates if np.isfinite(estimate.value)], float)
    if len(table) < 2:
        return Estimate(*table.ravel().tolist())
    values, lows, highs = table.T
    disagreement = Z * values.std(ddof=1) / np.sqrt(len(values))
    low = values.mean() - np.hypot(np.mean(values - lows), disagreement)
    high = values.mean() + np.hypot(np.mean(highs - values), disagreement)
    return Estimate(float(values.mean()), float(np.maximum(low, lows.min())), float(np.minimum(high, highs.max())))


def mean_metrics(repeats: Sequence[Mapping[str, Estimate]]) -> dict[str, Estimate]:
    return {name: mean_estimate([own.get(name, Estimate()) for own in repeats]) for name in repeats[0]}


def mean_summary(summaries: Sequence[PooledEstimate]) -> PooledEstimate:
    """Return the mean of the repeats' summaries over the same sites."""
    tau, p_alike, furthest = np.mean([(own.tau, own.p_alike, own.furthest) for own in summaries], axis=0).tolist()
    average, new_site = (mean_estimate([getattr(own, part) for own in summaries]) for part in ("average", "new_site"))
    return replace(summaries[0], average=average, new_site=new_site, tau=tau, p_alike=p_alike, furthest=furthest)


def mean_table(tables: Sequence[pd.DataFrame], keys: Sequence[str]) -> pd.DataFrame:
    """Return the first table, with each estimate as its mean over the rows that have the same `keys`.

    What the first table leaves empty stays so, since it may have been suppressed.
    """
    first = tables[0].copy()
    if first.empty or len(tables) == 1:
        return first
    alike = [first[list(keys)].merge(table.drop_duplicates(list(keys)), how="left") for table in tables if len(table)]
    for name in [name for name in first if f"{name}_low" in first]:
        columns = list(Estimate().as_columns(name))
        by_row = np.stack([table.reindex(columns=columns).to_numpy(float) for table in alike], axis=1)
        means = np.array([mean_estimate([Estimate(*own) for own in row]) for row in by_row])
        first[columns] = np.where(first[[name]].isna(), np.nan, means)
    return first


@dataclass(frozen=True, eq=False)
class Refits:
    """Pairs of predictions for one sample, by two fits that both held it out (after Riley and Collins, 2023).

    Attributes:
        one, other: Each of a sample's predictions, and its next.
        flips: Marks the pairs that lie on different sides of their fits' thresholds, if there are any.
    """

    one: np.ndarray
    other: np.ndarray
    patients: np.ndarray
    flips: np.ndarray | None = None

    @classmethod
    def of(
        cls, samples: np.ndarray, values: np.ndarray, patients: np.ndarray, flagged: np.ndarray | None = None
    ) -> Refits:
        """Pair the predictions of all repeats. `samples` numbers the sample that each is for."""
        places = pd.Series(np.arange(len(samples)))
        own = places.groupby(samples)
        following = own.shift(-1).fillna(own.transform("first")).to_numpy(int)
        one = np.flatnonzero(following != places)
        other = following[one]
        return cls(
            values[one], values[other], patients[one], None if flagged is None else flagged[one] != flagged[other]
        )

    def summary(self) -> dict[str, float]:
        """Return how far two fits differ for one sample, and for scale how far two samples differ.

        It is empty if too few patients were held out twice.
        """
        if (patients := count_patients(self.patients)) < 2 * FEW_PATIENTS:
            return {}
        moves, count = np.abs(self.one - self.other), len(self.one)
        between = 2 * np.sort(self.one) @ (2 * np.arange(count) - count + 1) / (count * (count - 1))
        summary = {
            "patients": patients,
            "mean_move": float(moves.mean()),
            "large_move": float(shared_quantiles(moves, self.patients, [0.95])[0]),
            "between_samples": float(between),
        }
        return summary if self.flips is None else summary | {"flips": float(self.flips.mean())}

    def bins(self) -> pd.DataFrame:
        """Return, in up to ten bins of one fit's prediction, its mean and the middle 95% of the other's about that."""
        bins = equal_bins(self.one, self.patients)
        rows = []
        for inside in (bins == number for number in np.unique(bins)):
            centre, moves = self.one[inside].mean(), (self.other - self.one)[inside]
            low, middle, high = centre + shared_quantiles(moves, self.patients[inside], [0.025, 0.5, 0.975])
            rows.append({"one_fit": centre, "other_from": low, "other_median": middle, "other_to": high})
        return pd.DataFrame(rows)
