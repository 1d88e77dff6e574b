"""Counting the pairs of samples that a C statistic compares, without listing them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np


class Side(NamedTuple):
    """The samples on one side of the pairs. `ranks` number their risks from 0."""

    keys: np.ndarray
    ranks: np.ndarray
    weights: np.ndarray


@dataclass(frozen=True, eq=False)
class Pairs:
    """For each sample of each side, two rows: the weight of its pairs, and of those that are ranked rightly."""

    of_cases: np.ndarray
    of_others: np.ndarray

    def __add__(self, other: Pairs) -> Pairs:
        return Pairs(self.of_cases + other.of_cases, self.of_others + other.of_others)

    def __sub__(self, other: Pairs) -> Pairs:
        return Pairs(self.of_cases - other.of_cases, self.of_others - other.of_others)


def compare(cases: Side, others: Side) -> Pairs:
    """Pair each case with the others whose key is greater. A pair is right if the case ranks higher; a tie is half."""
    later, lower = _with_smaller_keys(others._replace(keys=-others.keys), cases._replace(keys=-cases.keys))
    earlier, lower_cases = _with_smaller_keys(cases, others)
    return Pairs(np.stack([later, lower]), np.stack([earlier, earlier - lower_cases]))


def _with_smaller_keys(partners: Side, own: Side) -> tuple[np.ndarray, np.ndarray]:
    """Return the weight of each sample's pairs with partners of a smaller key, and of those with a lower rank too.

    This is a wavelet matrix: one stable partition per bit narrows every query's range to the ranks that match so far.
    """
    order = np.argsort(partners.keys)
    ranks, weights = partners.ranks[order], partners.weights[order]
    stop = np.searchsorted(partners.keys[order], own.keys)
    start, lower = np.zeros_like(stop), np.zeros(len(stop))
    total = _running(weights)[stop]
    for bit in reversed(range(int(max(ranks.max(), own.ranks.max())).bit_length())):
        clear, high = ranks & (1 << bit) == 0, own.ranks & (1 << bit) != 0
        before, weight_before = _running(clear), _running(np.where(clear, weights, 0))
        lower += np.where(high, weight_before[stop] - weight_before[start], 0)
        first, last = before[start], before[stop]
        start = np.where(high, before[-1] + start - first, first)
        stop = np.where(high, before[-1] + stop - last, last)
        order = np.argsort(~clear, kind="stable")
        ranks, weights = ranks[order], weights[order]
    weight_before = _running(weights)
    return own.weights * total, own.weights * (lower + (weight_before[stop] - weight_before[start]) / 2)


def _running(values: np.ndarray) -> np.ndarray:
    return np.concatenate([[0], values.cumsum()])
