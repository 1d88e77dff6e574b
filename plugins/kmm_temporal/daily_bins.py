"""Events as one token for each day."""

import math
from collections import Counter

import numpy as np
import pandas as pd
from scipy import sparse

import kmm
from kmm.toolkit.settings import FEW_PATIENTS, Size
from kmm_temporal.codebook import (
    MOST_DEVIATIONS,
    blocks,
    columns,
    commonest,
    patients_with,
    positions_in,
    spare_columns,
)

_MOST_DAYS = 10_000


@kmm.register("daily_bins")
class DailyBins(kmm.Preparer):
    """Makes one token of each calendar day, from a sample's first event in the window to the prediction day.

    A token holds `log(1 + count)` for each code, and the day's mean, standardised, for each code that is measured. A
    code whose values are whole numbers from 1 up is a tally: its one column holds `log(1 + mean)`. Undated events
    repeat in every token. Events from before the window share one earlier token, which a column of its own marks.

    Args:
        days: The window, which ends with the prediction day.
        most_codes: Keep at most this many codes, those that the most training patients have.

    Example:
        >>> import kmm
        >>> from kmm_temporal import DailyBins
        >>> kmm.Events(file="labs.csv", prepare=[DailyBins(days=14)]).to_plain()
        {'kind': 'events', 'prepare': [{'daily_bins': {'days': 14}}], 'file': 'labs.csv'}
    """

    takes, gives = "events", "tokens"

    def __init__(self, days: Size = 9, most_codes: Size = 1000) -> None:
        if days > _MOST_DAYS:
            raise kmm.KmmError(f"daily_bins: days is {days}; the most is {_MOST_DAYS}. Earlier events share one token.")
        self.days, self.most_codes = days, most_codes

    def fit(self, data: kmm.Records, patients: np.ndarray) -> None:
        names, code, value = columns(data)
        kept = np.array(sorted(commonest(data, patients, self.most_codes), key=names.__getitem__), int)

        valued = np.isfinite(value) & (code >= 0)
        has_values = patients_with(data, valued, patients) >= FEW_PATIENTS
        code, value = code[valued], value[valued]
        tally = has_values.copy()
        tally[code[(value < 1) | (value != np.round(value))]] = False
        tally &= np.bincount(code[value == 1], minlength=len(names)) > 0
        measured = kept[(has_values & ~tally)[kept]]
        mean, scale = _moments(code, value, np.repeat(patients.astype(np.int32), data.lengths)[valued], measured)
        self.state = {
            "codes": [names[number] for number in kept],
            "tallies": np.flatnonzero(tally[kept]),
            "measured": np.flatnonzero(np.isin(kept, measured)),
            "mean": mean,
            "scale": scale,
        }

    def implied_settings(self) -> dict[str, str | bool]:
        return {"value": "value" if len(self.state["measured"]) or len(self.state["tallies"]) else False}

    def transform(self, data: kmm.Records) -> kmm.Prepared:
        _, code, value = columns(data)
        day, column_of = data.frame["day"].to_numpy(), positions_in(data, self.state["codes"])
        counts = Counter(data.counts)
        by_block = [
            self._bin(lengths, day[events], column_of[code[events]], value[events], counts)
            for lengths, events in blocks(data)
        ]
        steps, tokens = zip(*by_block, strict=True)
        return kmm.Prepared(
            data.offsets_of(np.concatenate(steps)),
            {"tokens": sparse.vstack(tokens, format="csr")},
            counts={reason: int(count) for reason, count in counts.items() if count},
        )

    def _bin(
        self, lengths: np.ndarray, day: np.ndarray, column: np.ndarray, value: np.ndarray, counts: Counter[str]
    ) -> tuple[np.ndarray, sparse.csr_array]:
        """Return the number of steps of each sample in a block, and all their tokens."""
        samples = len(lengths)
        owner = np.repeat(np.arange(samples, dtype=np.int32), lengths)
        undated, old, recent = np.isnan(day), day >= self.days, (day >= 0) & (day < self.days)
        known = column >= 0
        counts["events with a rare or unknown code"] += (~known).sum()
        counts[f"events over {self.days} days old, merged into one step"] += (old & known).sum()
        counts["events after the prediction day"] += ((day < 0) & known).sum()

        back = np.where(recent, day, 0).astype(np.int32)
        steps = np.zeros(samples, np.int32)
        np.maximum.at(steps, owner[recent], back[recent] + 1)
        has_old = np.bincount(owner[old], minlength=samples) > 0
        steps[has_old] += 1
        has_undated = np.bincount(owner[undated], minlength=samples) > 0
        steps[has_undated & (steps == 0)] = 1
        ends = np.cumsum(steps, dtype=np.int32)
        starts = ends - steps
        step = np.where(old, starts[owner], ends[owner] - 1 - back)

        dated, undated = (old | recent) & known, undated & known
        daily = self._sums(step[dated], column[dated], value[dated], int(steps.sum()), counts)
        always = self._sums(owner[undated], column[undated], value[undated], samples, counts)
        repeated = np.repeat(np.arange(samples), steps)
        seen, measured = (by_day + by_sample[repeated] for by_day, by_sample in zip(daily, always, strict=True))
        return steps, self._tokens(seen, measured, starts[has_old])

    def _sums(
        self, row: np.ndarray, column: np.ndarray, value: np.ndarray, rows: int, counts: Counter[str]
    ) -> tuple[sparse.csr_array, sparse.csr_array]:
        """Return a table of the codes and one of the measurements.

        A cell is complex, so that one sparse sum gives both its events' count (real) and their total (imaginary).
        Two real tables take 1.4 times as long, since they must be built and aligned separately.
        """
        codes, measures = len(self.state["codes"]), len(self.state["measured"])
        measure = np.full(codes, -1)
        measure[self.state["measured"]] = np.arange(measures)
        measure = measure[column]
        tally = np.isin(np.arange(codes), self.state["tallies"])[column]
        finite = np.isfinite(value)
        used = finite & (tally | (measure >= 0))
        left_out = ~np.isnan(value) & ~used
        counts["values left out: infinite, or of a code with few values in training"] += left_out.sum()

        amount = np.where(tally & finite, value, 1)
        valued = finite & (measure >= 0)
        measure = measure[valued]
        score = (value[valued].astype(float) - self.state["mean"][measure]) / self.state["scale"][measure]
        counts["extreme values brought into range"] += (np.abs(score) > MOST_DEVIATIONS).sum() + (amount < 0).sum()
        score = score.clip(-MOST_DEVIATIONS, MOST_DEVIATIONS)
        return (
            sparse.csr_array((1 + 1j * amount.clip(0).astype(float), (row, column.astype(np.int32))), (rows, codes)),
            sparse.csr_array((1 + 1j * score, (row[valued], measure.astype(np.int32))), (rows, measures)),
        )

    def _tokens(self, seen: sparse.csr_array, measured: sparse.csr_array, earlier: np.ndarray) -> sparse.csr_array:
        steps, codes = seen.shape
        tally = np.isin(np.arange(codes), self.state["tallies"])[seen.indices]
        seen.data = np.log1p(np.where(tally, seen.data.imag / seen.data.real, seen.data.real)).astype(np.float32)
        measured.data = (measured.data.imag / measured.data.real).astype(np.float32)
        # The marker of the earlier step is the first of the columns that round the width up.
        spare = spare_columns(codes + measured.shape[1])
        marker = sparse.csr_array(
            (np.ones(len(earlier), np.float32), (earlier, np.zeros_like(earlier))), (steps, spare)
        )
        return sparse.hstack([seen, measured, marker], format="csr")


def _moments(
    code: np.ndarray, value: np.ndarray, owner: np.ndarray, measured: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return each measured code's mean and deviation. The outer 1% at each end is pulled in, as slips like 9999 are."""
    wanted = np.isin(code, measured)
    groups = pd.Series(value[wanted]).groupby(code[wanted])
    mean, scale = np.zeros((2, len(measured)), np.float32)
    for place, number in enumerate(measured):
        values = np.sort(groups.get_group(number).to_numpy(float))
        outer = math.ceil(len(values) / 100)
        inner = values.clip(values[outer], values[-1 - outer])
        if not np.ptp(inner) and len(np.unique(owner[(code == number) & (value == inner[0])])) < FEW_PATIENTS:
            inner = values  # one patient has nearly all the events, and the mean would be their own value
        mean[place] = inner.mean()
        if np.ptp(inner):
            scale[place] = inner.std()
        elif np.ptp(values):
            scale[place] = values.std()
        else:
            scale[place] = 1
    return mean, scale
