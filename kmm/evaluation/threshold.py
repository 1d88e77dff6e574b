"""Choosing a decision threshold, and what follows from it. A sample is flagged when its risk is at least that."""

from __future__ import annotations

import numpy as np

from kmm.cohorts.cohort import Labels
from kmm.evaluation.discrimination import Tally
from kmm.evaluation.estimate import Estimate
from kmm.evaluation.observed import Observed


def choose_threshold(labels: Labels, risks: np.ndarray) -> float:
    """Return the threshold with the best F1, halfway between two risks so that it is no patient's own.

    Of equals the highest wins. With only one class there is nothing to choose by, and it is 0.5.
    """
    observed = Observed(labels)
    if not observed.both_classes:
        return 0.5
    tally = Tally(observed, risks)
    best = np.argmax(np.round(tally.true_alarms / (tally.alarms + tally.true_alarms[-1]), 12))
    return float(np.r_[tally.risks, 0][best : best + 2].mean())


def threshold_metrics(observed: Observed, flagged: np.ndarray) -> dict[str, Estimate]:
    event = observed.event
    sensitivity, ppv = observed.share(flagged, among=event), observed.share(event, among=flagged)
    # F1 rises with this proportion, so the proportion's interval carries over.
    overlap = observed.share(flagged & event, among=flagged | event)
    return {
        "accuracy": observed.share(flagged == event),
        "misclassification": observed.share(flagged != event),
        "precision": ppv,
        "recall": sensitivity,
        "f1": Estimate(*(2 * share / (1 + share) for share in overlap)),
        "sensitivity": sensitivity,
        "specificity": observed.share(~flagged, among=~event),
        "ppv": ppv,
        "npv": observed.share(~event, among=~flagged),
    }
