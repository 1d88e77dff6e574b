"""Finding repeated patients by content: the column that names them, and rows that belong together without one."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from kmm.cohorts.repeated_rows import RepeatedRows, alone, could_be_people, joined, repeats_in
from kmm.cohorts.row_matrix import RowMatrix, evidence, matrix_of, pairs_within
from kmm.files.table import RawTable

_FEWEST_PATIENTS = 5
_MOST_CANDIDATES = 24
_MOST_PAIRS = 2000
_STABLE, _CONSTANT = 0.5, 0.95


@dataclass(frozen=True)
class PatientColumn:
    """A column whose values seem to name patients, as `patient_columns` returns it.

    Attributes:
        name: The column's name.
        why: The evidence, as a clause that quotes no cell.
        certain: False if it may as well name wards or doctors.

    Example:
        >>> import pandas as pd
        >>> from kmm.toolkit.sources import read_table
        >>> people = pd.read_csv("patients.csv", usecols=["patient_id", "age", "sex"])
        >>> column = patient_columns(read_table(pd.concat([people, people])))[0]
        >>> column.name, column.certain
        ('patient_id', True)
    """

    name: str
    why: str
    certain: bool


@dataclass(frozen=True, eq=False)
class Patients:
    """Each row's group by what was known and by `column`, and the `repeats` that join those groups further."""

    groups: np.ndarray
    column: PatientColumn | None
    repeats: RepeatedRows | None


def patient_columns(table: RawTable, skip: Collection[str] = ()) -> list[PatientColumn]:
    """Return the columns that name repeated patients, best first.

    Args:
        table: The samples, from `read_table`.
        skip: The columns to ignore. The outcome's must be among them.

    Example:
        >>> import numpy as np
        >>> import pandas as pd
        >>> from kmm.toolkit.sources import read_table
        >>> people = pd.DataFrame({"nr": range(60), "age": np.random.default_rng(0).integers(20, 90, 60)})
        >>> [column.name for column in patient_columns(read_table(pd.concat([people, people])))]
        ['nr']
    """
    return patient_columns_in(matrix_of(table, skip))


def find_patients(table: RawTable, skip: Collection[str], known: np.ndarray) -> Patients:
    """Join groups of rows wherever a column or their values show one patient.

    Args:
        table: The samples, from `read_table`.
        skip: The columns to ignore. The outcome's must be among them.
        known: Each row's group so far, numbered from 0.

    Returns:
        Each row's group as `groups`, the `column` that joined some, and the `repeats` that join them further.

    Example:
        >>> import numpy as np
        >>> import pandas as pd
        >>> from kmm.toolkit.sources import read_table
        >>> people = pd.DataFrame({"nr": range(60), "age": np.random.default_rng(0).integers(20, 90, 60)})
        >>> find_patients(read_table(pd.concat([people, people])), [], np.arange(120)).column.name
        'nr'
    """
    everyone = matrix_of(table, skip)
    groups, chosen = known[everyone.positions], None
    while True:
        # One row stands for each group, so that only what is not yet known counts as a repeat.
        _, firsts, groups = np.unique(groups, return_index=True, return_inverse=True)
        matrix = everyone if len(firsts) == len(everyone) else everyone.take(firsts)
        best = next((column for column in patient_columns_in(matrix) if column.certain), None)
        if best is None or everyone.names.count(best.name) > 1:
            break
        place = everyone.names.index(best.name)
        by_column = alone(everyone.codes[place], np.isnan(everyone.values[place]))
        groups = joined(groups, by_column)
        chosen = best
    groups = groups[np.argsort(everyone.positions)]
    if repeats := repeats_in(matrix):
        among_all = np.arange(len(groups)) + len(matrix)
        among_all[matrix.positions] = repeats.groups
        repeats = replace(repeats, groups=joined(groups, among_all))
    return Patients(groups, chosen, repeats)


def patient_columns_in(matrix: RowMatrix) -> list[PatientColumn]:
    judged = {column: verdict for column in _candidates(matrix) if (verdict := _judge(matrix, column))}

    def merit(column: int) -> tuple[bool, int, bool]:
        """A patient's column holds more rows together than that of their stays, and a number beats a name."""
        holds = sum(_holds_together(matrix, column, other) for other in judged if judged[other].certain)
        return judged[column].certain, holds, matrix.kinds[column] == "number"

    return [judged[column] for column in sorted(judged, key=merit, reverse=True)]


def _holds_together(matrix: RowMatrix, column: int, other: int) -> bool:
    """Say whether `other` only divides the groups of `column`, and more than a few namesakes would."""
    first, second = pairs_within(matrix.codes[other], _MOST_PAIRS)
    together = np.mean(matrix.codes[column, first] == matrix.codes[column, second])
    return bool(together > 0.99 and matrix.distinct[other] > 1.3 * matrix.distinct[column])


