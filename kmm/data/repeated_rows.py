"""Finding one patient's rows where no column names patients: they share values that strangers would not."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from kmm.data.cells import Cells, evidence, pairs_within

_SEEDS = 8
_LONGEST_KEY = 12
_COMPARED_CELLS = 300_000
_MANY_ROWS = 20
_FINE = 8
_BANDS = 4
# How many times more often than by chance rows must match to be grouped, and for a key to need no further column.
_BEYOND_CHANCE, _FAR_BEYOND_CHANCE = 5, 30


@dataclass(frozen=True, eq=False)
class RepeatedRows:
    """Each row's group as a number, and a sentence on what groups share, which quotes no cell."""

    groups: np.ndarray
    why: str


def repeats_in(cells: Cells) -> RepeatedRows | None:
    """Search for keys, the sets of columns that stay the same within a patient, and group the rows that match."""
    repeating = np.flatnonzero(cells.distinct < len(cells))
    if not len(repeating):
        return None
    search = _Search(cells, repeating)
    matches = {key: groups for key in search.likely_keys() if (groups := search.patients(key)) is not None}
    if (copies := search.copies()) is not None:
        matches[tuple(repeating)] = copies
    if not matches:
        return None
    groups = np.empty(len(cells), int)
    groups[cells.positions] = joined(*matches.values())
    shared = cells.listed(min(matches, key=lambda key: len(np.unique(matches[key]))))
    return RepeatedRows(groups, f"they have the same {shared}, which strangers would rarely have")


def joined(*groupings: np.ndarray) -> np.ndarray:
    """Return the groups in which rows stay together if any of the groupings, numbered from 0, has them together."""
    count = len(groupings[0])
    leaders = np.concatenate([np.unique(groups, return_index=True)[1][_renumbered(groups)] for groups in groupings])
    rows = np.tile(np.arange(count), len(groupings))
    return connected_components(coo_array((np.ones(len(rows)), (rows, leaders)), (count, count)), directed=False)[1]


def could_be_people(cells: Cells, stable: np.ndarray, likeness: np.ndarray, sizes: np.ndarray) -> bool:
    """Tell patients from sites, doctors and products, whose rows have stable values too."""
    if cells.personal.any():
        return bool(likeness[cells.personal].min() >= 0.3 or likeness[cells.personal].max() >= 0.9)
    if (sizes**2).sum() / sizes.sum() <= _MANY_ROWS:
        return True
    measured = stable & (cells.kinds == "number") & (cells.distinct >= len(sizes) / 3)
    return bool(len(sizes) >= 10 and measured.sum() >= 2 and stable.mean() >= 0.5)


def _renumbered(groups: np.ndarray) -> np.ndarray:
    return np.unique(groups, return_inverse=True)[1]


def _combined(codes: np.ndarray) -> np.ndarray:
    """Number the distinct combinations of some columns' codes."""
    weights = np.random.default_rng(0).integers(0, 2**63, len(codes))
    return pd.factorize(sum(weight * column for weight, column in zip(weights, codes.astype(np.int64), strict=True)))[0]


