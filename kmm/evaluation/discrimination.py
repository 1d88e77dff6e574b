"""How well risks rank samples: AUROC, average precision and the C statistic."""

from __future__ import annotations

import math

import numpy as np

from kmm.cohorts.cohort import Labels
from kmm.evaluation.estimate import Statistic
from kmm.evaluation.follow_up import FollowUp
from kmm.evaluation.observed import Observed
from kmm.evaluation.pairs import Side, compare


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
    """Harrell's C. An event is compared with whoever was then at risk, and outlasted it or was censored at that time.

    Follow-up is censored at the horizon, since the risks say nothing about later events, unless `all_follow_up`.

    With competing events it is Wolbers's C (2014): an event is also compared with whoever had already had a competing
    one. Censoring hides more of one kind of pair than of the other, so pairs are weighted for it. Over all
    follow-up they are not (Wolbers 2009), since the last few events would outweigh the rest.
    """
    labels = observed.labels
    follow_up = FollowUp(labels, math.inf) if all_follow_up else observed.follow_up
    assert follow_up is not None
    cases = np.flatnonzero(follow_up.ended & (labels.event > 0))
    weighted = labels.competing is not None and not all_follow_up
    if not len(cases) or (weighted and not follow_up.unbroken):
        return Statistic()
    ranks, ones = np.unique(risks, return_inverse=True)[1], np.ones(len(labels))
    weights = follow_up.chances * len(labels) if weighted else ones

    # One who is at risk stands for as many patients as the one whose event it is.
    events = Side(follow_up.stop[cases], ranks[cases], weights[cases] ** 2)
    pairs = at_risk = compare(events, Side(follow_up.stop, ranks, ones))
    if labels.entry is not None:
        pairs = at_risk = at_risk - compare(events, Side(follow_up.start, ranks, ones))
    if labels.competing is not None:
        ruled_out = Side(1 - follow_up.stop, ranks, np.where(follow_up.ended & labels.competing, weights, 0))
        pairs = at_risk + compare(Side(-events.keys, events.ranks, weights[cases]), ruled_out)
    if (total := pairs.of_cases[0].sum()) < 1e-9:
        return Statistic()

    value = float(np.clip(pairs.of_cases[1].sum() / total, 0, 1))
    surplus = np.array([-value, 1]) / total
    influence = surplus @ pairs.of_others
    influence[cases] += surplus @ pairs.of_cases
    if weighted:
        through_weights = influence - surplus @ at_risk.of_others
        through_weights[cases] += surplus @ at_risk.of_cases
        influence += follow_up.influence(through_weights)
    return Statistic(value, observed.by_patient(influence) if len(cases) > 1 else math.nan)
