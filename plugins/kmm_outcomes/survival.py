"""Time to an event, with censoring, competing events and delayed entry."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import scipy

import kmm
from kmm.toolkit.outcomes import LARGEST_SCORE, Calibration, LogHazards, Objective, calibrate_by
from kmm.toolkit.printing import Formula
from kmm.toolkit.settings import Positive
from kmm_outcomes.cells import categories
from kmm_outcomes.events import Spelling, event_title, listed
from kmm_outcomes.follow_up import read_entry, read_status, read_times
from kmm_outcomes.hazard_formula import hazard_formula
from kmm_outcomes.likelihood import ByObjectives
from kmm_outcomes.periods import Periods

_MOST_HORIZONS = 30


@kmm.register("survival")
class Survival(ByObjectives):
    """The risk of an event by one horizon or several, from follow-up that may have ended early.

    Hazards are proportional between one horizon and the next, and an effect may change from each period to the next.
    So risks never fall with time, and what happens after the last horizon has no say. A competing event has hazards of
    its own, and the risk is then the cumulative incidence.

    The baseline hazard is fitted to the model's scores, as Breslow's is. A class weight would bias it, so
    `train.positive_weight` is set to 1.

    Args:
        column: The column that says how follow-up ended.
        time: The column with the length of follow-up.
        horizon: The time by which risk is reported, in the same unit. With a list, `risk` is by the first, and each
            also has its own column, such as `risk_365`.
        positive: The value, or values, that mean the event. Not needed for 0/1, yes/no or true/false.
        competing: The values that mean an event which rules this one out, such as death. It is needed if the column
            has further values. Those that it does not list count as censored, so `[]` censors them all.
        entry: For delayed entry, the column with the time after which each sample was followed, from the same start.

    Example:
        >>> import kmm
        >>> outcome = {"kind": "survival", "column": "died", "time": "days", "horizon": [365, 90]}
        >>> recipe = kmm.Recipe.load("recipe.yaml").override({"outcome": outcome, "learners": ["cox"]})
        >>> list(kmm.run(recipe, out="runs/one-year").model.predict("patients.csv"))
        ['id', 'risk', 'risk_365', 'risk_90', 'flags']
    """

    depends_on_scores = first_view_leads = first_score_ranks = True

    def __init__(
        self,
        column: str,
        time: str,
        horizon: Positive | tuple[Positive, ...],
        positive: Spelling = None,
        competing: Spelling = None,
        entry: str | None = None,
    ) -> None:
        self.column, self.time, self.horizon = column, time, horizon
        self.positive, self.competing, self.entry = positive, competing, entry
        self._listed = isinstance(horizon, tuple | list)
        self._horizons = {f"{one:.10g}": float(one) for one in np.ravel(horizon)}
        if not 0 < np.size(horizon) == len(self._horizons) <= _MOST_HORIZONS:
            raise kmm.KmmError(f"outcome.horizon must list from 1 to {_MOST_HORIZONS} times, each once.")
        self._periods = Periods(list(self._horizons.values()))
        self._causes = ("hazard", "competing_hazard") if listed(competing) else ("hazard",)
        self.state = {}

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.column, self.time, *filter(None, [self.entry]))

    @property
    def width(self) -> int:
        return len(self._causes) * len(self._periods.patterns)

    @property
    def title(self) -> str:
        if self.competing:  # The column is then no plain yes or no.
            return f"{self.column} is {' or '.join(map(str, listed(self.positive) or [1]))}"
        return event_title(self.column, self.positive)

    @property
    def competing_title(self) -> str:
        return f"{self.column} is {' or '.join(map(str, listed(self.competing)))}"

    def settle(self, cohort: kmm.Cohort) -> Mapping[str, Any]:
        occurs = categories(cohort, self.column, listed(self.competing)).isin(categories(cohort, self.column))
        if not occurs.all():
            absent = listed(self.competing)[occurs.argmin()]
            raise kmm.KmmError(f"outcome.competing: nobody has the value {absent!r} in {self.column!r}. Check it.")
        return {}

    def labels(self, cohort: kmm.Cohort) -> kmm.Labels:
        time = read_times(cohort, self.time, "time", "follow-up")
        first, last = next(iter(self._horizons.values())), max(self._horizons.values())
        if time.max() < last:
            raise kmm.KmmError(
                f"outcome.horizon is {last:g}, but nobody was followed beyond {time.max():g}. "
                f"Give an earlier horizon, in the unit of {self.time!r}."
            )
        # A model that was fitted without being asked about further values has censored them, and goes on doing so.
        competing = () if self.state and not self.state.get("asks") else self.competing
        labels = read_status(cohort, self.column, self.positive, competing)
        if labels.event.any() and not labels.event[time <= first].any():
            raise kmm.KmmError(
                f"outcome.horizon is {first:g}, but nobody had the event by then. "
                f"Give a later horizon, in the unit of {self.time!r}."
            )
        entry = None if self.entry is None else read_entry(cohort, self.entry, time)
        return replace(labels, time=time, horizon=last, entry=entry)

    def fit(self, labels: kmm.Labels) -> None:
        """Keep the cohort's own cumulative hazards. Their rise in each period is what a score of 0 stands for."""
        self.state = {"knots": self._periods.knots, "stops_at_horizon": True, "asks": True}
        for cause, own, scores in self._by_cause(self._hazards(labels), np.zeros((len(labels), self.width))):
            self.state[cause] = np.r_[0, self._periods.breslow(own, scores).cumsum()]

    def finish(self, labels: kmm.Labels, scores: np.ndarray) -> None:
        """Those at high risk leave first, so the cohort's curve flattens sooner than any one patient's.

        The shape within each period, which decides which cause comes first, is therefore fitted anew.
        """
        for cause, own, own_scores in self._by_cause(self._hazards(labels), scores):
            steps, fitted = self._steps(cause), self._periods.breslow(own, own_scores)
            for period in np.flatnonzero(fitted.any(axis=1)):
                steps[period] = fitted[period] * steps[period].sum() / fitted[period].sum()
            self.state = self.state | {"knots": self._periods.knots, cause: np.r_[0, steps.cumsum()]}

    def targets(self, labels: kmm.Labels) -> np.ndarray:
        return self.targets_given(labels, labels, np.zeros((len(labels), self.width))).astype(np.float32)

    def targets_given(self, labels: kmm.Labels, scored: kmm.Labels, scores: np.ndarray) -> np.ndarray:
        """Return a Poisson model's events and exposures, for each cause and period, and an offset to its likelihood.

        The baseline's shape is fitted to the scores, and its height is kept, so the scores carry the level. Given the
        baseline, the likelihood is a sum over samples, however they are batched or spread over devices.
        """
        assert labels.time is not None
        events, exposures, offset = [], [], np.zeros(len(labels))
        by_cause = self._by_cause(self._hazards(scored), scores)
        for (cause, fitted, own_scores), own in zip(by_cause, self._each(labels), strict=True):
            periods, heights = fitted.periods, self._steps(cause).sum(axis=1)
            for period, ratios, height in zip(periods, self._periods.log_ratios(own_scores), heights, strict=True):
                if not len(period.times):  # then nothing is known of this period's baseline
                    events.append(np.zeros(len(labels)))
                    exposures.append(np.zeros(len(labels)))
                    continue
                scale = height / period.baseline(ratios, period.times[-1])
                events.append(period.events_of(own))
                exposures.append(scale * period.exposure(ratios, own))
                offset += events[-1] * (np.log(scale) - period.usual_scores(ratios, labels.time))
        return np.column_stack([*events, *exposures, offset])

    def loss(self, targets: Any, scores: Any, ops: Any) -> Any:
        patterns = scipy.linalg.block_diag(*[self._periods.patterns] * len(self._causes)).astype(np.float32)
        ratios, count = ops.matmul(scores, patterns), patterns.shape[1]
        events, exposures, offset = targets[:, :count], targets[:, count:-1], targets[:, -1:]
        losses = exposures * ops.exp(ops.minimum(ratios, LARGEST_SCORE)) - events * ratios
        return ops.sum(losses, axis=1, keepdims=True) - offset

    def objectives(self, labels: kmm.Labels) -> list[Objective]:
        return list(self._hazards(labels))

    def calibrate(self, labels: kmm.Labels, scores: np.ndarray) -> Calibration:
        """The slopes are Cox's, and the levels Breslow's."""
        hazards = self._hazards(labels)
        line = calibrate_by(list(hazards), scores)
        return line.then(self._levels(hazards, line(scores)))

    def relevel(self, labels: kmm.Labels, scores: np.ndarray) -> Calibration:
        return self._levels(self._hazards(labels), scores)

    def risk(self, scores: np.ndarray) -> np.ndarray:
        return self.predict(scores[:, None])["risk"]

    def predict(self, scores: np.ndarray) -> dict[str, np.ndarray]:
        risks = self._periods.risks(
            [self._steps(cause) for cause in self._causes], np.hsplit(scores, len(self._causes))
        )
        named = {f"risk_{name}": risks[horizon] for name, horizon in self._horizons.items()}
        return {"risk": next(iter(named.values())), **(named if self._listed else {})}

    def formula(self, reference: np.ndarray) -> Formula:
        baselines = [self._steps(cause) for cause in self._causes]
        return hazard_formula(self._periods, baselines, reference, list(self._horizons) if self._listed else [])

    def views(self, labels: kmm.Labels) -> Mapping[str, kmm.View]:
        if len(self._horizons) == 1:
            return super().views(labels)
        return {
            name: kmm.View(replace(labels, horizon=horizon), (f"risk_{name}",), self.title)
            for name, horizon in self._horizons.items()
        }

    def caution(self) -> str | None:
        if self.state.get("stops_at_horizon"):
            return None
        return (
            "This survival model was fitted by an earlier kmm, whose risks could be a fifth too high and were swayed "
            "by follow-up beyond the horizon. It gives the risks that it gave then, and should be retrained."
        )

    def _steps(self, cause: str) -> np.ndarray:
        return self._periods.steps(self.state["knots"], self.state[cause])

    def _each(self, labels: kmm.Labels) -> list[kmm.Labels]:
        """The labels with each cause in turn as the event."""
        if labels.competing is None:
            return [labels]
        return [labels, replace(labels, event=labels.competing.astype(np.int8), competing=labels.event > 0)]

    def _hazards(self, labels: kmm.Labels) -> list[LogHazards]:
        return [self._periods.objective(own) for own in self._each(labels)]

    def _by_cause(self, hazards: list[LogHazards], scores: np.ndarray) -> list[tuple[str, LogHazards, np.ndarray]]:
        return list(zip(self._causes, hazards, np.hsplit(scores, len(self._causes)), strict=True))

    def _levels(self, hazards: list[LogHazards], scores: np.ndarray) -> Calibration:
        shifts = []
        for cause, own, own_scores in self._by_cause(hazards, scores):
            weights = np.sqrt([period.events.sum() for period in own.periods])
            ratios = self._periods.breslow(own, own_scores).sum(axis=1) / self._steps(cause).sum(axis=1)
            wanted = np.log(np.where(weights > 0, ratios, 1))
            shifts.append(np.linalg.lstsq((self._periods.patterns * weights).T, wanted * weights)[0])
        return Calibration(np.hstack(shifts))
