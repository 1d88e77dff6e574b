"""Giving each sample the records that were available at its prediction time."""

from typing import NamedTuple

import numpy as np
import pandas as pd

import kmm

MOST_RECORDS = 200_000_000
_PAIRS_AT_ONCE = 2_000_000


class Timeline(NamedTuple):
    """Records, oldest first: whose they are, and the days on which they were made and could first be seen.

    `made` is NaN, and `available` is minus infinity, for what holds on every day.
    """

    keys: np.ndarray
    made: np.ndarray
    available: np.ndarray


class Visible(NamedTuple):
    """Pairs of a sample and a record, in order, with the counts of records withheld as late or cut as old."""

    samples: np.ndarray
    records: np.ndarray
    late: int
    old: int


def as_days(times: pd.Series) -> np.ndarray:
    """Return dates as days since 1970. Plain numbers are days already."""
    if times.dtype.kind != "M":
        return times.to_numpy(float)
    return (times.dt.tz_localize(None).to_numpy("datetime64[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "D")


def end_of_day(days: np.ndarray) -> np.ndarray:
    """Move each midnight, which is how a date without a time of day reads, to the last second of its day."""
    return np.where(days % 1 == 0, days + (1 - 1 / 86400), days)


def visible(
    timeline: Timeline, keys: np.ndarray, cutoffs: np.ndarray, last: int | None = None, last_days: int | None = None
) -> Visible:
    """Pair each sample, given by its key and its prediction time, with its key's records that were available by then.

    `last` keeps that many of each sample's newest records; `last_days` keeps those of that many calendar days.
    """
    count = len(timeline.keys)
    moments, ranks = np.unique(timeline.available, return_inverse=True)
    stride = len(moments) + 1
    slots = timeline.keys.astype(np.int64) * stride + ranks
    order = np.argsort(slots, kind="stable")
    slots, first_slots = slots[order], keys.astype(np.int64) * stride
    starts = np.searchsorted(slots, first_slots)
    ends = np.searchsorted(slots, first_slots + np.searchsorted(moments, cutoffs, "right"))
    key_ends = np.searchsorted(slots, first_slots + stride)
    late = int(pd.Series(key_ends - ends).groupby(keys).max().sum())
    lengths = ends - starts
    total = int(lengths.sum())
    if last is not None and (np.diff(order)[np.diff(slots // stride) == 0] > 0).all():
        # Records became available in the order in which they were made, so the older ones need no look.
        lengths = np.minimum(lengths, last)
    if last is None and last_days is None:
        _refuse_too_many(total)

    pairs, kept = [np.empty(0, np.int64)], 0
    # A patient with many samples and many records has their product in pairs, of which few may be kept.
    batch_ends = np.flatnonzero(np.diff(np.cumsum(lengths) // _PAIRS_AT_ONCE)) + 1
    for batch in np.split(np.arange(len(keys)), batch_ends):
        samples = np.repeat(batch, lengths[batch])
        from_end = np.repeat(np.cumsum(lengths[batch]), lengths[batch]) - np.arange(len(samples))
        batch_pairs = np.sort(samples * count + order[ends[samples] - from_end], kind="stable")
        if last is not None:
            batch_pairs = batch_pairs[from_end <= last]
        elif last_days is not None:
            made = timeline.made[batch_pairs - samples * count]
            batch_pairs = batch_pairs[~(days_before(cutoffs[samples], made) >= last_days)]
        kept += len(batch_pairs)
        _refuse_too_many(kept)
        pairs.append(batch_pairs)
    samples, records = np.divmod(np.concatenate(pairs), max(count, 1))
    return Visible(samples, records, late, total - kept)


def days_before(cutoffs: np.ndarray, made: np.ndarray) -> np.ndarray:
    """Count calendar days, so that the prediction day is 0."""
    return (np.floor(cutoffs) - np.floor(made)).astype(np.float32)


def _refuse_too_many(records: int) -> None:
    if records > MOST_RECORDS:
        raise kmm.KmmError(
            f"An input would give the samples more than {MOST_RECORDS:,} records. Keep fewer with `last`."
        )
