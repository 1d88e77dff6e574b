"""Time to an event, with censoring."""

from dataclasses import replace
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

import kmm
from kmm.toolkit.settings import Positive
from kmm_outcomes.events import Spelling, read_events

_INTERVALS = 20
_LEAST_HAZARD = 1e-6
_LARGEST_SCORE = 30.0


@kmm.register("survival")
class Survival(kmm.Outcome):
    """Proportional hazards up to a horizon, reported as the risk by then. Scores are log hazard ratios.

    Follow-up is censored at the horizon, so what happens later has no say. The baseline hazard is fitted to the
    scores, as Breslow's is. Given that baseline, the likelihood is a sum over samples, so it does not depend on how
    they are batched or spread over devices.

    Args:
        column: The column that says whether follow-up ended in the event.
        time: The column with the length of follow-up.
        horizon: The time by which risk is reported, in the same unit.
        positive: The value, or values, that mean the event. Not needed for 0/1, yes/no or true/false.

    Example:
        >>> import kmm
        >>> outcome = {"kind": "survival", "column": "died", "time": "days", "horizon": 365}
        >>> recipe = kmm.Recipe.load("recipe.yaml").override({"outcome": outcome, "learners": ["cox"]})
        >>> list(kmm.run(recipe, out="runs/one-year").model.predict("patients.csv"))
        ['id', 'risk', 'flags']
    """

    depends_on_scores = True
    takes_class_weight = False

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
        labels = replace(read_events(cohort, self.column, self.positive), time=time, horizon=self.horizon)
        if labels.event.any() and not labels.until_horizon().event.any():
            raise kmm.KmmError(
                f"outcome.horizon is {self.horizon:g}, but nobody had the event by then. "
                f"Give a later horizon, in the unit of {self.time!r}."
            )
        return labels

    def fit(self, labels: kmm.Labels) -> None:
        """Keep the cohort's own cumulative hazard. Its value at the horizon is what a score of 0 stands for."""
        steps = _Steps.of(labels.until_horizon(), np.zeros(len(labels)))
        # Regular knots, so that the saved curve holds no patient's own time.
        knots = np.linspace(0, self.horizon, _INTERVALS + 1)
        self.state = {"knots": knots, "hazard": steps.hazard_by(knots), "stops_at_horizon": True}

    def targets(self, labels: kmm.Labels) -> np.ndarray:
        """Return the event by the horizon, a Poisson model's exposure, and an offset to the event's log hazard."""
        labels = labels.until_horizon()
        return np.stack([labels.event, self._hazard(labels.time), np.zeros(len(labels))], axis=1).astype(np.float32)

    def targets_given(self, labels: kmm.Labels, scored: kmm.Labels, scores: np.ndarray) -> np.ndarray:
        """Those at high risk leave first, so the cohort's curve flattens sooner than any one patient's.

        The baseline's shape is therefore fitted anew. Its height at the horizon stays, so the scores carry the level.
        """
        labels, scored = labels.until_horizon(), scored.until_horizon()
        if not scored.event.any():
            return self.targets(labels)
        steps = _Steps.of(scored, scores[:, 0])
        scale = self._hazard(self.horizon) / steps.rises.sum()
        assert labels.time is not None
        hazard = steps.hazard_by(labels.time)
        exposure = np.where(labels.event, (steps.hazard_by(labels.time, "left") + hazard) / 2, hazard)
        usual_score = steps.usual_scores[np.searchsorted(steps.times, labels.time).clip(max=len(steps.times) - 1)]
        return np.stack([labels.event, scale * exposure, np.log(scale) - usual_score], axis=1)

    def loss(self, targets: Any, scores: Any, ops: Any) -> Any:
        return _poisson_loss(targets, scores, ops)

    def log_likelihood(self, labels: kmm.Labels, scores: np.ndarray) -> float:
        """With the baseline fitted to the scores, its best slope is Cox's and its best level Breslow's."""
        return -float(_poisson_loss(self.targets_given(labels, labels, scores), scores, np).sum())

    def risk(self, scores: np.ndarray) -> np.ndarray:
        return -np.expm1(-self._hazard(self.horizon) * np.exp(np.minimum(scores, _LARGEST_SCORE)))

    def caution(self) -> str | None:
        if self.state.get("stops_at_horizon"):
            return None
        return (
            "This survival model was fitted by an earlier kmm, whose risks could be a fifth too high and were swayed "
            "by follow-up beyond the horizon. It gives the risks that it gave then, and should be retrained."
        )

    def _hazard(self, time: Any) -> Any:
        return np.maximum(np.interp(time, self.state["knots"], self.state["hazard"]), _LEAST_HAZARD)


def _poisson_loss(targets: Any, scores: Any, ops: Any) -> Any:
    event, exposure, offset = targets[:, :1], targets[:, 1:2], targets[:, 2:]
    return exposure * ops.exp(ops.minimum(scores, _LARGEST_SCORE)) - event * (scores + offset)


class _Steps(NamedTuple):
    """A baseline cumulative hazard. An event counts as half at risk at its own time, which allows for ties.

    Attributes:
        times: Each time at which someone's follow-up ended.
        rises: The rise in the hazard at each.
        usual_scores: The log of the mean hazard ratio of those still at risk at each.
    """

    times: np.ndarray
    rises: np.ndarray
    usual_scores: np.ndarray

    @classmethod
    def of(cls, labels: kmm.Labels, scores: np.ndarray) -> "_Steps":
        assert labels.time is not None
        times, moment = np.unique(labels.time, return_inverse=True)

        def at_risk(weights: np.ndarray) -> np.ndarray:
            return np.bincount(moment, weights)[::-1].cumsum()[::-1] - np.bincount(moment, weights * labels.event) / 2

        total_ratio = at_risk(np.exp(scores.clip(-_LARGEST_SCORE, _LARGEST_SCORE)))
        usual_scores = np.log(total_ratio / at_risk(np.ones(len(labels))))
        return cls(times, np.bincount(moment, labels.event) / total_ratio, usual_scores)

    def hazard_by(self, time: np.ndarray, side: Literal["left", "right"] = "right") -> np.ndarray:
        """The hazard up to each time; with `left`, without the rise at that very time."""
        return np.r_[0, self.rises.cumsum()][np.searchsorted(self.times, time, side)]
