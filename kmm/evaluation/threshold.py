"""Choosing a decision threshold, and what follows from it. A sample is flagged when its risk is at least that."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from kmm.cohorts.cohort import Labels
from kmm.evaluation.discrimination import Tally
from kmm.evaluation.estimate import Estimate
from kmm.evaluation.observed import Observed
from kmm.recipe.threshold import ThresholdRule, needs_validation, stated_thresholds


def choose_threshold(rule: ThresholdRule, labels: Labels, risks: np.ndarray, training_side: Labels) -> float:
    """Return the threshold that `evaluate.threshold` gives. `labels` and `risks` are the validation samples'.

    One that is chosen among the risks lies halfway between two, so that it is no patient's own. Of equals the highest
    wins. Where the validation samples have one class, there is nothing to choose by, and the prevalence stands in.
    """
    if stated := stated_thresholds(rule):
        return stated[0]
    if not needs_validation(rule) or not (observed := Observed(labels)).both_classes:
        return _prevalence(Observed(training_side), risks)
    tally = Tally(observed, risks)
    if isinstance(rule, Mapping):
        best = np.argmax(tally.true_alarms / tally.true_alarms[-1] >= rule["sensitivity"] - 1e-12)
    else:
        best = np.argmax(np.round(tally.true_alarms / (tally.alarms + tally.true_alarms[-1]), 12))
    return float(np.r_[tally.risks, 0][best : best + 2].mean())


def _prevalence(observed: Observed, risks: np.ndarray) -> float:
    """The observed risk or, if it is none, all or unknown since follow-up ends before the horizon, the mean risk."""
    return observed.mean(observed.event).value if observed.both_classes else float(np.mean(risks))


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
