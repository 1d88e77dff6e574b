"""Finding one patient's rows where no column names patients: they share values that strangers would not."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

from kmm.cohorts.row_matrix import RowMatrix, pairs_within
from kmm.cohorts.stable_keys import Key, KeySearch, combined

# Groups of more rows than this are more often sites than patients.
_MANY_ROWS = 20
_FEWEST_COPIED = 20
_FEW_YEARS = 3


@dataclass(frozen=True, eq=False)
class RepeatedRows:
    """Rows that seem to be of one patient.

    Attributes:
        groups: Each row's group, as a number.
        why: What the rows of a group share, as a clause that quotes no cell.
    """

    groups: np.ndarray
    why: str


def repeats_in(matrix: RowMatrix) -> RepeatedRows | None:
    """Search for keys, the sets of columns that stay the same within a patient, and group the rows that match.

    The groups are in the order of the rows of `matrix`.
    """
    if not (matrix.distinct < len(matrix)).any():
        return None
    search = KeySearch(matrix)
    matches = {key: _matching(search, key) for key in search.measured_keys()}
    matches |= {key: groups for key in search.wide_keys() if (groups := _copies(search, key)) is not None}
    matches = matches or {key: _matching(search, key) for key in search.precise_keys()[:1]}
    people = {key: groups for key, groups in matches.items() if _are_people(search, groups)}
    if not people:
        return None
    shared = matrix.listed(min(people, key=lambda key: people[key].max()))
    return RepeatedRows(joined(*people.values()), f"they have the same {shared}, which strangers would rarely have")


def joined(*groupings: np.ndarray) -> np.ndarray:
    """Return the groups in which rows stay together if any of the groupings has them together."""
    from scipy import sparse  # slow, and most tables have nothing to join

    count = len(groupings[0])
    numbered = [np.unique(groups, return_index=True, return_inverse=True) for groups in groupings]
    leaders = np.concatenate([firsts[groups] for _, firsts, groups in numbered])
    rows = np.tile(np.arange(count), len(groupings))
    links = sparse.coo_array((np.ones(len(rows)), (rows, leaders)), (count, count))
    _, components = sparse.csgraph.connected_components(links, directed=False)
    return components


def alone(groups: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return the groups, numbered from 0, with each of the marked rows in a group of its own."""
    return pd.factorize(np.where(rows, -1 - np.arange(len(groups)), groups))[0]


def could_be_people(matrix: RowMatrix, stable: np.ndarray, likeness: np.ndarray, sizes: np.ndarray) -> bool:
    """Tell patients from sites, doctors and products, whose rows have stable values too.

    `likeness` says how far each column's agreement within groups goes from chance (0) to always (1).
    """
    if matrix.personal.any():
        # A ward may be of one sex, but hardly of one age; and over many years a patient's age changes.
        ages = likeness[matrix.personal & (matrix.distinct > 4)]
        sexes = likeness[matrix.personal & (matrix.distinct <= 4)]
        least_for_age = 0.15 if len(sexes) else 0.3
        return bool((sexes >= 0.7).all() and (ages >= least_for_age).all())
    if (sizes**2).sum() / sizes.sum() <= _MANY_ROWS:
        return True
    measured = stable & (matrix.kinds == "number") & (matrix.distinct >= min(len(sizes) / 3, 30))
    if measured.sum() >= 2 and any(_like_ages(matrix.values[column]) for column in np.flatnonzero(measured)):
        return True
    return bool(measured.sum() >= 3 and stable.mean() >= 0.6)


def _like_ages(values: np.ndarray) -> bool:
    low, high = np.nanquantile(values, [0.05, 0.95])
    return bool(15 <= low <= high - 15 and high <= 100)


def _matching(search: KeySearch, key: Key) -> np.ndarray:
    """Group the rows that match in a key, apart from those whose values are common enough for strangers."""
    codes = search.matrix.codes[list(key)]
    groups = combined(codes)
    if len(key) == 1:
        return alone(groups, np.isnan(search.matrix.values[key[0]]))
    rare = search.rare(key, codes, groups.max() + 1)
    # Where nearly everyone repeats, values are common because one patient has many rows, not because strangers do.
    if np.mean(rare & (np.bincount(groups)[groups] > 1)) > 0.6:
        rare |= ~np.isnan(search.matrix.values[list(key)]).any(axis=0)
    return alone(groups, ~rare)


def _copies(search: KeySearch, key: Key) -> np.ndarray | None:
    """Group rows by a key of any kind if most combinations repeat. Among strangers, most rare ones occur once."""
    matrix, columns = search.matrix, list(key)
    groups = combined(matrix.codes[columns])
    sizes = np.bincount(groups)
    if len(sizes) < _FEWEST_COPIED or np.mean(sizes > 1) < 0.6 or (sizes**2).sum() / sizes.sum() > _MANY_ROWS:
        return None
    if ((matrix.kinds[columns] == "prose") & (matrix.distinct[columns] > len(sizes) / 2)).any():
        return groups
    telling = _without_lookups(matrix, search.underived(key), len(sizes))
    rare = search.rare(telling, matrix.codes[telling], 10 * len(sizes))
    return groups if len(telling) > 2 and np.mean(rare & (sizes[groups] > 1)) > 0.6 else None


def _without_lookups(matrix: RowMatrix, columns: list[int], combinations: int) -> list[int]:
    """Leave out what a coarse column fixes, as a hospital fixes its region and its beds."""
    kept: list[int] = []
    for column in columns:
        coarse = [other for other in kept if 2 * matrix.distinct[other] < combinations]
        if all(combined(matrix.codes[[other, column]]).max() >= matrix.distinct[other] for other in coarse):
            kept.append(column)
    return kept


def _close_in_age(ages: np.ndarray, first: np.ndarray, second: np.ndarray) -> float:
    """How much more often than strangers these pairs are within a few years, from 0 to 1."""
    observed = np.mean(np.abs(ages[first] - ages[second]) <= _FEW_YEARS)
    chance = np.mean(np.abs(ages[first] - ages[second[::-1]]) <= _FEW_YEARS)
    return float((observed - chance) / max(1 - chance, 0.1))


def _are_people(search: KeySearch, groups: np.ndarray) -> bool:
    sizes = np.bincount(groups)
    observed, _ = search.agreement(np.arange(len(groups)), groups)
    likeness = (observed - search.chance) / (1 - search.chance)
    first, second = pairs_within(groups, 2000)
    if len(first):
        for column in np.flatnonzero(search.matrix.personal & search.fine):
            ages = search.matrix.values[column]  # patients grow older
            likeness[column] = max(likeness[column], _close_in_age(ages, first, second))
    return (sizes > 1).sum() >= 2 and could_be_people(search.matrix, likeness > 0.5, likeness, sizes[sizes > 1])
