"""Who was under observation when, and how many patients each sample therefore stands for."""

from __future__ import annotations

import numpy as np

from kmm.cohorts.cohort import Labels


class FollowUp:
    """The Aalen-Johansen estimate up to a horizon, which is Kaplan-Meier's if no event competes.

    Time is counted in steps: one for each time at which an event of any kind happened, and a last one for the horizon,
    at which all who are left leave. At a tie, events come before censoring and before entry.

    Attributes:
        ended: Marks the samples that were seen to have an event, this one or a competing one, by the horizon.
        start: The first step at which each sample was at risk.
        stop: The first step that it was not seen to outlast. If it `ended`, that is the step of its event.
        chances: The part of the estimated distribution that falls to each sample. A censored sample has none.
        unbroken: False if all who were at risk had an event before others entered, which leaves those no chance.
        complete: Whether follow-up was unbroken and reached the horizon, so that the chances add up to 1.
    """

    def __init__(self, labels: Labels, horizon: float) -> None:
        assert labels.time is not None
        time = labels.time
        entry = np.full(len(time), -np.inf) if labels.entry is None else np.where(labels.entry, labels.entry, -np.inf)
        followed = (entry < time) & (entry < horizon)
        if labels.known is not None:
            followed &= labels.known
        any_event = labels.event > 0 if labels.competing is None else (labels.event > 0) | labels.competing
        self.ended = followed & any_event & (time <= horizon)
        self._leaves = self.ended | (followed & (time >= horizon))
        times = np.unique(time[self.ended])
        self.steps = len(times) + 1
        self.start = np.where(followed, np.searchsorted(times, entry, "right"), 0)
        self.stop = np.where(followed, np.searchsorted(times, time, "right") - self.ended, 0)

        leaving = self._by_step(self.stop[self._leaves])
        self._staying = (self._by_step(self.start) - self._by_step(self.stop)).cumsum()
        self._at_risk = np.maximum(self._staying + leaving, 1)
        event_free = np.r_[1, np.cumprod(1 - leaving / self._at_risk)]
        self.chances = np.where(self._leaves, (event_free[:-1] / self._at_risk)[self.stop], 0)
        self.unbroken = bool(self.chances[self._leaves].all())
        self.complete = self.unbroken and not event_free[-1]

    def influence(self, direct: np.ndarray) -> np.ndarray:
        """Return what each sample adds to a statistic by way of `chances`.

        Args:
            direct: The statistic's derivative with respect to the log of each sample's chance.
        """
        from_here = self._by_step(self.stop, direct)[::-1].cumsum()[::-1]
        for_being_at_risk = -from_here / self._at_risk
        for_staying = np.r_[from_here[1:], 0] / np.maximum(self._staying, 1)
        so_far = np.r_[0, np.cumsum(for_being_at_risk + for_staying)]
        return so_far[self.stop] - so_far[self.start] + np.where(self._leaves, for_being_at_risk[self.stop], 0)

    def _by_step(self, steps: np.ndarray, values: np.ndarray | None = None) -> np.ndarray:
        return np.bincount(steps, values, self.steps)
