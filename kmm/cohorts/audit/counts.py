"""How the outcome is spread over the rows that have a value, code or word."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from kmm.base.privacy import FEW_PATIENTS
from kmm.cohorts.cohort import Labels


@dataclass(frozen=True, eq=False)
class LabelledRows:
    """The outcome and the patient of some samples, or of their records."""

    labels: Labels
    patients: np.ndarray

    def take(self, rows: np.ndarray) -> LabelledRows:
        return LabelledRows(self.labels.take(rows), self.patients[rows])

    @cached_property
    def known(self) -> LabelledRows:
        """The rows whose outcome is known."""
        return self if self.labels.known is None else self.take(np.flatnonzero(self.labels.known))

    @cached_property
    def units(self) -> np.ndarray:
        """What each row adds to four counts: rows without and with the event, then the same as independent evidence.

        A patient's rows with one outcome count as one piece of evidence, since they may well repeat each other.
        A row whose outcome is unknown adds nothing.
        """
        event = self.labels.event.astype(np.int64)
        group = 2 * self.patients + event
        known = np.ones(len(event)) if self.labels.known is None else self.labels.known
        sides = np.eye(2)[event] * known[:, None]
        return np.asfortranarray(np.hstack([sides, sides / np.maximum(np.bincount(group, known), 1)[group, None]]))

    @cached_property
    def totals(self) -> np.ndarray:
        return self.units.sum(axis=0)

    @cached_property
    def quantities(self) -> dict[str, np.ndarray]:
        """The numbers that the outcome holds, by their names in a sentence."""
        time, entry = self.labels.time, self.labels.entry
        quantities = {"follow-up time": time, "value": self.labels.amount}
        if time is not None and entry is not None:
            quantities["time from entry"] = (time - entry).round(9)
        return {name: values for name, values in quantities.items() if values is not None}


class Incidence:
    """Which rows have which marks. A mark is a value, a code or a word.

    Attributes:
        counts: For each mark, its rows without and with the event. `totals` is the same for all rows.
        weighted: The same as independent evidence. `weighted_totals` is the same for all rows.
    """

    def __init__(self, rows: LabelledRows, sums: np.ndarray, holders: Callable[[int], np.ndarray]) -> None:
        """`sums` adds up the `units` of each mark's rows, and `holders` returns those rows."""
        self.rows, self._holders = rows, holders
        self.counts, self.weighted = sums[:, :2], sums[:, 2:]
        self.totals, self.weighted_totals = rows.totals[:2], rows.totals[2:]

    @classmethod
    def many_each(cls, rows: LabelledRows, held: Any) -> Self:
        """`held` is a sparse boolean `(rows, marks)` matrix."""
        return cls(rows, held.T @ rows.units, lambda mark: held[:, [mark]].nonzero()[0])

    @classmethod
    def one_each(cls, rows: LabelledRows, codes: np.ndarray, marks: int) -> Self:
        sums = np.array([np.bincount(codes, unit, marks) for unit in rows.units.T], float).T
        return cls(rows, sums, lambda mark: np.flatnonzero(codes == mark))

    def shared(self, mark: int) -> bool:
        """Whether enough patients have the mark for it to be named."""
        # A patient adds at most 1 to each weighted count, which settles most cases without a look at the rows.
        if self.weighted[mark].max() >= FEW_PATIENTS:
            return True
        return len(np.unique(self.rows.patients[self._holders(mark)])) >= FEW_PATIENTS

    @cached_property
    def gap(self) -> np.ndarray:
        """The share of rows with the event that have each mark, less the share of the others."""
        return self.counts @ (np.array([-1, 1]) / np.maximum(self.totals, 1))

    @cached_property
    def evidence(self) -> np.ndarray:
        """The log-likelihood ratio against independence. Chance exceeds `x` less than about once in `exp(x)` times."""
        others = np.maximum(self.weighted_totals - self.weighted, 0)
        return _log_likelihood(self.weighted) + _log_likelihood(others) - _log_likelihood(self.weighted_totals)

    def contrast(self, mark: int, marked: str) -> str:
        """Compare the samples that have a mark, which `marked` describes, with the rest."""
        inside = self.counts[mark]
        outside = self.totals - inside
        return (
            f"{inside[1]:,.0f} of the {inside.sum():,.0f} samples {marked} have the outcome, "
            f"against {outside[1]:,.0f} of the other {outside.sum():,.0f}."
        )


def _log_likelihood(counts: np.ndarray) -> np.ndarray:
    shares = np.divide(counts, counts.sum(axis=-1, keepdims=True), out=np.ones(counts.shape), where=counts > 0)
    return (counts * np.log(shares)).sum(axis=-1)


def auroc(counts: np.ndarray) -> float:
    """`counts` holds the rows without and with the event at each score, from the lowest."""
    without, having = counts.T
    return having @ (np.cumsum(without) - without / 2) / (having.sum() * without.sum())


def ranked_auroc(scores: np.ndarray, events: np.ndarray) -> float:
    """The same for one score and one event in each row."""
    levels, codes = np.unique(scores, return_inverse=True)
    return auroc(np.bincount(2 * codes + events, minlength=2 * len(levels)).reshape(-1, 2))


def incidence_matrix(offsets: np.ndarray, codes: np.ndarray, marks: int) -> Any:
    """Return the boolean matrix in which row `i` has the marks `codes[offsets[i]:offsets[i + 1]]`."""
    from scipy import sparse  # slow, and of no use for a table

    held = sparse.csr_array((np.ones(len(codes), bool), codes, offsets), (len(offsets) - 1, marks), copy=True)
    held.sum_duplicates()
    return held


class Agreement(NamedTuple):
    """Whether a column is in the very order of a number that the outcome holds, and how closely their ranks agree."""

    same_order: bool = False
    correlation: float = 0
    quantity: str = ""


class Predictor:
    """One value for each of `rows` whose outcome is known. `title` names it in a sentence.

    Attributes:
        levels: The distinct values, ascending if they are numbers.
        codes: Each row's position in `levels`. A missing value comes after them all.
        marks: A mark for each level, and a last one for the missing.
    """

    def __init__(self, title: str, values: Any, rows: LabelledRows) -> None:
        if (known := rows.labels.known) is not None:
            values, rows = values[known], rows.known
        self.title, self.rows = title, rows
        self.numeric = pd.api.types.is_numeric_dtype(values)
        codes, self.levels = pd.factorize(values, sort=self.numeric)
        self.codes = np.where(codes < 0, len(self.levels), codes)
        self.marks = Incidence.one_each(rows, self.codes, len(self.levels) + 1)

    @cached_property
    def agreement(self) -> Agreement:
        """The closest agreement with a number that the outcome holds."""
        return max((self._agreement(*quantity) for quantity in self.rows.quantities.items()), default=Agreement())

    def _agreement(self, quantity: str, values: np.ndarray) -> Agreement:
        present = self.codes < len(self.levels)
        if not self.numeric or len(self.levels) < 2 or present.sum() < 12 or np.ptp(values[present]) == 0:
            return Agreement()
        values, codes = values[present], self.codes[present]
        correlation = np.corrcoef(_ranks(np.unique(values, return_inverse=True)[1]), _ranks(codes))[0, 1]
        codes = codes if correlation > 0 else -codes
        in_order = abs(correlation) > 0.9 and (np.diff(codes[np.lexsort((codes, values))]) >= 0).all()
        return Agreement(bool(in_order), abs(correlation), quantity)


def _ranks(codes: np.ndarray) -> np.ndarray:
    """Return each code's rank, which ties share."""
    counts = np.bincount(codes)
    return (np.cumsum(counts) - counts / 2)[codes]
