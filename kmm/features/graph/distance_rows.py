"""The rows that distances between samples are measured on, computed a block at a time."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pandas as pd
from scipy import sparse

from kmm.base.errors import KmmError, suggest
from kmm.base.state import State
from kmm.base.text import TEXT
from kmm.cohorts.cohort import Cohort
from kmm.cohorts.prepared import Array, Lazy, Prepared, gather

_BLOCK_VALUES = 1 << 19


def blocks(rows: np.ndarray, width: int) -> Iterator[np.ndarray]:
    """Yield the row numbers in pieces small enough to hold densely. There is always one, if only an empty one."""
    size = max(64, _BLOCK_VALUES // max(width, 1))
    for start in range(0, max(len(rows), 1), size):
        yield rows[start : start + size]


def fingerprints(items: Iterable[bytes]) -> np.ndarray:
    """Return a 64-bit hash of each item that is the same in every process."""
    return np.frombuffer(b"".join(hashlib.blake2b(item, digest_size=8).digest() for item in items), "<i8")


def row_fingerprints(features: Array) -> np.ndarray:
    """Return a hash of each row's values. Adding zero makes -0 and 0 one value."""
    rows = blocks(np.arange(features.shape[0]), features.shape[1])
    return fingerprints(row.tobytes() for block in rows for row in gather(features, block) + 0.0)


def step_values(prepared: Prepared) -> Array:
    """Return the one array that an input in the form of tokens has."""
    [values] = prepared.arrays.values()
    return values


def mean_steps(prepared: Prepared) -> Lazy:
    """Return each sample's mean over its steps, or zeros if it has none."""
    values = step_values(prepared)

    def fetch(samples: np.ndarray) -> np.ndarray:
        steps, offsets = prepared.positions(samples)
        if not len(steps):
            return np.zeros((len(samples), values.shape[1]), np.float32)
        sums = sparse.csr_array((np.ones(len(steps), np.float32), np.arange(len(steps)), offsets)) @ values[steps]
        return gather(sums, np.arange(len(samples))) / np.maximum(np.diff(offsets), 1, dtype=np.float32)[:, None]

    return Lazy((len(prepared), values.shape[1]), np.float32, fetch)


def fit_columns(cohort: Cohort, names: Sequence[str]) -> State:
    """Learn each attribute's `categories` or, for numbers and dates, the `median` that fills its gaps."""
    columns: State = {}
    for name in sorted(names):
        column = _column(cohort, name)
        if pd.api.types.is_numeric_dtype(column) or pd.api.types.is_datetime64_any_dtype(column):
            numbers = _numbers(cohort, name)
            known = numbers[np.isfinite(numbers)]
            columns[name] = {"median": float(np.median(known)) if len(known) else 0.0}
        else:
            columns[name] = {"categories": sorted(column.dropna().astype(TEXT).unique())}
    return columns


def column_rows(columns: State, cohort: Cohort) -> tuple[Lazy, dict[str, int]]:
    """Return the numbers and one-hot categories, and what was filled. A missing or unseen category is all zeros."""
    counts: Counter[str] = Counter()
    parts = []
    for name, fitted in sorted(columns.items()):
        if "median" in fitted:
            numbers = _numbers(cohort, name)
            known = np.isfinite(numbers)
            counts["graph features: missing numbers filled with the training median"] += int((~known).sum())
            parts.append(sparse.csr_array(np.where(known, numbers, fitted["median"])[:, None]))
        else:
            codes = _codes(_column(cohort, name), fitted["categories"])
            [known] = np.nonzero(codes >= 0)
            counts["graph features: categories missing or unseen in training"] += len(codes) - len(known)
            shape = (len(codes), max(len(fitted["categories"]), 1))
            parts.append(sparse.csr_array((np.ones(len(known)), (known, codes[known])), shape))
    matrix = sparse.hstack(parts, format="csr")
    return Lazy(matrix.shape, np.float64, lambda rows: gather(matrix, rows)), dict(counts)


def _column(cohort: Cohort, name: str) -> pd.Series:
    if name not in cohort.attributes:
        choices = suggest(name, cohort.attributes.columns)
        raise KmmError(f"graph.features: {cohort.origin} has no column {name!r}. {choices}")
    return cohort.attributes[name]


def _numbers(cohort: Cohort, name: str) -> np.ndarray:
    column = _column(cohort, name)
    if pd.api.types.is_datetime64_any_dtype(column):
        column = (column - pd.Timestamp(0, tz=column.dt.tz)) / pd.Timedelta(days=1)
    numbers = pd.to_numeric(column, errors="coerce").to_numpy(np.float64, na_value=np.nan)
    wrong = np.isnan(numbers) & column.notna().to_numpy()
    if wrong.any():
        raise KmmError(
            f"{cohort.place(int(wrong.argmax()), name)}: this graph feature held numbers in training, but here it is "
            "text. Mend the cell or leave it empty."
        )
    return numbers


def _codes(column: pd.Series, categories: Sequence[str]) -> np.ndarray:
    """Return each cell's category, or -1. A number finds its category however it is spelt, as `1` finds `01`."""
    keys = pd.Series(categories, dtype=TEXT)
    numbers = pd.to_numeric(keys, errors="coerce").astype(np.float64).dropna().drop_duplicates()
    cells = pd.to_numeric(column, errors="coerce").astype(np.float64)
    by_number = np.append(numbers.index, -1)[pd.Index(numbers).get_indexer(cells)]
    by_text = pd.Index(keys).get_indexer(column.astype(TEXT))
    return np.where(by_text >= 0, by_text, by_number)
