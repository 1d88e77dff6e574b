"""Dividing samples by a column into groups that are large enough to name."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from kmm.base.privacy import FEW_PATIENTS
from kmm.cohorts.private_summaries import enough_patients, patients_by_code, shared_quantiles

MOST_GROUPS = 12
QUARTILES = (0.25, 0.5, 0.75)

# A column of numbers with more distinct values than this is a measurement, not a code.
_MOST_CODES = 6


class Groups(NamedTuple):
    """`codes` holds each sample's position in `names`."""

    codes: np.ndarray
    names: list[str]


def count_patients(patients: np.ndarray) -> int:
    return len(pd.unique(patients))


def is_measurement(column: np.ndarray | pd.Series) -> bool:
    return column.dtype.kind in "fiu" and int(pd.notna(pd.unique(column)).sum()) > _MOST_CODES


def decimals(spread: float) -> int:
    """The number of decimals that shows `spread` to two digits."""
    return 1 - math.floor(math.log10(spread)) if 0 < spread < math.inf else 1


def printable(quartiles: np.ndarray, digits: int, values: np.ndarray, patients: np.ndarray) -> np.ndarray:
    """Round the three quartiles of `values`. One that is then a few patients' own value gives way to a local mean."""
    rounded = quartiles.round(digits)
    own = [len(holders := patients[values == quartile]) > 0 and not enough_patients(holders) for quartile in rounded]
    return np.where(own, shared_quantiles(values, patients, QUARTILES).round(digits), rounded) if any(own) else rounded


def divide(column: pd.Series, patients: np.ndarray) -> Groups:
    """Band numbers and dates at their quartiles, and keep the largest categories. Missing values are a group.

    Whatever fewer than `FEW_PATIENTS` have is pooled as other. If that is still too few, they join the largest group,
    since a group that was merely left out could be counted by subtraction.
    """
    codes, names = _levels(column, patients)
    missing, other = len(names), len(names) + 1
    codes, names = np.where(codes < 0, missing, codes), [*names, "(missing)", "(other)"]
    sizes = patients_by_code(codes, patients, len(names))
    largest = np.argsort(-sizes[:missing], kind="stable")[:MOST_GROUPS]
    kept = np.isin(np.arange(len(names)), [*largest, missing]) & (sizes >= FEW_PATIENTS)
    if (pooled := ~kept[codes]).any():
        kinds = {"missing": sizes[missing] and not kept[missing], "other": sizes[:missing][~kept[:missing]].any()}
        what = " or ".join(kind for kind, present in kinds.items() if present)
        host = other
        names[other] = f"({what})"
        if kept.any() and count_patients(patients[pooled]) < FEW_PATIENTS:
            host = int(largest[0]) if kept[:missing].any() else missing
            names[host] += f", and a few {what}"
        codes = np.where(pooled, host, codes)
    used = np.bincount(codes, minlength=len(names)) > 0
    return Groups((used.cumsum() - 1)[codes], [names[code] for code in np.flatnonzero(used)])


def suppress(
    groups: Groups, event: np.ndarray, patients: np.ndarray, other_classes: Sequence[np.ndarray] = ()
) -> tuple[np.ndarray, np.ndarray]:
    """Mark the groups that have too few patients with or without the event, and those whose events must be hidden.

    The second set holds the first, and the next smallest groups until subtraction gives away no small count. It also
    holds the groups that must be hidden for any of `other_classes`, which mark the samples in each.
    """
    count = len(groups.names)
    rarer = patients_by_code(2 * groups.codes + event, patients, 2 * count).reshape(count, 2).min(axis=1)
    small = rarer < FEW_PATIENTS
    hidden = small.copy()
    if small.any() and not small.all():
        together = small[groups.codes]
        if small.sum() == 1 or patients_by_code(event[together], patients[together], 2).min() < FEW_PATIENTS:
            hidden[np.where(small, len(event), rarer).argmin()] = True
    for other in other_classes:
        hidden |= suppress(groups, other, patients)[1]
    return small, hidden


def _levels(column: pd.Series, patients: np.ndarray) -> Groups:
    """Number the bands or categories in order, with -1 for missing."""
    if column.dtype.kind == "M":
        months = (column.dt.year * 12 + column.dt.month - 1).to_numpy(float, na_value=np.nan)
        return _bands(months, patients, "After", lambda month: f"{month // 12:.0f}-{month % 12 + 1:02.0f}")
    if is_measurement(column):
        return _bands(column.to_numpy(float, na_value=np.nan), patients, "Over", "{:.10g}".format)
    codes, values = pd.factorize(column, sort=True)
    return Groups(codes, [f"{value:.10g}" if isinstance(value, float) else str(value) for value in values.tolist()])


def _bands(values: np.ndarray, patients: np.ndarray, beyond: str, spell: Callable[[float], str]) -> Groups:
    finite = np.isfinite(values)
    known = values[finite]
    if count_patients(patients[finite]) < FEW_PATIENTS:
        return Groups(np.where(np.isnan(values), -1, 0), ["Any value"])
    edges = np.quantile(known, QUARTILES, method="lower")
    digits = decimals(np.ptp(edges) or np.ptp(known)) if (known % 1).any() else 0
    edges = np.unique(printable(edges, digits, known, patients[finite])) + 0.0
    spelled = [spell(edge) for edge in edges]
    between = [f"{beyond} {low}, up to {high}" for low, high in pairwise(spelled)]
    codes = np.where(np.isnan(values), -1, np.searchsorted(edges, values))
    return Groups(codes, [f"Up to {spelled[0]}", *between, f"{beyond} {spelled[-1]}"])