def _candidates(matrix: RowMatrix) -> list[int]:
    repeating = (matrix.distinct >= _FEWEST_PATIENTS) & (matrix.distinct <= len(matrix) - 3) & ~matrix.personal
    possible = np.flatnonzero(repeating & np.isin(matrix.kinds, ["number", "label"]))
    values = matrix.values[possible]
    fractional = (values > np.floor(values)).any(axis=1)
    columns = possible[~fractional & (np.isnan(values).mean(axis=1) < 0.5)].tolist()
    if len(columns) <= _MOST_CANDIDATES:
        return columns
    by_row = np.ascontiguousarray(matrix.codes[:, :5000].T)
    weights = np.log(matrix.distinct, dtype=np.float32)

    def first_look(column: int) -> float:
        first, second = pairs_within(by_row[:, column], 12)
        agreements = (by_row[first] == by_row[second]).sum(axis=0)
        stable = agreements >= 0.7 * max(len(first), 3)
        return float(stable @ weights)

    return sorted(columns, key=first_look, reverse=True)[:_MOST_CANDIDATES]


def _judge(matrix: RowMatrix, column: int) -> PatientColumn | None:
    """Compare rows of one value with rows of neighbouring values, which share whatever merely goes with the column."""
    rows = np.flatnonzero(~np.isnan(matrix.values[column]))
    levels, firsts, groups, sizes = np.unique(
        matrix.values[column, rows], return_index=True, return_inverse=True, return_counts=True
    )
    if (sizes > 1).sum() < 3 or len(sizes) < _FEWEST_PATIENTS:
        return None
    if sizes.max() > max(0.1, 2 / len(sizes)) * len(rows):  # too many rows for one patient
        return None
    if matrix.kinds[column] == "number" and _like_a_measurement(levels, likeness=1):  # however the rest agree
        return None
    first, second = pairs_within(groups, _MOST_PAIRS)
    # Which of its neighbours a row is compared with changes from pair to pair.
    step = np.resize([1, -1, 2, -2], len(first))
    neighbours = firsts[(groups[first] + step) % len(sizes)]
    own = matrix.values.take(rows[first], axis=1)
    within, between = (np.abs(own - matrix.values.take(rows[others], axis=1)) for others in (second, neighbours))
    likeness, bits = _likeness(within, between, matrix.kinds == "number")
    # Labels that go one to one with the column, and copies of it, are only other names for it.
    aliases = np.isin(matrix.kinds, ["label", "prose"]) & (matrix.distinct > max(len(sizes) / 2, 10))
    aliases |= (own == own[column]).mean(axis=1) > 0.2
    beyond_chance = bits * (~np.isnan(within)).sum(axis=1) > np.log2(len(matrix.names)) + 14
    stable = (likeness >= _STABLE) & beyond_chance & ~aliases
    if not stable.any() or not could_be_people(matrix, stable, likeness, sizes):
        return None
    measured = stable & np.isin(matrix.kinds, ["number", "date"]) & (matrix.distinct >= min(20, len(sizes) / 2))
    telling = (stable & matrix.personal).any() or (measured.any() and bits[stable].sum() >= 3) or stable.sum() >= 3
    telling |= (likeness[stable] >= _CONSTANT).sum() >= 2 and len(sizes) >= 50 and sizes.mean() <= 6
    if not telling or (matrix.kinds[column] == "number" and _like_a_measurement(levels, likeness[stable].max())):
        return None
    why = (
        f"its {len(sizes):,} values repeat over {len(rows):,} rows, and rows with one value agree in "
        f"{matrix.listed(np.flatnonzero(stable))} far more often than other rows do"
    )
    certain = stable.sum() > 1 or (stable & matrix.personal).any() or likeness[stable].max() >= _CONSTANT
    return PatientColumn(matrix.names[column], why, bool(certain))


def _likeness(within: np.ndarray, between: np.ndarray, numeric: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return, for each column, how far agreement within groups goes from chance (0) to always (1), and its evidence.

    Numbers also agree if they are closer than most neighbours are, since ages and weights drift.
    """
    known_within, known_between = (np.maximum((~np.isnan(gaps)).sum(axis=1), 1) for gaps in (within, between))
    close = np.nan_to_num(np.sort(between, axis=1)[np.arange(len(between)), known_between // 4])
    likeness, bits = np.zeros(len(within)), np.zeros(len(within))
    for tolerance in (0.0, np.where(numeric, close, 0)[:, None]):
        observed = (within <= tolerance).sum(axis=1) / known_within
        chance = ((between <= tolerance).sum(axis=1) + 1) / (known_between + 2)
        likeness = np.maximum(likeness, (observed - chance) / (1 - chance))
        bits = np.maximum(bits, evidence(observed, chance))
    return likeness, bits


def _like_a_measurement(levels: np.ndarray, likeness: float) -> bool:
    """A measurement in whole numbers repeats with its patient too. But it bunches, and strangers share its values.

    `likeness` is that of the most stable other column.
    """
    span = levels[-1] - levels[0] + 1
    if levels[-1] < 300:  # small numbers name patients only if they count them
        counted = len(levels) == span or (0 <= levels[0] <= 10 and len(levels) >= span / 2)
        needed = _STABLE if levels[0] in (0, 1) and span >= 20 else _CONSTANT
        return bool(not counted or likeness < needed)
    _, step_counts = np.unique(np.diff(levels), return_counts=True)
    regular = step_counts.max() / (len(levels) - 1)
    if levels[-1] >= 100_000 or regular >= 0.9:
        return False
    evenly = regular >= 0.5 or np.ptp(np.quantile(levels, [0.25, 0.75])) >= 0.4 * span
    return likeness < _CONSTANT or not (evenly or (likeness > 0.995 and len(levels) >= 100))
