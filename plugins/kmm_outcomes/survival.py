"""Time to an event, with censoring."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

import kmm
from kmm.toolkit.settings import Positive
from kmm_outcomes.events import Spelling, read_events

_KNOTS = 20
_GROWTH = 1 + 1 / _KNOTS


@kmm.register("survival")
class Survival(kmm.Outcome):
    """Proportional hazards, reported as the risk by a horizon. Scores are log hazard ratios.

    The baseline cumulative hazard is the training samples' Nelson-Aalen curve, linear between a few knots. Given that
    curve, the likelihood is a sum over samples, so it does not depend on how they are batched or spread over devices.

    Args:
        column: The column that says whether follow-up ended in the event.
        time: The column with the length of follow-up.
        horizon: The time by which risk is reported, in the same unit.
        positive: The value, or values, that mean the event. Not needed for 0/1, yes/no or true/false.
    """

    def __init__(self, column: str, time: str, horizon: Positive, positive: Spelling = None) -> None:
        self.column, self.time, self.horizon, self.positive = column, time, horizon, positive

    @property
    def columns(self) -> tuple[str, ...]:
        return self.column, self.time

    def labels(self, cohort: kmm.Cohort) -> kmm.Labels:
        column = cohort.attributes[self.time]
        if column.dtype.kind == "M":
            raise kmm.KmmError(f"outcome.time: {self.time!r} holds dates. Give the length of follow-up as a number.")
        time = pd.to_numeric(column, errors="coerce").to_numpy(float)
        if len(bad := np.flatnonzero(~(np.isfinite(time) & (time >= 0)))):
            raise kmm.KmmError(
                f"{cohort.place(bad[0], self.time)}: follow-up is missing, negative or not a number "
                f"({len(bad)} in all). Correct or remove those rows."
            )
        if time.max() < self.horizon:
            raise kmm.KmmError(
                f"outcome.horizon is {self.horizon:g}, but nobody was followed beyond {time.max():g}. "
                f"Give an earlier horizon, in the unit of {self.time!r}."
            )
        return replace(read_events(cohort, self.column, self.positive), time=time, horizon=self.horizon)

    def fit(self, labels: kmm.Labels) -> None:
        assert labels.time is not None
        times, inverse, leaving = np.unique(labels.time, return_inverse=True, return_counts=True)
        hazard = np.cumsum(np.bincount(inverse, labels.event) / leaving[::-1].cumsum()[::-1])
        # Regular knots, so that the saved curve holds no patient's own time: even up to the horizon, then ever wider.
        beyond = int(np.ceil(np.log(max(times[-1] / self.horizon, 1)) / np.log(_GROWTH)))
        knots = self.horizon * np.r_[np.arange(_KNOTS) / _KNOTS, _GROWTH ** np.arange(beyond + 1)]
        self.state = {"knots": knots, "hazard": np.r_[0, np.r_[0, hazard][np.searchsorted(times, knots[1:], "right")]]}

    def targets(self, labels: kmm.Labels) -> np.ndarray:
        """Column 1 is the baseline cumulative hazard at the end of follow-up: a Poisson model's exposure."""
        return np.stack([labels.event, self._hazard(labels.time)], axis=1).astype(np.float32)

    def loss(self, targets: Any, scores: Any, ops: Any) -> Any:
        return targets[:, 1:] * ops.exp(ops.minimum(scores, 30.0)) - targets[:, :1] * scores

    def risk(self, scores: np.ndarray) -> np.ndarray:
        return -np.expm1(-self._hazard(self.horizon) * np.exp(np.minimum(scores, 30.0)))

    def _hazard(self, time: Any) -> Any:
        return np.maximum(np.interp(time, self.state["knots"], self.state["hazard"]), 1e-6)
