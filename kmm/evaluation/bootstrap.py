"""The patient-level bootstrap of AUROC."""

from __future__ import annotations

from functools import lru_cache
from itertools import pairwise

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from kmm.evaluation.estimate import Estimate
from kmm.evaluation.observed import Observed

REPLICATES = 1000

# Beyond this many samples the sandwich interval, to which the bootstrap converges, takes its place.
MOST_SAMPLES = 20_000


def suits(observed: Observed) -> bool:
    """Whether AUROC is bootstrapped: the outcome is binary, patients repeat, and the samples are not too many."""
    return observed.labels.time is None and observed.patient_count < len(observed) <= MOST_SAMPLES


def resample(observed: Observed, seed: int, *models: np.ndarray) -> list[np.ndarray]:
    """Return each model's AUROC in the same replicates. One that drew a single class is NaN."""
    models = tuple(risks[observed.known] for risks in models)
    observed = observed.take(np.flatnonzero(observed.known))
    patients = _number_by_content(observed, models)
    draws = _draws(observed.patient_count, seed).astype(np.float32)
    return [_aurocs(observed.event, risks, patients, draws) for risks in models]


def percentiles(value: float, replicates: np.ndarray) -> Estimate:
    low, high = np.nanpercentile(replicates, [2.5, 97.5])
    return Estimate(value, min(float(low), value), max(float(high), value))


def _number_by_content(observed: Observed, models: tuple[np.ndarray, ...]) -> np.ndarray:
    """Renumber patients by their outcomes and ranks, so that neither row order nor ids decide who is drawn."""
    keys = np.zeros(observed.patient_count, np.uint64)
    for risks in models:
        ranks = np.unique(risks, return_inverse=True)[1]
        np.add.at(keys, observed.patients, pd.util.hash_array(2 * ranks + observed.event + 1))
    return keys.argsort().argsort()[observed.patients]


@lru_cache(maxsize=1)
def _draws(patients: int, seed: int) -> np.ndarray:
    """How often each patient is drawn in each replicate."""
    random = np.random.default_rng(seed)
    draws = np.empty((REPLICATES, patients), np.uint8)
    for replicate in draws:
        replicate[:] = np.bincount(random.integers(patients, size=patients), minlength=patients)
    return np.ascontiguousarray(draws.T)


def _aurocs(event: np.ndarray, risks: np.ndarray, patients: np.ndarray, draws: np.ndarray) -> np.ndarray:
    levels, level = np.unique(risks[event], return_inverse=True)

    def drawn(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        return csr_array((np.ones(len(rows), np.float32), (rows, columns)), (len(levels) + 1, len(draws))) @ draws

    cases = drawn(level, patients[event])
    # Each control is entered on both sides of a case with its risk, so that a tie counts as half.
    sides = np.r_[np.searchsorted(levels, risks[~event], "left"), np.searchsorted(levels, risks[~event], "right")]
    below = drawn(sides, np.tile(patients[~event], 2))
    for lower, higher in pairwise(below):  # Several times quicker than cumsum down the columns.
        higher += lower
    pairs = cases.sum(axis=0, dtype=float) * below[-1]
    return np.einsum("lr,lr->r", cases, below, dtype=float) / np.where(pairs > 0, pairs, np.nan)
