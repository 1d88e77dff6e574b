"""Giving each sample the records that were available at its prediction time. Every source decides that here."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from kmm.base.errors import KmmError

TimeUnit = Literal["seconds", "minutes", "hours", "days", "weeks", "months", "years"]
"""What plain numbers in a column of times count. A year is 365.25 days, and a month a twelfth of that."""

ALWAYS = -np.inf
"""When a record that holds at all times, such as a patient's sex, was stored."""

MOST_RECORDS = 200_000_000
_PAIRS_AT_ONCE = 2_000_000
_SECONDS = {
    "seconds": 1, "minutes": 60, "hours": 3600, "days": 86400, "weeks": 604800, "months": 2629800, "years": 31557600,
}  # fmt: skip


class Visible(NamedTuple):
    """Pairs of a sample and a record that it may see: by sample, then oldest first, and undated records last.

    Attributes:
        samples: Each pair's sample, by its position.
        records: Each pair's record, likewise.
        hours: The hours from the record to the prediction time; NaN for a record that holds at all times.
        day: The same in calendar days, so that the prediction day is 0.
        late: How many records came too late for a sample of their key.
        old: How many pairs `last` or `last_days` cut.
        undated: How many records were withheld for want of any time.

    Example:
        >>> import numpy as np
        >>> seen = Timeline(keys=np.array([0]), made=np.array([1.75])).visible(np.array([0]), np.array([2.25]))
        >>> seen.hours.tolist(), seen.day.tolist()
        ([12.0], [1.0])
    """

    samples: np.ndarray
    records: np.ndarray
    hours: np.ndarray
    day: np.ndarray
    late: int
    old: int
    undated: int


