"""Net benefit: along a decision curve, and at one threshold."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from kmm.cohorts.cohort import Labels
from kmm.evaluation.estimate import Statistic
from kmm.evaluation.observed import Observed


def net_benefit(labels: Labels, risks: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    """Return the true positives per sample, less the false ones weighted by the odds of each rising threshold.

    For time to event, the share of true positives is the Aalen-Johansen risk among those flagged.
    """
    observed = Observed(labels if labels.time is not None else replace(labels, time=np.zeros(len(labels)), horizon=0))
    follow_up, weights = observed.follow_up, observed.starting_weights
    assert follow_up is not None
    if not weights.any():
        return np.full(len(thresholds), np.nan)
    bands = np.searchsorted(thresholds, risks, "right")

    def flagged(steps: np.ndarray, amounts: np.ndarray | None = None) -> np.ndarray:
        """Count the flagged samples, or add up their amounts, with a row for each threshold and a column per step."""
        cells = np.bincount(bands * follow_up.steps + steps, amounts, (len(thresholds) + 1) * follow_up.steps)
        return cells.reshape(-1, follow_up.steps)[:0:-1].cumsum(axis=0)[::-1]

    ended = flagged(follow_up.stop, follow_up.ended)
    at_risk = np.maximum((flagged(follow_up.start) - flagged(follow_up.stop)).cumsum(axis=1) + ended, 1)
    event_free = np.c_[np.ones(len(thresholds)), np.cumprod(1 - ended / at_risk, axis=1)[:, :-1]]
    risk = (event_free * flagged(follow_up.stop, follow_up.ended & observed.event) / at_risk).sum(axis=1)
    share = np.bincount(bands, weights, len(thresholds) + 1)[:0:-1].cumsum()[::-1] / weights.sum()
    return share * (risk - (1 - risk) * thresholds / (1 - thresholds))


def net_benefit_at(observed: Observed, flagged: np.ndarray, threshold: float) -> Statistic:
    """Return the net benefit of flagging these samples, as `net_benefit` gives it, with each patient's influence.

    It is undefined if their follow-up ends in censoring before the horizon.
    """
    share, rows = observed.starting_mean(flagged), np.flatnonzero(flagged & observed.known)
    influence = np.zeros(observed.patient_count)
    if not len(rows):
        return Statistic(0.0, influence)
    part = observed.take(rows)
    risk = part.mean(part.event)
    influence[np.unique(observed.patients[rows])] = risk.influence
    gain = (risk.value - threshold) / (1 - threshold)
    return Statistic(share.value * gain, share.influence * gain + share.value * influence / (1 - threshold))
