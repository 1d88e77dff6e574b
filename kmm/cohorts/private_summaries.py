"""Summaries of a measurement that are no single patient's own value, so that they may be saved and shown."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from kmm.base.privacy import FEW_PATIENTS

_NORMAL_IQR = 1.349


def enough_patients(patients: np.ndarray, fewest: int = FEW_PATIENTS) -> bool:
    """Say whether these rows belong to at least `fewest` patients. The first rows nearly always settle that."""
    return len(set(patients[: 2 * fewest].tolist())) >= fewest or len(pd.unique(patients)) >= fewest


def patients_by_code(codes: np.ndarray, patients: np.ndarray, count: int) -> np.ndarray:
    """Count the patients who have each of `count` codes. A negative code is a gap."""
    pairs = pd.unique((patients.astype(np.int64) * count + codes)[codes >= 0])
    return np.bincount(pairs % max(count, 1), minlength=count)


def shared_quantiles(values: np.ndarray, patients: np.ndarray, shares: Sequence[float]) -> np.ndarray:
    """Return each quantile as a value that five patients have, or else as the mean of five patients' nearest values.

    Args:
        values: The measurements, without gaps.
        patients: Whose each is. With fewer than five patients the result is NaN.
        shares: The quantiles, from 0 to 1.

    Example:
        >>> import numpy as np
        >>> shared_quantiles(np.array([1.0, 2, 2, 2, 4, 8, 16]), np.array([0, 1, 1, 1, 2, 3, 4]), [0.5])
        array([6.2])
    """
    order = np.argsort(values)
    values, patients = values[order], patients[order]
    starts = run_starts(values)
    places = np.searchsorted(starts, np.multiply(shares, len(values) - 1), side="right") - 1
    return np.array([_around(values, patients, starts, place) for place in places.tolist()])


def robust_scale(values: np.ndarray, patients: np.ndarray) -> tuple[float, float]:
    """Return the median, and the factor that makes the interquartile range a standard normal one's.

    Both are 0 unless five patients lie off the median, and five on each side of it or on it.

    Args:
        values: The measurements, with NaN for gaps.
        patients: Whose each is.

    Example:
        >>> import numpy as np
        >>> robust_scale(np.repeat([70.0, 80, 90], 5), np.arange(15))
        (80.0, 0.06745)
    """
    seen = ~np.isnan(values)
    values, patients = values[seen], patients[seen]
    offsets = values - np.median(values) if len(values) else values
    if not all(enough_patients(patients[group]) for group in (offsets != 0, offsets <= 0, offsets >= 0)):
        return 0.0, 0.0
    low, median, high = shared_quantiles(values, patients, [0.25, 0.5, 0.75])
    spread = (high - low) / _NORMAL_IQR
    if spread <= 0:  # as for flags, and counts that are mostly zero
        off = values != median
        [spread] = shared_quantiles(np.abs(values[off] - median), patients[off], [0.5])
    return (float(median), float(1 / spread)) if spread > 0 else (0.0, 0.0)


def blurred(values: np.ndarray, patients: np.ndarray) -> np.ndarray:
    """Replace each value by the nearest mean of a run of neighbouring values that five patients or more share.

    A value that five patients have stays. A mixed run at either end takes its neighbour's mean, so slips do no harm.

    Args:
        values: The measurements, without gaps.
        patients: Whose each is.

    Example:
        >>> import numpy as np
        >>> blurred(np.array([0.0, 0, 0, 0, 0, 1, 2, 3, 4, 10, 20, 20, 20, 20, 20]), np.arange(15))[4:11]
        array([ 0.,  0.,  0.,  4.,  4.,  4., 20.])
    """
    distinct, codes = np.unique(values, return_inverse=True)
    people, person = np.unique(patients, return_inverse=True)
    pairs = np.unique(codes.astype(np.int64) * len(people) + person)
    # The patients who have the value at `place` are `owners[starts[place] : starts[place + 1]]`.
    owners = (pairs % len(people)).tolist()
    starts = np.searchsorted(pairs // len(people), np.arange(len(distinct) + 1)).tolist()
    runs: list[slice] = []
    holders: set[int] = set()
    first = 0
    for place in range(len(distinct)):
        own = owners[starts[place] : starts[place + 1]][:FEW_PATIENTS]
        holders.update(own)
        if len(holders) >= FEW_PATIENTS:
            runs.append(slice(place if len(own) == FEW_PATIENTS else first, place + 1))
            first, holders = place + 1, set()
    if len(runs) > 2:
        runs = [run for run in runs if run.stop - run.start == 1 or run not in (runs[0], runs[-1])]
    means = np.array([distinct[run].mean() for run in runs] or [np.nan])
    return means[np.searchsorted((means[1:] + means[:-1]) / 2, values)]


def run_starts(ordered: np.ndarray) -> np.ndarray:
    """Return where each run of equal values starts, and then where the last one ends."""
    starts = np.ones(len(ordered) + 1, bool)
    starts[1:-1] = ordered[1:] != ordered[:-1]
    return np.flatnonzero(starts)


def _around(values: np.ndarray, patients: np.ndarray, starts: np.ndarray, place: int) -> float:
    """Take in distinct values, from the one at `place` outwards on both sides, until five patients are reached."""
    holders: set[int] = set()
    taken = []
    for distance in range(len(starts)):
        for near in dict.fromkeys((place - distance, place + distance)):
            if not 0 <= near < len(starts) - 1:
                continue
            own = set(patients[starts[near] : starts[near + 1]].tolist())
            if len(own) >= FEW_PATIENTS:
                return float(values[starts[near]])
            holders |= own
            taken.append(float(values[starts[near]]))
            if len(holders) >= FEW_PATIENTS:
                return sum(taken) / len(taken)
    return np.nan