class Timeline:
    """Records, in any order, with their times in days. One is available from the later of `made` and `stored`.

    Args:
        keys: Whose each record is: a number from 0 for the patient, or for the stay.
        made: When each was made. It is NaN for a record that holds at all times once it is stored.
        stored: When each could first be seen, where that is known. A record with neither time is withheld.

    Example:
        >>> import numpy as np
        >>> labs = Timeline(keys=np.array([0, 0, 1]), made=np.array([1.0, 2.0, 1.0]), stored=np.array([1.5, 4.0, 1.0]))
        >>> seen = labs.visible(keys=np.array([0, 1]), cutoffs=np.array([3.0, 3.0]))
        >>> seen.records.tolist(), seen.late
        ([0, 2], 1)
    """

    def __init__(self, keys: np.ndarray, made: np.ndarray, stored: np.ndarray | None = None) -> None:
        available = made if stored is None else np.fmax(made, stored)
        dated = np.flatnonzero(~np.isnan(available))
        self._undated = len(made) - len(dated)
        self._records = dated[np.argsort(made[dated], kind="stable")]
        self._made = made[self._records]
        # A slot orders records by key and then by when they became available, so that a sample's are one run.
        self._moments, ranks = np.unique(available[self._records], return_inverse=True)
        self._stride = len(self._moments) + 1
        slots = keys[self._records].astype(np.int64) * self._stride + ranks
        self._order = np.argsort(slots, kind="stable")
        self._slots = slots[self._order]

    def visible(
        self, keys: np.ndarray, cutoffs: np.ndarray, last: int | None = None, last_days: int | None = None
    ) -> Visible:
        """Pair each sample with its key's records that were available up to and including its prediction time.

        Args:
            keys: Each sample's key.
            cutoffs: Each sample's prediction time, in days. A sample without one sees only what holds at all times.
            last: Keep this many of each sample's newest records.
            last_days: Keep the records of this many calendar days.

        Raises:
            KmmError: If there would be more pairs than memory can be expected to hold.
        """
        first_slots = keys.astype(np.int64) * self._stride
        passed = np.searchsorted(self._moments, np.where(np.isnan(cutoffs), ALWAYS, cutoffs), "right")
        starts, ends, key_ends = (np.searchsorted(self._slots, first_slots + by) for by in (0, passed, self._stride))
        late = int(pd.Series(key_ends - ends).groupby(keys).max().sum())
        lengths = ends - starts
        total = int(lengths.sum())
        if last is not None and self._stored_in_order():
            lengths = np.minimum(lengths, last)
        if last is None and last_days is None:
            _refuse_too_many(total)

        pairs, kept = [np.empty(0, np.int64)], 0
        for batch in self._pairs(ends, lengths, cutoffs, last, last_days):
            kept += len(batch)
            _refuse_too_many(kept)
            pairs.append(batch)
        samples, ranks = np.divmod(np.concatenate(pairs), max(len(self._records), 1))
        now, made = cutoffs[samples], self._made[ranks]
        return Visible(
            samples=samples,
            records=self._records[ranks],
            hours=((now - made) * 24).astype(np.float32),
            day=_calendar_days(now, made),
            late=late,
            old=total - kept,
            undated=self._undated,
        )

    def _stored_in_order(self) -> bool:
        """Whether each key's records became available in the order in which they were made."""
        return bool((np.diff(self._order)[np.diff(self._slots // self._stride) == 0] > 0).all())

    def _pairs(
        self, ends: np.ndarray, lengths: np.ndarray, cutoffs: np.ndarray, last: int | None, last_days: int | None
    ) -> Iterator[np.ndarray]:
        """Yield the pairs, each as one number, in batches: a patient's samples times their records can be many."""
        count = len(self._records)
        batch_ends = np.flatnonzero(np.diff(np.cumsum(lengths) // _PAIRS_AT_ONCE)) + 1
        for batch in np.split(np.arange(len(ends)), batch_ends):
            samples = np.repeat(batch, lengths[batch])
            from_end = np.repeat(np.cumsum(lengths[batch]), lengths[batch]) - np.arange(len(samples))
            pairs = np.sort(samples * count + self._order[ends[samples] - from_end], kind="stable")
            if last is not None:
                pairs = pairs[from_end <= last]
            elif last_days is not None:
                pairs = pairs[~(_calendar_days(cutoffs[samples], self._made[pairs - samples * count]) >= last_days)]
            yield pairs


def as_days(times: pd.Series, unit: TimeUnit = "days") -> np.ndarray:
    """Return times as the timeline takes them: dates as days since 1970, and plain numbers as days.

    Args:
        times: Dates or numbers.
        unit: What numbers count.

    Example:
        >>> import pandas as pd
        >>> as_days(pd.to_datetime(pd.Series(["1970-01-02 12:00"]))).tolist(), as_days(pd.Series([6]), "hours").tolist()
        ([1.5], [0.25])
    """
    if times.dtype.kind == "M":
        return (times.dt.tz_localize(None).to_numpy("datetime64[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "D")
    numbers = times.to_numpy(float)
    return numbers if unit == "days" else numbers * _SECONDS[unit] / _SECONDS["days"]


def end_of_day(days: np.ndarray) -> np.ndarray:
    """Move each midnight, which is how a date without a time of day reads, to the last second of its day.

    Args:
        days: Times in days.

    Example:
        >>> import numpy as np
        >>> end_of_day(np.array([3.0, 3.5])).round(3).tolist()
        [4.0, 3.5]
    """
    return np.where(days == np.floor(days), days + (1 - 1 / _SECONDS["days"]), days)


def latest_moment(times: pd.Series) -> pd.Series:
    """Do for dates what `end_of_day` does for days.

    Args:
        times: Dates without a time zone.

    Example:
        >>> import pandas as pd
        >>> latest_moment(pd.to_datetime(pd.Series(["2024-01-01"]))).tolist()
        [Timestamp('2024-01-01 23:59:59')]
    """
    return times.mask(times == times.dt.normalize(), times + np.timedelta64(_SECONDS["days"] - 1, "s"))


def _calendar_days(now: np.ndarray, made: np.ndarray) -> np.ndarray:
    return (np.floor(now) - np.floor(made)).astype(np.float32)


def _refuse_too_many(records: int) -> None:
    if records > MOST_RECORDS:
        raise KmmError(f"An input would give the samples more than {MOST_RECORDS:,} records. Keep fewer with `last`.")
