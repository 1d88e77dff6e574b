"""Cox's partial likelihood and Breslow's baseline, with tied times, delayed entry and competing events."""

from typing import NamedTuple

import numpy as np

from kmm.cohorts.cohort import Labels
from kmm.roles.objective import Objective

LARGEST_SCORE = 30.0


class _Spans(NamedTuple):
    """Each sample is at risk at the event times from `first` up to `stop`. `tied` ones leave at the last of those."""

    first: np.ndarray | None
    stop: np.ndarray
    tied: np.ndarray


class RiskSets:
    """Who is at risk at each event of one period of follow-up.

    Ties follow Efron: the k-th of d events at one time sees those who have any event then with the weight 1 - k / d.

    Args:
        labels: Times to event.
        after: The period's start.
        until: Its end, which it includes.

    Attributes:
        events: 1 for each sample that has the event in the period.
        times: Each time at which one has.

    Example:
        >>> import kmm, numpy as np
        >>> risk_sets = RiskSets(kmm.Labels(np.array([1, 0, 1, 0]), time=np.array([1.0, 2, 3, 4])), -np.inf, 5)
        >>> risk_sets.baseline(np.zeros(4), np.array([2, 5]))
        array([0.25, 0.75])
    """

    def __init__(self, labels: Labels, after: float, until: float) -> None:
        assert labels.time is not None
        self._period = after, until
        self.events = self.events_of(labels)
        self.times, counts = np.unique(labels.time[self.events > 0], return_counts=True)
        self._when = np.repeat(np.arange(len(counts)), counts)
        self._gone = (np.arange(len(self._when)) - np.searchsorted(self._when, self._when)) / counts[self._when]
        self._spans = self._spans_of(labels)

    def events_of(self, labels: Labels) -> np.ndarray:
        """Return 1 for each of these samples that has the event in the period."""
        after, until = self._period
        assert labels.time is not None
        return ((labels.event > 0) & (labels.time > after) & (labels.time <= until)).astype(float)

    def partial_loss(self, scores: np.ndarray) -> tuple[float, np.ndarray]:
        """Return Cox's negative partial log-likelihood of `(samples,)` log hazard ratios, and its slopes."""
        scores = np.maximum(scores - scores.max(initial=-np.inf), -600)
        ratios = np.exp(scores)
        totals = self._totals(ratios)
        expected = ratios * self._exposure(totals, self._spans)
        return float(np.log(totals).sum() - self.events @ scores), expected - self.events

    def baseline(self, scores: np.ndarray, times: np.ndarray) -> np.ndarray:
        """Return the cumulative hazard within the period, by each of these times, of a sample whose score is 0."""
        return self._accumulated(1 / self._totals(_ratios(scores)))[np.searchsorted(self.times, times, "right")]

    def exposure(self, scores: np.ndarray, labels: Labels) -> np.ndarray:
        """Return how much of that baseline each of these samples, which may be other ones, was followed through."""
        return self._exposure(self._totals(_ratios(scores)), self._spans_of(labels))

    def usual_scores(self, scores: np.ndarray, times: np.ndarray) -> np.ndarray:
        """Return the log of the mean hazard ratio of those at risk, at the first event from each of these times."""
        usual = np.log(self._totals(_ratios(scores)) / self._totals(np.ones(len(scores))))
        return usual[np.searchsorted(self.times[self._when], times).clip(max=len(usual) - 1)]

    def _spans_of(self, labels: Labels) -> _Spans:
        assert labels.time is not None
        stop = np.searchsorted(self.times, labels.time, "right")
        ended = labels.event > 0 if labels.competing is None else (labels.event > 0) | labels.competing
        tied = ended & (np.r_[np.nan, self.times][stop] == labels.time)
        if labels.entry is None:
            return _Spans(None, stop, tied)
        return _Spans(np.where(labels.entry > 0, np.searchsorted(self.times, labels.entry, "right"), 0), stop, tied)

    def _totals(self, ratios: np.ndarray) -> np.ndarray:
        """The sum of the hazard ratios of those at risk, for each event."""
        first, stop, tied = self._spans
        size = len(self.times) + 1
        changes = np.bincount(stop, ratios, size) - (0 if first is None else np.bincount(first, ratios, size))
        leaving = np.bincount(stop, ratios * tied, size)[1:]
        # Rounding may lose a small risk set between large sums of those who enter and leave later.
        at_risk = np.maximum(changes[:0:-1].cumsum()[::-1], leaving)
        return at_risk[self._when] - self._gone * leaving[self._when]

    def _exposure(self, totals: np.ndarray, spans: _Spans) -> np.ndarray:
        hazard = self._accumulated(1 / totals)
        spared = np.r_[0, np.bincount(self._when, self._gone / totals, len(self.times))]
        exposure = hazard[spans.stop] - spans.tied * spared[spans.stop]
        return exposure if spans.first is None else exposure - hazard[spans.first]

    def _accumulated(self, rises: np.ndarray) -> np.ndarray:
        return np.r_[0, np.bincount(self._when, rises, len(self.times)).cumsum()]


class LogHazards(Objective):
    """Cox's partial likelihood of one cause, with a hazard ratio for each period of follow-up.

    Args:
        periods: The risk sets of each period.
        patterns: How much each score adds to each period's log hazard ratio, as `(scores, periods)`.

    Example:
        >>> import kmm, numpy as np
        >>> periods = [RiskSets(kmm.Labels(np.array([1, 0]), time=np.array([1.0, 2])), -np.inf, 5)]
        >>> LogHazards(periods, np.ones((1, 1))).loss(np.zeros((2, 1)))[1].ravel()
        array([-0.5,  0.5])
    """

    def __init__(self, periods: list[RiskSets], patterns: np.ndarray) -> None:
        self.periods, self.patterns = periods, patterns
        self.start, self.departures = np.zeros(len(patterns)), len(patterns) - 1

    def loss(self, scores: np.ndarray) -> tuple[float, np.ndarray]:
        loss, slopes = self._by_period(scores)
        return loss, slopes @ self.patterns.T

    def curvatures(self, scores: np.ndarray, slopes: np.ndarray) -> np.ndarray:
        """Each sample's expected number of events stands in for the curvature."""
        if len(self.periods) > 1:
            slopes = self._by_period(scores)[1]
        return (slopes + np.column_stack([period.events for period in self.periods])) @ self.patterns.T**2

    def _by_period(self, scores: np.ndarray) -> tuple[float, np.ndarray]:
        pairs = zip(self.periods, self.patterns.T @ scores.T, strict=True)
        losses, slopes = zip(*(period.partial_loss(own) for period, own in pairs), strict=True)
        return sum(losses), np.column_stack(slopes)


def _ratios(scores: np.ndarray) -> np.ndarray:
    return np.exp(scores.clip(-LARGEST_SCORE, LARGEST_SCORE))
