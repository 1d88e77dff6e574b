"""Searching for keys: sets of columns in which far more rows match than chance and correlation explain."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache, cached_property

import numpy as np
import pandas as pd

from kmm.cohorts.row_matrix import RowMatrix, evidence, pairs_within

Key = tuple[int, ...]

_SEEDS = 8
_LONGEST_KEY = 12
_SEARCHED_ROWS = 10_000
_COMPARED_CELLS = 200_000
_FINE = 8
_BANDS = 5
# How many times more often than by chance rows must match to be grouped, and for a key to need no further column.
_BEYOND_CHANCE, _FAR_BEYOND_CHANCE = 5, 30
_WEIGHTS = np.random.default_rng(0).integers(0, 2**63, 4096)


def combined(codes: np.ndarray) -> np.ndarray:
    """Number the distinct combinations of some columns' codes, from 0."""
    return pd.factorize(np.resize(_WEIGHTS, len(codes)) @ codes)[0]


class KeySearch:
    """`chance` is how often two rows agree in each column, and `fine` marks the measurements and dates."""

    def __init__(self, matrix: RowMatrix) -> None:
        self.matrix = matrix
        shares = [np.bincount(codes) / len(matrix) for codes in matrix.codes]
        self.chance = np.array([share @ share for share in shares])
        self.rarity = [np.log(share) for share in shares]
        for column, row in enumerate(np.isnan(matrix.values).argmax(axis=1)):
            if np.isnan(matrix.values[column, row]):
                self.rarity[column][matrix.codes[column, row]] = 0  # gaps come in blocks, so they tell nothing
        self.repeating = matrix.distinct < len(matrix)
        self.usable = self.repeating & (matrix.kinds != "prose")
        self.fine = self.usable & np.isin(matrix.kinds, ["number", "date"]) & (matrix.distinct >= _FINE)
        self.by_row = np.ascontiguousarray(matrix.codes.T)
        self.step = max(len(matrix) // _SEARCHED_ROWS, 1)
        self.lift, self._rows_by = cache(self._lift), cache(self._some_rows)

    def measured_keys(self) -> list[Key]:
        """Return the keys with two measurements or more in which rows match beyond chance."""
        grown = [*self._seeded, _key(self.usable)]
        grown = [key for key in dict.fromkeys(grown) if self.lift(key) >= _BEYOND_CHANCE]
        keys = [key for key in dict.fromkeys(map(self._pruned, grown)) if self.lift(key) >= _BEYOND_CHANCE]
        if keys and len(grown[0]) <= _LONGEST_KEY:
            # A row with a gap in one column can still match in the others.
            gapped = [column for column in grown[0] if np.isnan(self.matrix.values[column]).any()]
            rests = [tuple(other for other in grown[0] if other != column) for column in gapped]
            keys += [rest for rest in rests if self.lift(rest) >= _FAR_BEYOND_CHANCE]
        return list(dict.fromkeys(keys))

    def precise_keys(self) -> list[Key]:
        """Return the measurements so fine that most possible values are unused, of which yet nearly all repeat."""
        keys: list[Key] = []
        distinct = self.matrix.distinct
        for column in np.flatnonzero(self.fine & (distinct >= 30) & (2 * distinct <= len(self.matrix))):
            values = self.matrix.values[column]
            if np.mean(np.bincount(self.matrix.codes[column]) > 1) >= 0.9 and self.chance[column] * len(values) <= 20:
                gaps = np.diff(np.unique(values[~np.isnan(values)]))
                if np.median(gaps) >= 10 * gaps.min():
                    keys.append((int(column),))
        return keys

    def wide_keys(self) -> list[Key]:
        """Return the keys that span half of the row or a free text, and in which most rows have a match."""
        repeating = np.flatnonzero(self.repeating)
        starts = [repeating, *(part for part in np.array_split(repeating, 2) if len(part) > 1)]
        starts += [repeating[1::2], *np.flatnonzero(self.repeating & ~self.usable)[:_SEEDS, None]]
        starts += map(np.array, self._seeded)
        keys = []
        for start in filter(len, starts):
            rows, groups = self._sample(tuple(start.tolist()))
            if groups.max() < 0.7 * len(rows):
                observed, _ = self.agreement(rows, groups)
                stable = self.repeating & (observed > 0.9)
                if 2 * stable.sum() >= len(repeating) or (stable & ~self.usable).any():
                    keys.append(_key(stable))
        return list(dict.fromkeys(keys))

    def agreement(self, rows: np.ndarray, groups: np.ndarray) -> tuple[np.ndarray, int]:
        """Return the share of pairs within the groups of these rows that agree in each column, and how many pairs."""
        first, second = pairs_within(groups, max(_COMPARED_CELLS // len(self.chance), 100))
        agreeing = (self.by_row[rows[first]] == self.by_row[rows[second]]).sum(axis=0)
        return agreeing / max(len(first), 1), len(first)

    def rare(self, key: Sequence[int], codes: np.ndarray, patients: int) -> np.ndarray:
        """Mark the rows whose combination less than one of so many patients would have, were the columns unrelated."""
        logs = sum(self.rarity[column][row] for column, row in zip(key, codes, strict=True))
        return logs + np.log(patients) < np.log(0.5)

    @cached_property
    def _seeded(self) -> list[Key]:
        """The keys that grow from the most promising measurements."""
        fine = np.flatnonzero(self.fine)
        if len(fine) > _SEEDS:
            fine = fine[np.argsort(-self._promise(fine), kind="stable")[:_SEEDS]]
        return list(dict.fromkeys(map(self._grown, fine.tolist())))

    def _some_rows(self, column: int) -> np.ndarray:
        """In a large table, take the rows of some of a column's values, so that matching rows stay together."""
        return np.flatnonzero(self.matrix.codes[column] % self.step == 0)

    def _sample(self, key: Key) -> tuple[np.ndarray, np.ndarray]:
        """Return rows to judge a key on, and their groups."""
        rows = self._rows_by(min(key, key=self.chance.__getitem__))
        return rows, combined(self.matrix.codes[np.array(key)[:, None], rows])

    def _promise(self, columns: np.ndarray) -> np.ndarray:
        """Rank columns by how many others agree, beyond chance, in a few of the pairs that they make."""
        most = int(np.clip(15 * _COMPARED_CELLS // (len(columns) * len(self.chance)), 8, 4000))
        weights = np.where(self.usable, -np.log(self.chance), 0).astype(np.float32)
        promise = []
        for column in columns.tolist():
            rows = self._rows_by(column)
            first, second = pairs_within(self.matrix.codes[column, rows], most)
            scores = (self.by_row[rows[first]] == self.by_row[rows[second]]) @ weights - weights[column]
            promise.append((scores**2).sum() / (len(scores) + 2))
        return np.array(promise)

    def _grown(self, seed: int) -> Key:
        """Add the column in which matching rows agree most beyond chance, until there is none."""
        key = [seed]
        rows, groups = self._sample((seed,))
        while len(key) < _LONGEST_KEY:
            observed, pairs = self.agreement(rows, groups)
            bits = np.where(self.usable, pairs * evidence(observed, self.chance), 0)
            bits[key] = 0
            if bits.max() < np.log2(len(bits)) + 5:
                break
            key.append(int(bits.argmax()))
            groups = combined(np.stack([groups, self.matrix.codes[key[-1], rows]]))
        return tuple(sorted(key))

    def _pruned(self, key: Key) -> Key:
        """Drop the columns that change between a patient's rows, where the others suffice."""
        if len(key) > _LONGEST_KEY:
            return key
        for column in sorted(key, key=lambda column: -self.chance[column]):
            rest = tuple(other for other in key if other != column)
            agreement, pairs = self.agreement(*self._sample(rest))
            observed = agreement[column]
            unrelated = pairs > 50 and observed < min(2.5 * self.chance[column], self.chance[column] + 0.08)
            if len(rest) > 1 and (unrelated or (observed < 0.97 and self.lift(rest) >= _FAR_BEYOND_CHANCE)):
                key = rest
        return key

    def _lift(self, key: Key) -> float:
        """How many times more pairs of rows match in these columns than when measurements swap among similar rows."""
        if self.fine[list(key)].sum() < 2:
            return 0
        rows, groups = self._sample(key)
        if groups.max() + 4 > len(rows):
            return 0
        columns = self.underived(key)
        if self.fine[columns].sum() < 2:
            return 0
        codes = self.matrix.codes[np.array(columns)[:, None], rows]
        patients = (combined(codes).max() + 1) * self.step

        def matching(codes: np.ndarray) -> int:
            sizes = np.bincount(combined(codes)[self.rare(columns, codes, patients)])
            return int((sizes * (sizes - 1)).sum()) // 2

        swapped, random = codes.copy(), np.random.default_rng(0)
        for place in np.flatnonzero(self.fine[columns]):
            # Swapping within bands keeps most of the columns' correlation, and any liking for round numbers.
            bands = _bands(self.matrix.values[columns[place], rows])
            for band in range(_BANDS + 1):
                swapped[place, bands == band] = random.permutation(codes[place, bands == band])
        by_chance = matching(swapped)
        # A match that is not very improbable may have come up merely because many keys were tried.
        tried = len(self.chance) ** 2 * len(rows) ** 2 * float(np.prod(self.chance[columns]))
        allowance = 0.1 + min(tried, np.log2(len(self.chance)))
        return matching(codes) / (by_chance + 2 * np.sqrt(by_chance) + allowance)

    def underived(self, key: Key) -> list[int]:
        """Leave out what follows from the other columns, as a body mass index does, since it tells nothing more."""
        rows, groups = self._sample(key)
        rows = rows[np.unique(groups, return_index=True)[1][:1000]]
        columns = sorted(key, key=self.chance.__getitem__)[: 2 * _LONGEST_KEY]
        ranks = pd.DataFrame(self.matrix.values[np.array(columns)[:, None], rows].T).rank(pct=True)
        related = np.nan_to_num(ranks.corr().to_numpy())
        np.fill_diagonal(related, 1 + 1e-6)
        kept = list(range(len(columns)))

        def unexplained(place: int, among: list[int]) -> float:
            share = 1 / np.linalg.inv(related[np.ix_(among, among)]).diagonal()[among.index(place)]
            return share * len(rows) / max(len(rows) - len(among) - 2, 1)

        for place in range(len(columns)):
            measurements = [other for other in kept if other == place or self.fine[columns[other]]]
            if unexplained(place, kept) < 0.2 or unexplained(place, measurements) < (0.4 if len(rows) < 100 else 0.5):
                kept.remove(place)
        return [columns[place] for place in kept]


def _key(marked: np.ndarray) -> Key:
    return tuple(np.flatnonzero(marked).tolist())


def _bands(values: np.ndarray) -> np.ndarray:
    """Divide values at their quantiles. Gaps are one more band."""
    known = np.sort(values[~np.isnan(values)])
    edges = known[np.arange(1, _BANDS) * len(known) // _BANDS] if len(known) else known
    return np.where(np.isnan(values), _BANDS, np.searchsorted(edges, values))
