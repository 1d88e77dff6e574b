"""The readmission label, for any table of stays."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike


def readmitted(
    patients: ArrayLike,
    admitted: ArrayLike,
    discharged: ArrayLike,
    *,
    days: float = 30,
    returns: ArrayLike | None = None,
) -> np.ndarray:
    """Say for each stay whether one of the patient's stays starts after its discharge, and at most `days` x 24 h later.

    A stay that starts at or before the discharge overlaps it, and never counts.

    Args:
        patients: Each stay's patient.
        admitted: When each began.
        discharged: When each ended. A stay with no such time is `False`.
        days: The longest gap that counts.
        returns: Marks the stays that count as a return. By default, all do.

    Returns:
        A Boolean for each stay.

    Example:
        >>> admitted = ["2024-01-01", "2024-01-20", "2024-06-01"]
        >>> discharged = ["2024-01-05", "2024-01-25", "2024-06-03"]
        >>> readmitted(["a", "a", "a"], admitted, discharged).tolist()
        [True, False, False]
    """
    patient = pd.factorize(np.asarray(patients))[0]
    start, end = _times(admitted), _times(discharged)
    is_return = ~np.isnat(start)
    if returns is not None:
        is_return &= np.asarray(returns, bool)
    ended = np.flatnonzero(~np.isnat(end))
    following = pd.merge_asof(
        pd.DataFrame({"patient": patient[ended], "end": end[ended], "stay": ended}).sort_values("end"),
        pd.DataFrame({"patient": patient[is_return], "start": start[is_return]}).sort_values("start"),
        left_on="end",
        right_on="start",
        by="patient",
        direction="forward",
        allow_exact_matches=False,
    )
    label = np.zeros(len(patient), bool)
    label[following["stay"]] = following["start"] - following["end"] <= pd.Timedelta(days=days)
    return label


def overlapping(patients: ArrayLike, admitted: ArrayLike, discharged: ArrayLike) -> np.ndarray:
    """Mark both stays of each pair in which a patient is admitted again at or before the other stay's discharge.

    Args:
        patients: Each stay's patient.
        admitted: When each began.
        discharged: When each ended.

    Returns:
        A Boolean for each stay.

    Example:
        >>> admitted = ["2024-01-01", "2024-01-04", "2024-06-01"]
        >>> discharged = ["2024-01-05", "2024-01-09", "2024-06-03"]
        >>> overlapping(["a", "a", "a"], admitted, discharged).tolist()
        [True, True, False]
    """
    stays = pd.DataFrame({"patient": np.asarray(patients), "start": _times(admitted), "end": _times(discharged)})
    stays = stays.dropna().sort_values(["start", "end"])
    latest_end = stays.groupby("patient")["end"].cummax().groupby(stays["patient"]).shift()
    next_start = stays.groupby("patient")["start"].shift(-1)
    marked = np.zeros(np.size(patients), bool)
    marked[stays.index] = (stays["start"] <= latest_end) | (next_start <= stays["end"])
    return marked


def _times(values: ArrayLike) -> np.ndarray:
    return np.asarray(values, "datetime64[us]")
