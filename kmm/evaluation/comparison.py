"""Paired comparison of two models on the same samples."""

from __future__ import annotations

import math

import numpy as np

from kmm.cohorts.cohort import Labels
from kmm.evaluation import bootstrap
from kmm.evaluation.discrimination import ranking
from kmm.evaluation.estimate import Estimate
from kmm.evaluation.observed import Observed


def paired_difference(
    labels: Labels, risks: np.ndarray, other: np.ndarray, patients: np.ndarray, seed: int = 0
) -> Estimate:
    """Return the AUROC, or Harrell's C, of `risks` minus that of `other`."""
    observed = Observed(labels, patients)
    difference = (ranking(observed, risks) - ranking(observed, other)).interval(-1, 1)
    if math.isnan(difference.low) or not bootstrap.suits(observed):
        return difference
    ours, theirs = bootstrap.resample(observed, seed, risks, other)
    return bootstrap.percentiles(difference.value, ours - theirs)
