"""Negative log-likelihoods of scores, summed over samples, with their gradients."""

from collections.abc import Callable

import numpy as np
from scipy.special import expit

import kmm

Likelihood = Callable[[np.ndarray], tuple[float, np.ndarray]]


def likelihood(labels: kmm.Labels) -> Likelihood:
    """Return the logistic likelihood or, for time to event, Cox's partial likelihood up to the horizon."""
    labels = labels.until_horizon()
    event = labels.event.astype(float)
    return _logistic(event) if labels.time is None else _cox(event, labels.time)


def _logistic(event: np.ndarray) -> Likelihood:
    def evaluate(scores: np.ndarray) -> tuple[float, np.ndarray]:
        softplus = np.maximum(scores, 0) + np.log1p(np.exp(-np.abs(scores)))
        return float((softplus - event * scores).sum()), expit(scores) - event

    return evaluate


def _cox(event: np.ndarray, time: np.ndarray) -> Likelihood:
    """Ties follow Efron: the k-th of d events at one time sees that time's events with the weight 1 - k / d."""
    times, moment = np.unique(time, return_inverse=True)
    when = np.sort(moment[event > 0])
    gone = (np.arange(len(when)) - np.searchsorted(when, when)) / np.bincount(when)[when]

    def evaluate(scores: np.ndarray) -> tuple[float, np.ndarray]:
        scores = np.maximum(scores - scores.max(initial=-np.inf), -600)
        hazard = np.exp(scores)
        at_risk = np.bincount(moment, hazard)[::-1].cumsum()[::-1]
        totals = at_risk[when] - gone * np.bincount(moment, hazard * event)[when]
        exposure = np.bincount(when, 1 / totals, len(times)).cumsum()[moment]
        exposure = exposure - event * np.bincount(when, gone / totals, len(times))[moment]
        return float(np.log(totals).sum() - (event * scores).sum()), hazard * exposure - event

    return evaluate