class _Search:
    def __init__(self, cells: Cells, repeating: np.ndarray) -> None:
        self.cells, self.repeating = cells, repeating
        self.shares = [np.bincount(codes) / len(cells) for codes in cells.codes]
        self.rarity = [np.log(shares) for shares in self.shares]
        for column, row in enumerate(np.isnan(cells.values).argmax(axis=1)):
            if np.isnan(cells.values[column, row]):
                self.rarity[column][cells.codes[column, row]] = 0  # gaps come in blocks, so they tell nothing
        self.chance = np.array([shares @ shares for shares in self.shares])
        self.usable = (cells.distinct < len(cells)) & (cells.kinds != "prose")
        self.fine = self.usable & np.isin(cells.kinds, ["number", "date"]) & (cells.distinct >= _FINE)
        self.by_row = np.ascontiguousarray(cells.codes.T)

    def agreement(self, groups: np.ndarray) -> tuple[np.ndarray, int]:
        """Return the share of pairs within groups that agree in each column, and the number of pairs."""
        first, second = pairs_within(groups, max(_COMPARED_CELLS // len(self.chance), 100))
        return (self.by_row[first] == self.by_row[second]).sum(axis=0) / max(len(first), 1), len(first)

    def groups(self, key: list[int] | tuple[int, ...]) -> np.ndarray:
        return _combined(self.cells.codes[list(key)])

    def likely_keys(self) -> list[tuple[int, ...]]:
        fine = np.flatnonzero(self.fine)
        if len(fine) > _SEEDS:
            fine = fine[np.argsort(-self._promise(fine), kind="stable")[:_SEEDS]]
        grown = dict.fromkeys(
            [*(self._grown(seed) for seed in fine.tolist()), tuple(np.flatnonzero(self.usable).tolist())]
        )
        return list(dict.fromkeys(self._pruned(key) for key in grown if self.lift(key) >= _BEYOND_CHANCE))

    def _promise(self, columns: np.ndarray) -> np.ndarray:
        """Rank columns by how many others agree, beyond chance, in a few of the pairs that they make."""
        most = max(10 * _COMPARED_CELLS // (len(columns) * len(self.chance)), 8)
        weights, promise = np.where(self.usable, -np.log(self.chance), 0).astype(np.float32), []
        for column in columns:
            first, second = pairs_within(self.cells.codes[column], min(most, 4000))
            scores = (self.by_row[first] == self.by_row[second]) @ weights - weights[column]
            promise.append((scores**2).sum() / (len(scores) + 2))
        return np.array(promise)

    def _grown(self, seed: int) -> tuple[int, ...]:
        """Add the column in which matching rows agree most beyond chance, until there is none."""
        key, groups = [seed], self.cells.codes[seed]
        while len(key) < _LONGEST_KEY:
            observed, pairs = self.agreement(groups)
            bits = np.where(self.usable, pairs * evidence(observed, self.chance), 0)
            bits[key] = 0
            if bits.max() < np.log2(len(bits)) + 5:
                break
            key.append(int(bits.argmax()))
            groups = _combined(np.stack([groups, self.cells.codes[key[-1]]]))
        return tuple(sorted(key))

    def _pruned(self, key: tuple[int, ...]) -> tuple[int, ...]:
        """Drop the columns that change between a patient's rows, where the others suffice."""
        for column in sorted(key, key=lambda column: -self.chance[column]) if len(key) <= _LONGEST_KEY else ():
            rest = tuple(other for other in key if other != column)
            observed = self.agreement(self.groups(rest))[0][column]
            needed = _FAR_BEYOND_CHANCE if observed > 2 * self.chance[column] else _BEYOND_CHANCE
            if observed < 0.97 and self.lift(rest) >= needed:
                key = rest
        return key

    def rare(self, key: list[int] | tuple[int, ...], codes: np.ndarray, patients: int) -> np.ndarray:
        """Mark the rows whose combination less than one of so many patients would have, were the columns unrelated."""
        logs = sum(self.rarity[column][row] for column, row in zip(key, codes, strict=True))
        return logs + np.log(patients) < np.log(0.5)

    def lift(self, key: tuple[int, ...]) -> float:
        """How many times more pairs of rows match in these columns than when measurements swap among similar rows."""
        if self.fine[list(key)].sum() < 2 or self.groups(key).max() + 4 > len(self.cells):
            return 0
        columns = self._underived(key)
        if self.fine[columns].sum() < 2:
            return 0
        codes = self.cells.codes[columns]
        patients = _combined(codes).max() + 1

        def matching(codes: np.ndarray) -> int:
            sizes = np.bincount(_combined(codes)[self.rare(columns, codes, patients)])
            return int((sizes * np.minimum(sizes - 1, _MANY_ROWS)).sum()) // 2

        swapped, random = codes.copy(), np.random.default_rng(0)
        for row, column in enumerate(columns):
            if self.fine[column]:
                # Swapping within bands keeps most of the columns' correlation, and any liking for round numbers.
                bands = self._bands(column)
                for band in range(_BANDS + 1):
                    swapped[row, bands == band] = random.permutation(codes[row, bands == band])
        by_chance = matching(swapped)
        floor = min(1.0, 1e4 * len(self.cells) ** 2 * float(np.prod(self.chance[columns]))) + 0.1
        return matching(codes) / (by_chance + floor + np.sqrt(by_chance))

    def _bands(self, column: int) -> np.ndarray:
        values = self.cells.values[column]
        known = values[~np.isnan(values)][:2000]
        edges = np.quantile(known, np.arange(1, _BANDS) / _BANDS)
        return np.where(np.isnan(values), _BANDS, np.searchsorted(edges, values))

    def _underived(self, key: tuple[int, ...]) -> list[int]:
        """Leave out what follows from the other columns, as a body mass index does, since it tells nothing more."""
        columns = sorted(key, key=lambda column: self.chance[column])[: 2 * _LONGEST_KEY]
        rows = np.flatnonzero(~pd.Series(self.groups(columns)[:2000]).duplicated())
        ranks = pd.DataFrame(self.cells.values[columns][:, rows].T).rank(pct=True)
        related = np.nan_to_num(ranks.corr().to_numpy()) * (1 - np.eye(len(columns))) + np.eye(len(columns))
        kept = list(range(len(columns)))
        for place in range(len(columns)):
            unexplained = 1 / np.linalg.inv(related[np.ix_(kept, kept)] + 1e-6 * np.eye(len(kept))).diagonal()
            allowance = len(rows) / max(len(rows) - len(kept), 1)
            if unexplained[kept.index(place)] * allowance < (0.7 if len(kept) == 2 else 0.2):
                kept.remove(place)
        return [columns[place] for place in kept]

    def patients(self, key: tuple[int, ...]) -> np.ndarray | None:
        """Group the rows that match in a key, unless the groups are more like sites than like people."""
        groups = self.groups(key)
        likeness = (self.agreement(groups)[0] - self.chance) / (1 - self.chance)
        rare = self.rare(key, self.cells.codes[list(key)], groups.max() + 1)
        sizes = np.bincount(groups[rare])
        if (sizes > 1).sum() < 2 or not could_be_people(self.cells, likeness > 0.5, likeness, sizes[sizes > 0]):
            return None
        return np.where(rare, groups, len(groups) + np.arange(len(groups)))

    def copies(self) -> np.ndarray | None:
        """Group whole rows if most rare ones repeat. Among strangers, most rare rows and wordings occur once."""
        groups = self.groups(self.repeating.tolist())
        count = groups.max() + 1
        if not _MANY_ROWS <= count <= 0.7 * len(groups):
            return None
        wordy = (self.cells.kinds[self.repeating] == "prose") & (self.cells.distinct[self.repeating] > count / 2)
        rare = wordy.any() | self.rare(self.repeating.tolist(), self.cells.codes[self.repeating], 10 * count)
        sizes = np.bincount(groups[rare])
        sizes = sizes[sizes > 0]
        if len(sizes) < count / 2 or np.mean(sizes > 1) < 0.6 or sizes.mean() > _MANY_ROWS / 2:
            return None
        return np.where(rare, groups, len(groups) + np.arange(len(groups)))
