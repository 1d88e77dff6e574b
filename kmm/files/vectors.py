"""Features that were computed elsewhere: a vector in each row of a table."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from kmm.base.errors import KmmError
from kmm.files.column import Column
from kmm.files.grid import STRING
from kmm.files.header import header_key
from kmm.files.table import RawTable, read_table
from kmm.recipe.inputs import Vectors

# Checking a value takes ten times the memory of holding it.
_VALUES_AT_ONCE = 1 << 20


def read_vectors(path: Path, spec: Vectors, keys: Sequence[str]) -> tuple[pd.DataFrame, np.ndarray]:
    """Read a file of vectors, without its rows that have none.

    Args:
        path: The file.
        spec: The input, which may name the vector's columns.
        keys: Columns that say whom a row belongs to.

    Returns:
        Those of `keys` that the file has, as text, and a float32 matrix.

    Raises:
        KmmError: If a vector is incomplete, or holds something other than numbers.

    Example:
        >>> keys, matrix = read_vectors(Path("labs.csv"), Vectors(), ["patient_id", "code"])
        >>> keys.shape, matrix.shape
        ((600, 2), (600, 1))
    """
    table = read_table(path, [*keys, *spec.columns])
    matrix = vectors_of(table, spec, keys)
    filled = ~np.isnan(matrix[:, 0])
    frame = pd.DataFrame({key: table[key].ids() for key in keys if key in table}, index=range(len(table)))
    return frame[filled].reset_index(drop=True), matrix if filled.all() else matrix[filled]


def vector_columns(table: RawTable, spec: Vectors, keys: Sequence[str]) -> list[str]:
    """Return the columns that make up a vector: those that `spec` names, or else all but `keys` and the times.

    Args:
        table: The table of vectors.
        spec: The input, which may name the vector's columns.
        keys: Columns that say whom a row belongs to.

    Raises:
        KmmError: If no column is left.

    Example:
        >>> vector_columns(read_table(Path("labs.csv")), Vectors(), ["patient_id", "code"])
        ['value']
    """
    others = {"", *(header_key(name) for name in (*keys, spec.time, spec.available, "Unnamed: 0") if name)}
    names = spec.columns or sorted((name for name in table.header if header_key(name) not in others), key=_natural)
    if not names:
        raise KmmError(f"{table.name} has no columns beside its keys and times. Add the vectors' columns.")
    return list(names)


def vectors_of(table: RawTable, spec: Vectors, keys: Sequence[str]) -> np.ndarray:
    """Return a float32 matrix, with NaN in the rows that have no vector. `keys` are never part of a vector.

    Args:
        table: The table of vectors.
        spec: The input, which may name the vector's columns.
        keys: Columns that say whom a row belongs to.

    Raises:
        KmmError: If a vector is incomplete, or holds something other than numbers.

    Example:
        >>> vectors_of(read_table(Path("labs.csv")), Vectors(), ["patient_id", "code"]).shape
        (600, 1)
    """
    names = vector_columns(table, spec, keys)
    blocks = [_block(table[name]) for name in names]
    matrix = np.concatenate(blocks, axis=1) if len(blocks) > 1 else blocks[0]
    filled = ~np.isnan(matrix).all(axis=1)
    for name, block in zip(names, blocks, strict=True):
        table[name].refuse(
            filled & np.isnan(block).any(axis=1),
            "a value of this vector is missing or infinite. Fill it in, or leave the whole vector empty.",
        )
    return matrix


def _natural(name: str) -> str:
    """Order `f2` before `f10`, so that the order of the file's columns does not matter."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(12), header_key(name))


def _block(column: Column) -> np.ndarray:
    """Return a column of numbers, or of lists of numbers, as a matrix."""
    lists = column.values
    if lists.type == STRING and pc.any(pc.starts_with(lists, "[")).as_py():
        inside = pc.utf8_trim(pc.replace_substring(lists, ",", " "), "[] \r\n")
        lists = pc.utf8_split_whitespace(pc.if_else(pc.equal(inside, ""), None, inside))
    if not hasattr(lists, "value_lengths"):
        numbers = column.numbers("Correct it, or name the vector's columns under columns.")
        return numbers.astype(np.float32)[:, None]
    lengths = np.asarray(lists.value_lengths().fill_null(0))
    width = int(np.bincount(lengths[lengths > 0], minlength=2)[1:].argmax()) + 1
    column.refuse((lengths > 0) & (lengths != width), f"this list does not have {width} numbers, as the others do.")
    block = np.full((len(lengths), width), np.nan, np.float32)
    rows_at_once = max(1, _VALUES_AT_ONCE // width)
    for start in range(0, len(lengths), rows_at_once):
        some = slice(start, start + rows_at_once)
        items = replace(column, values=lists[some].flatten(), rows=np.repeat(column.rows[some], lengths[some]))
        block[some][lengths[some] > 0] = items.numbers().reshape(-1, width)
    return block
