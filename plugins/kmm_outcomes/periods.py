"""Follow-up cut into periods at the horizons, and the risks that follow from each period's hazards."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

import kmm
from kmm.toolkit.outcomes import LARGEST_SCORE, LogHazards, RiskSets

_STEPS = 20
_MOST_DEPARTURES = 3
# Departures start smaller than the main effect, and the network learns them more slowly.
_DEPARTURE_SIZE = 0.7
_LEAST_HAZARD = 1e-6


class Periods:
    """The periods up to each horizon. Within one, hazards are proportional.

    Attributes:
        ends: The horizons in ascending order.
        patterns: What each of a cause's scores adds to each period's log hazard ratio. The first adds to all alike.
            The others are waves that let an effect fade, grow or turn.
        knots: Regular times, at which a baseline is kept so that it holds no patient's own time.
    """

    def __init__(self, horizons: Sequence[float]) -> None:
        self.ends = np.sort(horizons).astype(float)
        waves = np.arange(min(len(horizons), 1 + _MOST_DEPARTURES))[:, None]
        middles = (np.arange(len(horizons)) + 0.5) / len(horizons)
        self.patterns = np.where(waves, _DEPARTURE_SIZE, 1) * np.cos(np.pi * waves * middles)
        steps = [np.linspace(start, end, _STEPS + 1)[1:] for start, end in pairwise([0, *self.ends])]
        self.knots = np.hstack([0, *steps])

    def objective(self, labels: kmm.Labels) -> LogHazards:
        return LogHazards([RiskSets(labels, *period) for period in pairwise([-np.inf, *self.ends])], self.patterns)

    def log_ratios(self, scores: np.ndarray) -> np.ndarray:
        """Return one cause's log hazard ratios, with a row for each period."""
        return self.patterns.T @ scores.T

    def steps(self, knots: np.ndarray, hazard: np.ndarray) -> np.ndarray:
        """Return the rises of a cumulative hazard, with a row of steps for each period."""
        rises = np.diff(np.interp(self.knots[1:], knots, hazard), prepend=0).reshape(-1, _STEPS)
        return np.where(rises.sum(axis=1, keepdims=True) > _LEAST_HAZARD, rises, _LEAST_HAZARD / _STEPS)

    def breslow(self, hazards: LogHazards, scores: np.ndarray) -> np.ndarray:
        """Return the steps of the baseline under which one cause's scores fit its `objective` best."""
        own = zip(hazards.periods, self.log_ratios(scores), self.knots[1:].reshape(-1, _STEPS), strict=True)
        return np.array([np.diff(period.baseline(ratios, times), prepend=0) for period, ratios, times in own])

    def risks(self, baselines: Sequence[np.ndarray], scores: Sequence[np.ndarray]) -> dict[float, np.ndarray]:
        """Return the first cause's cumulative incidence by each horizon, from each cause's steps and scores."""
        if len(baselines) == 1:  # then it does not matter when in a period the hazard falls
            baselines = [baselines[0].sum(axis=1, keepdims=True)]
        ratios = np.exp(np.minimum([self.log_ratios(own) for own in scores], LARGEST_SCORE))
        risk, free, risks = np.zeros(len(scores[0])), np.ones(len(scores[0])), {}
        for period, end in enumerate(self.ends):
            for rises in np.array(baselines)[:, period].T:
                hazards = rises[:, None] * ratios[:, period]
                total = hazards.sum(axis=0)
                leaving = -free * np.expm1(-total)
                risk = risk + leaving * np.divide(hazards[0], total, out=np.zeros_like(total), where=total > 0)
                free = free - leaving
            risks[end] = np.minimum(risk, 1)
        return risks
