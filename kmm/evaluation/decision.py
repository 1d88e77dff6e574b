"""Decision curves."""

from __future__ import annotations

import numpy as np

from kmm.cohorts.cohort import Labels
from kmm.evaluation.observed import happened


def net_benefit(labels: Labels, risks: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    """Return the true positives per sample, less the false ones weighted by the odds of each rising threshold.

    For time to event, the share of true positives is the Kaplan-Meier risk among those flagged.
    """
    event = happened(labels)
    time = np.zeros(len(event)) if labels.time is None else labels.time
    times = np.unique(time[event])
    shape = len(thresholds) + 1, len(times) + 1
    cells = np.searchsorted(thresholds, risks, "right") * shape[1] + np.searchsorted(times, time, "right")

    def flagged(chosen: np.ndarray) -> np.ndarray:
        """Count by threshold, and by the number of event times that a sample was followed through."""
        return np.bincount(chosen, minlength=shape[0] * shape[1]).reshape(shape)[:0:-1].cumsum(axis=0)[::-1]

    followed = flagged(cells)[:, ::-1].cumsum(axis=1)[:, ::-1]
    risk = 1 - np.prod(1 - flagged(cells[event]) / np.maximum(followed, 1), axis=1)
    return followed[:, 0] / len(event) * (risk - (1 - risk) * thresholds / (1 - thresholds))
