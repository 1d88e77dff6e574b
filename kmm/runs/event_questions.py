"""Ways of taking one part out of a sample's events, each with its name in plain words."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np

from kmm.cohorts.records import Records

_SHUFFLES = 3
_MONTH = 730.5
# The edges of the periods, in hours, and what they are counted in.
_HOURS, _MONTHS = [0, 1, 3, 6, 12, 24, 48, 72], [0, 1, 3, 6, 12, 24, 60, 120]


def without_summaries(records: Records, code: str, typical: float | None) -> Iterator[tuple[str, Records]]:
    """Yield each summary of one code's dated events, with the records that lack it. Several of one name are averaged.

    Args:
        records: One sample's events.
        code: The code.
        typical: Its usual value in training, if that is known.
    """
    hours, values = records.hours, records.frame["value"].to_numpy()
    own = (records.frame["code"] == code).to_numpy() & ~np.isnan(hours)
    valued = own & np.isfinite(values)

    def with_values(new: np.ndarray) -> Records:
        changed = values.copy()
        changed[valued] = new
        return replace(records, frame=records.frame.assign(value=changed))

    if valued.any() and typical is not None:
        yield "usual level", with_values(values[valued] + typical - np.median(values[valued]))
    if len(np.unique(values[valued])) > 1 and np.ptp(hours[valued]):
        yield "first value", records.where(~(valued & (hours == hours[valued].max())))
        yield "last value", records.where(~(valued & (hours == hours[valued].min())))
        yield "lowest value", records.where(~(valued & (values == values[valued].min())))
        yield "highest value", records.where(~(valued & (values == values[valued].max())))
        random = np.random.default_rng(0)
        for shuffled in (random.permutation(values[valued]) for _ in range(_SHUFFLES)):
            yield from (("trend", with_values(order)) for order in (shuffled, shuffled[::-1]))
    if own.sum() > 1:
        for half in (0, 1):
            yield "number of records", records.where(~(own & (np.cumsum(own) % 2 == half)))


def without_periods(records: Records) -> Iterator[tuple[str, Records]]:
    """Where days are too coarse or too fine for a sample's events, yield periods of hours or months, newest first."""
    hours = records.hours
    oldest = np.nanmax(hours, initial=0)
    if "hours" in records.frame and oldest <= _HOURS[-1]:
        edges, ages, unit = _HOURS, hours, "hours"
    elif oldest > 3 * _MONTH:
        edges, ages, unit = _MONTHS, hours / _MONTH, "months"
    else:
        return
    for start, end in pairwise([*edges, np.inf]):
        within = (ages >= start) & (ages < end)
        if within.any():
            span = f"{start} to {end}" if end < np.inf else f"{start} or more"
            yield f"{span} {unit} before", records.where(~within)
