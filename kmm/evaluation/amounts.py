"""How near predicted amounts come to the observed ones, and whether they can be taken at face value."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from scipy.optimize import minimize_scalar
from scipy.special import ndtri

from kmm.base.privacy import FEW_PATIENTS
from kmm.cohorts.private_summaries import shared_quantiles
from kmm.evaluation.calibration import equal_bins
from kmm.evaluation.estimate import Estimate, Statistic, Z
from kmm.evaluation.groups import count_patients
from kmm.evaluation.meta_analysis import PooledEstimate, random_effects
from kmm.evaluation.metrics import ERRORS
from kmm.evaluation.observed import Observed
from kmm.evaluation.view import View
from kmm.evaluation.whole import Whole

COVERAGE = 0.9

# Among fewer patients than this, a mean error says too much about each.
FEWEST_PATIENTS = 2 * FEW_PATIENTS

_SHARES = ("coverage", "share_above")


@dataclass(frozen=True, eq=False)
class Amounts(Whole):
    """A continuous outcome. A predicted median is judged by absolute errors, and a predicted mean by squared ones."""

    @property
    def view(self) -> View:
        return next(iter(self.views.values()))

    @property
    def criterion(self) -> str:
        return "mae" if self.view.centre == "median" else "rmse"

    @property
    def group_metrics(self) -> list[str]:
        of_interval = ["coverage", "interval_width"] if self.view.interval else []
        return ["rmse", "mae", "r2", *of_interval, "mean_error", "share_above", "calibration_slope"]

    @property
    def level(self) -> str:
        """The metric that shows whether the predictions are too high or too low on the whole."""
        return "share_above" if self.view.centre == "median" else "mean_error"

    @cached_property
    def amounts(self) -> np.ndarray:
        return np.asarray(self.view.labels.amount, float)

    @cached_property
    def values(self) -> np.ndarray:
        return np.asarray(self.view.risks(self.predictions), float)

    @cached_property
    def errors(self) -> np.ndarray:
        """Observed minus predicted."""
        return self.amounts - self.values

    @cached_property
    def observed(self) -> Observed:
        return Observed(self.view.labels, self.patients)

    def statistic(self) -> Statistic:
        return self._mae() if self.criterion == "mae" else self._rmse()

    def measure(self) -> dict[str, Estimate]:
        observed = self.observed
        rmse = Estimate(*map(math.sqrt, observed.mean(self.errors**2).skewed_interval(0)))
        metrics = {"rmse": rmse, "mae": self._mae().skewed_interval(0), "r2": self._r2()}
        if self.view.interval:
            low, high = (self.predictions[column] for column in self.view.interval)
            metrics["coverage"] = self._coverage(*self.view.interval)
            metrics["interval_width"] = observed.mean(high - low).skewed_interval(0)
        return metrics | {
            "mean_error": observed.mean(self.errors).skewed_interval(),
            "share_above": observed.share(self._above()),
            "calibration_slope": self._slope().interval(),
        }

    def measurable(self) -> Self:
        return self if count_patients(self.patients) >= FEWEST_PATIENTS else replace(self, shown=())

    def summarise(self, sites: Sequence[Self]) -> dict[str, PooledEstimate]:
        by_site = [site.measure() for site in sites]
        names = [*ERRORS, *(["coverage"] if self.view.interval else []), self.level, "calibration_slope"]
        return {name: _summary(name, [metrics[name] for metrics in by_site]) for name in names}

    def without_inputs(self) -> dict[str, np.ndarray]:
        """Return the best prediction that is the same for everyone: these samples' own median, or mean."""
        centre = np.median(self.amounts) if self.view.centre == "median" else self.amounts.mean()
        same = np.full(len(self), centre / len(self.view.columns))
        return {**self.predictions, **dict.fromkeys(self.view.columns, same)}

    def bins(self) -> pd.DataFrame:
        """Return, in up to ten bins of the predicted value, what was predicted and what was observed."""
        bins = equal_bins(self.values, self.patients)
        return pd.DataFrame([self.take(np.flatnonzero(bins == number)).as_bin() for number in np.unique(bins)])

    def as_bin(self) -> dict[str, float]:
        """Return a row of `bins`. No quantile in it is the value of only a few patients."""
        if self.view.centre == "median":
            # Woodruff's interval: that of the share below the median, read off the distribution.
            below = self.amounts.argsort(kind="stable").argsort() < len(self) / 2
            margin = np.nan_to_num(self.observed.mean(below).margin, nan=0.5)
            predicted, seen = self._quantiles(self.values, 0.5)[0], Estimate(*self._around_median(margin))
        else:
            predicted, seen = float(self.values.mean()), self.observed.mean(self.amounts).skewed_interval()
        row = {"samples": len(self), "patients": self.observed.patient_count, "predicted": predicted}
        row |= seen.as_columns("observed")
        if self.view.interval:
            shares = (1 - COVERAGE) / 2, (1 + COVERAGE) / 2
            for end, column, share in zip(("from", "to"), self.view.interval, shares, strict=True):
                row[f"predicted_{end}"] = float(self.predictions[column].mean())
                [row[f"observed_{end}"]] = self._quantiles(self.amounts, share)
            row |= self._coverage(*self.view.interval).as_columns("coverage")
        return row

    def histogram(self) -> pd.DataFrame:
        """Count the errors in bars of equal width. A bar of only a few patients is left out."""
        low, high = self._quantiles(self.errors, 0.01, 0.99)
        if not low < high:
            return pd.DataFrame()
        edges = np.linspace(low, high, int(np.clip(self.observed.patient_count // 20, 5, 40)) + 1)
        bars = np.digitize(self.errors, edges) - 1
        members = [self.patients[bars == bar] for bar in range(len(edges) - 1)]
        table = pd.DataFrame({"from": edges[:-1], "to": edges[1:], "samples": [len(own) for own in members]})
        return table[[count_patients(own) >= FEW_PATIENTS for own in members]]

    def _around_median(self, margin: float) -> list[float]:
        return self._quantiles(self.amounts, 0.5, max(0.5 - margin, 0), min(0.5 + margin, 1))

    def _quantiles(self, values: np.ndarray, *shares: float) -> list[float]:
        return shared_quantiles(values, self.patients, shares).tolist()

    def _above(self) -> np.ndarray:
        """Mark the outcomes above their prediction, which is rounded if they are all whole numbers.

        A median is right if at most half lie on each side of it, so ties count as far as brings the share to a half.
        """
        errors = self.errors if (self.amounts % 1).any() else self.amounts - self.values.round()
        ties = int(np.count_nonzero(errors == 0))
        return np.heaviside(errors, np.clip((len(self) / 2 - int(np.sum(errors > 0))) / max(ties, 1), 0, 1))

    def _coverage(self, low: str, high: str) -> Estimate:
        return self.observed.share((self.predictions[low] <= self.amounts) & (self.amounts <= self.predictions[high]))

    def _mae(self) -> Statistic:
        return self.observed.mean(np.abs(self.errors))

    def _rmse(self) -> Statistic:
        squared = self.observed.mean(self.errors**2)
        root = math.sqrt(squared.value)
        return Statistic(root, squared.influence / (2 * root)) if root else squared

    def _r2(self) -> Estimate:
        if not np.ptp(self.amounts):
            return Estimate()
        left, total = self.observed.mean(self.errors**2), self.observed.mean((self.amounts - self.amounts.mean()) ** 2)
        share, factor = left.value / total.value, math.exp((left.log() - total.log()).margin)
        return Estimate(1 - share, 1 - share * factor, 1 - share / factor)

    def _slope(self) -> Statistic:
        """The slope of the observed on the predicted amounts, by least squares or, for medians, least deviations."""
        values, amounts = self.values - self.values.mean(), self.amounts
        if not values.std() > 1e-9 * amounts.std() > 0:
            return Statistic()
        if self.view.centre == "median":
            slope = minimize_scalar(lambda slope: np.abs(_off_median(amounts - slope * values)).sum(), (0.5, 1.5)).x
            residuals = _off_median(amounts - slope * values)
            pull, curvature = np.sign(residuals) / 2, _density_at_zero(residuals)
        else:
            slope = values @ amounts / (values @ values)
            pull, curvature = amounts - amounts.mean() - slope * values, np.ones(len(self))
        if not curvature.any() or not np.ptp(values[curvature > 0]):
            return Statistic(float(slope))
        values = values - np.average(values, weights=curvature)
        return self.observed.statistic(slope, values * pull / (curvature @ values**2))


def _off_median(values: np.ndarray) -> np.ndarray:
    return values - np.median(values)


def _density_at_zero(residuals: np.ndarray) -> np.ndarray:
    """Each sample's part in Powell's estimate of the density, with Hall and Sheather's bandwidth."""
    reach = min((1.5 * Z**2 / (2 * math.pi * len(residuals))) ** (1 / 3), 0.49)
    spread = min(residuals.std(), np.ptp(np.quantile(residuals, [0.25, 0.75])) / 1.349)
    width = spread * ndtri(0.5 + reach)
    return (np.abs(residuals) <= width) / (2 * width) if width else np.zeros(len(residuals))


def _summary(name: str, sites: Sequence[Estimate]) -> PooledEstimate:
    """Errors are combined as logarithms, and the rest as they are."""
    estimates = np.array(sites, float).reshape(-1, 3)
    if name in ERRORS:
        estimates = np.log(np.where(estimates > 0, estimates, np.nan))
    summary = random_effects(estimates[:, 0], (estimates[:, 2] - estimates[:, 1]) / (2 * Z))
    if name in _SHARES:
        return summary.transformed(lambda shares: shares.clip(0, 1))
    return summary.transformed(np.exp) if name in ERRORS else summary
