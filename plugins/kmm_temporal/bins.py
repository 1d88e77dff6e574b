"""Events as one token for each stretch of time in which there were any."""

from collections import Counter
from typing import NamedTuple

import numpy as np

import kmm
from kmm.toolkit.files import Lazy
from kmm.toolkit.settings import Component, Positive, Size
from kmm_temporal.codebook import KnownEvents, known_events, learn_codebook, runs, spare_columns

_MINUTE, _DAY, _MONTH = 1 / 60, 24, 730.5
# The widths that may be chosen, in hours.
_WIDTHS = np.concatenate([
    np.multiply(_MINUTE, [1 / 60, 1 / 12, 1 / 4, 1, 2, 5, 15, 30]),
    [1, 2, 3, 4, 6, 12],
    np.multiply(_DAY, [1, 2, 4, 7, 14]),
    np.multiply(_MONTH, [1, 2, 3, 6, 12, 24, 60]),
])  # fmt: skip
# A value that is this many bins old is half as fresh as a new one.
_HALF_FRESH = 3


class _Cells(NamedTuple):
    """Each code in each step in which it has events, by sample. Steps are numbered within their sample.

    Attributes:
        lasts: For how many steps it holds: a value until the code's next, and a count for one.
    """

    step: np.ndarray
    code: np.ndarray
    value: np.ndarray
    lasts: np.ndarray


@kmm.register("bins")
class Bins(kmm.Preparer):
    """Cuts the time before the prediction into bins of one width, and makes a token of each bin that has events.

    For a code whose values vary, a token holds its latest value and how fresh that is: 1 if it was measured in this
    bin, less for each bin since, and 0 if it has not been measured. The value is the mean of its bin, scaled as `scale`
    does a table's numbers. For any other code it holds `log(1 + count)`. Each token also says how long ago its bin
    was. Undated events fall in the newest bin. Regression and LightGBM get `summaries` instead.

    Bins are counted back from the prediction time. An empty one makes no token, so a sparse record reaches further back
    than `steps` bins.

    Args:
        hours: The width of a bin. By default it is the narrowest round one with which `steps` bins span twice the
            median age of the training events: an hour or two for a day in intensive care, and six months for ten years
            of visits.
        steps: The most tokens for a sample. The oldest takes in all earlier events.
        most_codes: Keep at most this many codes, those that the most training patients have.

    Example:
        >>> import kmm
        >>> from kmm_temporal import Bins
        >>> kmm.Events(file="vitals.csv", prepare=[Bins(hours=0.5, steps=48)]).to_plain()
        {'kind': 'events', 'prepare': [{'bins': {'hours': 0.5, 'steps': 48}}], 'file': 'vitals.csv'}
    """

    takes, gives = "events", "tokens"

    def __init__(self, hours: Positive | None = None, steps: Size = 24, most_codes: Size = 1000) -> None:
        self.hours, self.steps, self.most_codes = hours, steps, most_codes

    def for_rows(self) -> Component:
        return Component("summaries", most_codes=self.most_codes)

    def fit(self, data: kmm.Records, patients: np.ndarray) -> None:
        ages = data.hours[data.hours > 0]
        needed = 2 * np.median(ages) / self.steps if len(ages) else _DAY
        suited = _WIDTHS[np.searchsorted(_WIDTHS[:-1], needed)]
        self.state = learn_codebook(data, patients, self.most_codes) | {"hours": float(self.hours or suited)}

    def transform(self, data: kmm.Records) -> kmm.Prepared:
        """The columns are each code's value or count, each measured code's freshness, and the bin's age."""
        counts = Counter(data.counts)
        by_block = [self._bin(events, counts) for events in known_events(data, self.state, counts)]
        steps, back, held, *cells = map(np.concatenate, zip(*by_block, strict=True))
        tokens = _Tokens(steps, back, held, _Cells(*cells), len(self.state["codes"]), len(self.state["centre"]))
        lazy = Lazy((len(back), tokens.width), np.dtype(np.float32), tokens.fetch)
        return kmm.Prepared(data.offsets_of(steps), {"tokens": lazy}, counts=+counts)

    def _bin(self, events: KnownEvents, counts: Counter[str]) -> tuple[np.ndarray, ...]:
        """Return each sample's number of steps, how many bins back each step is, each sample's cells, and `_Cells`."""
        codes, measures = len(self.state["codes"]), len(self.state["centre"])
        usable = (events.code >= measures) | ~np.isnan(events.score)
        counts["events of a measurement without a value, not in the bins"] += int((~usable).sum())
        owner, code, hours, score = (column[usable] for column in events[1:])

        # Times are float32, in which an event on the edge of a bin may fall just short of it.
        back = np.minimum(hours / self.state["hours"] * (1 + 1e-6), 2**31).astype(np.int64)
        occupied, place = np.unique(owner << 32 | back, return_inverse=True)
        newer = np.arange(len(occupied)) - np.searchsorted(occupied >> 32, occupied >> 32)
        counts[f"events before a sample's last {self.steps} bins, merged into the oldest"] += int(
            (newer[place] >= self.steps).sum()
        )
        occupied_kept = occupied[newer < self.steps]
        steps = np.bincount(occupied_kept >> 32, minlength=events.samples)
        step = (steps[owner] - 1 - newer[place]).clip(min=0)
        step_owner, step_back = occupied_kept >> 32, occupied_kept & 0xFFFFFFFF
        step_back = step_back[np.lexsort((-step_back, step_owner))]

        cell = (owner * codes + code) * self.steps + step
        order = np.argsort(cell, kind="stable")
        starts, sizes = runs(cell[order])
        owner, code, step = (column[order[starts]] for column in (owner, code, step))
        value = np.where(code < measures, np.add.reduceat(score[order], starts) / sizes, np.log1p(sizes))
        measured_again = (np.diff(owner, append=-1) == 0) & (np.diff(code, append=-1) == 0)
        lasts = np.where(code < measures, np.where(measured_again, np.roll(step, -1), steps[owner]) - step, 1)
        cells = _Cells(step.astype(np.int32), code.astype(np.int32), value.astype(np.float32), lasts.astype(np.int32))
        return steps, step_back.astype(np.float32), np.bincount(owner, minlength=events.samples), *cells


