"""A table's columns as two matrices: the numbers, and a code for each category."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

import kmm
from kmm.toolkit.settings import FEW_PATIENTS, State
from kmm.toolkit.sources import columns_of

MISSING, RARE, FIRST_LEVEL = 0, 1, 2


def survey(frame: pd.DataFrame, patients: np.ndarray) -> State:
    """Return the layout of a table whose rows belong to `patients`: its numeric columns, and its common categories."""
    layout: State = {"numbers": [], "categories": {}}
    for name, dtype in sorted(frame.dtypes.items()):
        if dtype.kind in "fiub":
            layout["numbers"].append(name)
            continue
        codes, values = frame[name].array.factorize()
        pairs = pd.unique((patients.astype(np.int64) * len(values) + codes)[codes >= 0])
        holders = np.bincount(pairs % max(len(values), 1), minlength=len(values))
        common = sorted(values[holders >= FEW_PATIENTS].tolist())
        layout["categories"][name] = {level: code for code, level in enumerate(common, FIRST_LEVEL)}
    return layout


def by_column(what: str, names: Sequence[str], marked: np.ndarray) -> dict[str, int]:
    """Count the marked cells of each column that has any."""
    counts = marked.sum(axis=0).tolist()
    return {f"{name}: {what}": count for name, count in zip(names, counts, strict=True) if count}


def spell(level: str | float) -> str:
    """Return a category as text, also when a file holds only levels that look like numbers."""
    return level if isinstance(level, str) else f"{level:.15g}"


def read(frame: pd.DataFrame, layout: State) -> tuple[np.ndarray, np.ndarray]:
    """Return the float64 numbers, NaN where missing or infinite, and the int32 codes. An absent column is missing."""
    numbers = np.full((len(frame), len(layout["numbers"])), np.nan, order="F")
    codes = np.full((len(frame), len(layout["categories"])), MISSING, np.int32, order="F")
    columns = columns_of(frame)
    for place, name in enumerate(layout["numbers"]):
        if name in columns:
            try:
                numbers[:, place] = columns[name]
            except ValueError:
                raise kmm.KmmError(
                    f"Column {name!r} held numbers in training, but holds text here. Correct or blank those cells."
                ) from None
    for place, (name, levels) in enumerate(sorted(layout["categories"].items())):
        if name in columns:
            positions, values = frame[name].array.factorize()
            known = [levels.get(spell(value), RARE) for value in values.tolist()]
            codes[:, place] = np.array([*known, MISSING])[positions]  # a gap's position is -1
    numbers[np.isinf(numbers)] = np.nan
    return numbers, codes
