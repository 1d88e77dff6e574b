"""A number with its 95% interval, and the way from each patient's influence to that interval."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

Z = 1.959963984540054


class Estimate(NamedTuple):
    """A value and its 95% interval. Whatever is undefined is NaN."""

    value: float = math.nan
    low: float = math.nan
    high: float = math.nan

    def as_json(self) -> dict[str, float | None]:
        return {key: float(number) if math.isfinite(number) else None for key, number in self._asdict().items()}

    def as_columns(self, name: str) -> dict[str, float]:
        return {name: self.value, f"{name}_low": self.low, f"{name}_high": self.high}


@dataclass(frozen=True, eq=False)
class Statistic:
    """A value, and its derivative with respect to each patient's weight.

    The sum of the squared derivatives is the sandwich variance, which allows for several samples per patient.
    """

    value: float = math.nan
    influence: np.ndarray | float = math.nan

    def __add__(self, other: Statistic) -> Statistic:
        return Statistic(self.value + other.value, self.influence + other.influence)

    def __truediv__(self, divisor: float) -> Statistic:
        return Statistic(self.value / divisor, self.influence / divisor)

    def __sub__(self, other: Statistic) -> Statistic:
        return Statistic(self.value - other.value, self.influence - other.influence)

    def log(self) -> Statistic:
        return Statistic(math.log(self.value), self.influence / self.value) if self.value > 0 else Statistic()

    @property
    def margin(self) -> float:
        """Half the width of the interval. A single patient gives none."""
        return Z * math.sqrt(np.square(self.influence).sum()) if np.size(self.influence) > 1 else math.nan

    def interval(self, least: float = -math.inf, most: float = math.inf) -> Estimate:
        low, high = np.clip([self.value - self.margin, self.value + self.margin], least, most)
        return Estimate(self.value, float(low), float(high))

    def skewed_interval(self, least: float = -math.inf) -> Estimate:
        """The interval of a mean of skewed values, by Hall's (1992) cubic transformation of Student's ratio."""
        error = self.margin / Z
        if not error > 0 or abs(skew := np.power(self.influence / error, 3).sum()) < 1e-6:
            return self.interval(least)
        low, high = self.value - error * 3 / skew * (np.cbrt(1 + skew * (np.array([Z, -Z]) - skew / 6)) - 1)
        return Estimate(self.value, max(float(low), least), float(high))

    def logit_interval(self) -> Estimate:
        """The interval of a value between 0 and 1, worked out on the log-odds so that it stays there."""
        if not 0 < self.value < 1:
            return Estimate(self.value)
        low, high = expit(logit(self.value) + np.array([-1, 1]) * self.margin / (self.value * (1 - self.value)))
        return Estimate(self.value, min(float(low), self.value), max(float(high), self.value))
