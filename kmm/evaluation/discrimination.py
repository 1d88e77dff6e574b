"""How well risks rank samples: AUROC, average precision and Harrell's C."""

from __future__ import annotations

import math

import numpy as np

from kmm.cohorts.cohort import Labels
from kmm.evaluation.estimate import Statistic
from kmm.evaluation.observed import Observed


def ranking(observed: Observed, risks: np.ndarray) -> Statistic:
    """The statistic that models are compared by."""
    return auroc(observed, risks) if observed.labels.time is None else harrell_c(observed, risks)


def ranking_name(labels: Labels) -> str:
    """The name of `ranking` among the metrics."""
    return "auroc" if labels.time is None else "c_index"


class Tally:
    """The weight of the cases and of the controls at each distinct risk, from the highest down."""

    def __init__(self, observed: Observed, risks: np.ndarray) -> None:
        negated, self.position = np.unique(-np.asarray(risks, float), return_inverse=True)
        self.risks = -negated
        self.cases = np.bincount(self.position, observed.cases)
        self.controls = np.bincount(self.position, observed.controls)
        self.true_alarms, self.false_alarms = self.cases.cumsum(), self.controls.cumsum()
        self.alarms = np.maximum(self.true_alarms + self.false_alarms, 1e-12)
        self.precision = self.true_alarms / self.alarms


def auroc(observed: Observed, risks: np.ndarray) -> Statistic:
    """With one sample per patient and no censoring, the variance is DeLong's."""
    if not observed.both_classes:
        return Statistic()
    tally = Tally(observed, risks)
    cases, controls = tally.true_alarms[-1], tally.false_alarms[-1]
    controls_below = 1 - (tally.false_alarms - tally.controls / 2) / controls
    cases_above = (tally.true_alarms - tally.cases / 2) / cases
    value = min((tally.cases * controls_below).sum() / cases, 1.0)
    influence = np.zeros(len(observed))
    for weights, total, placement in (
        (observed.cases, cases, controls_below),
        (observed.controls, controls, cases_above),
    ):
        size = np.count_nonzero(weights)
        unbiased = math.sqrt(size / (size - 1)) if size > 1 else math.nan
        influence += weights * (placement[tally.position] - value) * (unbiased / total)
    return observed.statistic(value, influence)


def auprc(observed: Observed, risks: np.ndarray) -> Statistic:
    """Average precision, without interpolation."""
    if not observed.both_classes:
        return Statistic()
    tally = Tally(observed, risks)
    cases = tally.true_alarms[-1]
    value = min((tally.cases * tally.precision).sum() / cases, 1.0)
    # A sample is among the alarms of every case at or below its own risk, and so moves each of their precisions.
    gain = (tally.cases / tally.alarms)[::-1].cumsum()[::-1]
    loss = (tally.cases * tally.precision / tally.alarms)[::-1].cumsum()[::-1]
    influence = observed.cases * (tally.precision - value + gain)[tally.position]
    return observed.statistic(value, (influence - observed.weights * loss[tally.position]) / cases)


def curves(observed: Observed, risks: np.ndarray, grid: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the sensitivity at each false-positive rate in `grid`, and the precision at each recall in it."""
    tally = Tally(observed, risks)
    recall = tally.true_alarms / tally.true_alarms[-1]
    sensitivity = np.interp(grid, np.r_[0, tally.false_alarms / tally.false_alarms[-1]], np.r_[0, recall])
    return sensitivity, tally.precision[np.searchsorted(recall, np.clip(grid - 1e-12, 1e-12, 1))]


def harrell_c(observed: Observed, risks: np.ndarray, *, all_follow_up: bool = False) -> Statistic:
    """Harrell's C. An event is compared with whoever outlasted it or was censored at that time.

    Follow-up is censored at the horizon, since the risks say nothing about later events, unless `all_follow_up`.
    """
    assert observed.labels.time is not None
    # Every later exit is after every event by the horizon, so the times themselves need no cutting.
    event = np.asarray(observed.labels.event) > 0 if all_follow_up else observed.event
    exits = 2 * np.unique(observed.labels.time, return_inverse=True)[1] + ~event
    order = np.argsort(exits)
    exits, event, ranks = exits[order], event[order], np.unique(risks, return_inverse=True)[1][order]
    later = len(exits) - np.searchsorted(exits, exits[event], "right")
    if not (pairs := later.sum()):
        return Statistic()
    agreeing = _count_lower(ranks[::-1], later, ranks[event])
    value = agreeing.sum() / pairs
    earlier = np.searchsorted(exits[event], exits)
    surplus = earlier * (1 - value) - _count_lower(ranks[event], earlier, ranks)
    surplus[event] += agreeing - value * later
    influence = np.empty(len(order))
    influence[order] = surplus / pairs
    return Statistic(float(value), observed.by_patient(influence) if event.sum() > 1 else math.nan)


def _count_lower(ranks: np.ndarray, lengths: np.ndarray, limits: np.ndarray) -> np.ndarray:
    """For each length and limit, count `ranks[:length] < limit`, with ties as halves.

    This is a wavelet matrix: one stable partition per bit narrows every query's range to the ranks that match so far.
    """
    start, stop, lower = np.zeros_like(lengths), lengths, np.zeros_like(lengths)
    for bit in reversed(range(int(max(ranks.max(), limits.max())).bit_length())):
        clear = ranks & (1 << bit) == 0
        before = np.concatenate([[0], clear.cumsum()])
        first, last, high = before[start], before[stop], limits & (1 << bit) != 0
        lower += np.where(high, last - first, 0)
        start = np.where(high, before[-1] + start - first, first)
        stop = np.where(high, before[-1] + stop - last, last)
        ranks = np.concatenate([ranks[clear], ranks[~clear]])
    return lower + (stop - start) / 2