class _Tokens:
    """Carries values forward only as a batch asks for them, so that memory follows the events and not steps x codes."""

    def __init__(
        self, steps: np.ndarray, back: np.ndarray, held: np.ndarray, cells: _Cells, codes: int, measures: int
    ) -> None:
        self._steps, self._held = (kmm.Prepared(kmm.Prepared.offsets_of(lengths), {}) for lengths in (steps, held))
        self._back, self._cells, self._codes, self._measures = back, cells, codes, measures
        self.width = codes + measures + spare_columns(codes + measures)

    def fetch(self, rows: np.ndarray) -> np.ndarray:
        owners = np.searchsorted(self._steps.offsets, rows, "right") - 1
        samples, sample = np.unique(owners, return_inverse=True)
        (steps, firsts), (held, offsets) = self._steps.positions(samples), self._held.positions(samples)
        step, code, value, lasts = (column[held] for column in self._cells)
        back, made = self._back[steps], step + np.repeat(firsts[:-1], np.diff(offsets))

        row = np.repeat(made - np.cumsum(lasts) + lasts, lasts) + np.arange(lasts.sum())
        place = row * self.width + np.repeat(code, lasts)
        measured = np.repeat(code < self._measures, lasts)
        fresh = _HALF_FRESH / (_HALF_FRESH + np.repeat(back[made], lasts) - back[row])
        tokens = np.zeros((len(steps), self.width), np.float32)
        tokens.ravel()[place] = np.repeat(value, lasts)
        tokens.ravel()[place[measured] + self._codes] = fresh[measured]
        tokens[:, self._codes + self._measures] = np.log1p(back / _HALF_FRESH)
        return tokens[firsts[sample] + rows - self._steps.offsets[owners]]
