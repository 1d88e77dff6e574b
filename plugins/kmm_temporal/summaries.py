"""Events as one row: each code's first, last, lowest, highest and mean value, its trend and its count."""

from collections import Counter

import numpy as np
import pandas as pd
from scipy import sparse

import kmm
from kmm.toolkit.settings import Size
from kmm_temporal.codebook import KnownEvents, columns, known_events, learn_codebook, positions_in, runs, spare_columns

_OF_VALUES = 6
# The commonest measurements count as numbers, which regression may bend and trees cut finely.
_MOST_AS_NUMBERS = 40


@kmm.register("summaries")
class Summaries(kmm.Preparer):
    """Sums up each code's events in one token, which is what regression and LightGBM are given.

    Every code has its count and how recent its last event is. A code whose values vary also has its first, last,
    lowest, highest and mean value, their trend, and whether there was any. Values are scaled as `scale` does a table's
    numbers, so slips do little harm. The trend is a least-squares slope, drawn towards zero where the values are close
    in time. A code that a sample lacks takes no memory.

    Args:
        most_codes: Keep at most this many codes, those that the most training patients have.

    Example:
        >>> import kmm
        >>> from kmm_temporal import Summaries
        >>> kmm.Events(file="labs.csv", prepare=[Summaries(most_codes=5000)]).to_plain()
        {'kind': 'events', 'prepare': [{'summaries': {'most_codes': 5000}}], 'file': 'labs.csv'}
    """

    takes, gives = "events", "tokens"

    def __init__(self, most_codes: Size = 1000) -> None:
        self.most_codes = most_codes

    def fit(self, data: kmm.Records, patients: np.ndarray) -> None:
        """A code's `hours` is its unit of time: its events' median age as a power of two, which is nobody's own."""
        codebook = learn_codebook(data, patients, self.most_codes)
        past = data.hours > 0
        code = positions_in(data, codebook["codes"]).astype(np.int32)[columns(data)[1][past]]
        ages = pd.Series(data.hours[past]).groupby(code).median().reindex(range(len(codebook["codes"])), fill_value=1)
        self.state = codebook | {"hours": 2 ** np.log2(ages.to_numpy(float)).round()}

    def transform(self, data: kmm.Records) -> kmm.Prepared:
        """The columns: each measured code's six summaries, whether each had a value, the counts, the recencies."""
        counts = Counter(data.counts)
        rows = sparse.vstack([self._rows(events) for events in known_events(data, self.state, counts)], format="csr")
        present = data.lengths > 0
        return kmm.Prepared(
            data.offsets_of(present),
            {"tokens": rows[present]},
            sizes={"summary_numbers": _OF_VALUES * min(len(self.state["centre"]), _MOST_AS_NUMBERS)},
            counts=+counts,
        )

    def _rows(self, events: KnownEvents) -> sparse.csr_array:
        codes, measures = len(self.state["codes"]), len(self.state["centre"])
        pair = events.owner * codes + events.code
        order = np.argsort(pair, kind="stable")
        pair, age, score = pair[order], (events.hours / self.state["hours"][events.code])[order], events.score[order]

        def table(pairs: np.ndarray, cells: np.ndarray, width: int) -> sparse.csr_array:
            """Lay out the `(pairs, summaries)` cells, with each code's side by side."""
            (owner, code), each = np.divmod(pairs.astype(np.int64), max(codes, 1)), cells.shape[1]
            places = (code[:, None] * each + np.arange(each)).ravel().astype(np.int32)
            offsets = (np.searchsorted(owner, np.arange(events.samples + 1)) * each).astype(np.int32)
            return sparse.csr_array((cells.ravel().astype(np.float32), places, offsets), (events.samples, width * each))

        starts, lengths = runs(pair)
        valued = ~np.isnan(score)
        measured, summaries = _of_values(pair[valued], age[valued], score[valued])
        parts = [
            table(measured, summaries, measures),
            table(measured, np.ones((len(measured), 1)), measures),
            table(pair[starts], np.log1p(lengths)[:, None], codes),
            table(pair[starts], 1 / (1 + 2 * np.minimum.reduceat(age, starts))[:, None], codes),
        ]
        spare = sparse.csr_array((events.samples, spare_columns(sum(p.shape[1] for p in parts))), dtype=np.float32)
        rows = sparse.hstack([*parts, spare], format="csr")
        rows.eliminate_zeros()
        return rows


def _of_values(pair: np.ndarray, age: np.ndarray, score: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the distinct pairs of a sample and a code, and each one's first, last, lowest, highest, mean and trend."""
    starts, lengths = runs(pair)

    def mean(values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values, starts) / lengths

    def at(ages: np.ndarray) -> np.ndarray:
        """Values of one moment count as their mean, so that the order of a file's rows decides nothing."""
        then = age == np.repeat(ages, lengths)
        return mean(score * then) / mean(then.astype(float))

    time = np.repeat(mean(age), lengths) - age
    summaries = [
        at(np.maximum.reduceat(age, starts)),
        at(np.minimum.reduceat(age, starts)),
        np.minimum.reduceat(score, starts),
        np.maximum.reduceat(score, starts),
        mean(score),
        mean(time * score) / (mean(time**2) + 1 / 16),
    ]
    return pair[starts], np.stack(summaries, axis=1)
