"""Columns of numbers and gaps alone. Most columns are such, and a cast reads them without taking each cell apart."""

import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kmm.files.cells import MISSING, NO_NUMBER, without
from kmm.files.grid import STRING
from kmm.files.notation import Mark
from kmm.files.numbers import leading_zeros, matches

_FIRST_CELLS = 20
_GAPS = pa.concat_arrays([MISSING, NO_NUMBER])
_DECIMALS_OR_THOUSANDS = r"[+-]?[1-9]\d{0,2}\.\d{3}([eE].*)?"


class PlainNumbers(NamedTuple):
    """A column, read as if its mark stood for decimals.

    Attributes:
        numbers: float64, with NaN for gaps.
        mark: The point or comma in its cells, if there is one.
        unclear: Whether that mark may as well stand for thousands, as in 1.234, in every cell that has it.
        padded: How many cells have a leading zero.
    """

    numbers: np.ndarray
    mark: Mark | None = None
    unclear: bool = False
    padded: int = 0


def plain_numbers(values: pa.Array) -> PlainNumbers | None:
    """Return the column's numbers, or `None` if any cell is more than a number or a gap."""
    if values.type != STRING:
        stored = getattr(values.type, "value_type", values.type)
        numbers = _as_floats(values) if pa.types.is_primitive(stored) or pa.types.is_decimal(stored) else None
        return None if numbers is None else PlainNumbers(numbers)
    if (numbers := _as_floats(values)) is not None:
        return _described(values, numbers, ".")
    # The first cells alone rule out a long column of words.
    if len(values) > 100 * _FIRST_CELLS and _as_floats(_with_points(_without_gaps(values[:_FIRST_CELLS]))) is None:
        return None
    cells = _without_gaps(values)
    if cells.null_count == len(cells):
        return None
    if (numbers := _as_floats(cells)) is not None:
        return _described(cells, numbers, ".")
    if pc.match_substring(cells, ".").true_count or (numbers := _as_floats(cells := _with_points(cells))) is None:
        return None
    return _described(cells, numbers, ",")


def _as_floats(cells: pa.Array) -> np.ndarray | None:
    try:
        # A failed cast costs more than a good one, so a few cells go first.
        cells[:_FIRST_CELLS].cast(pa.float64(), safe=False)
        return cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    except pa.ArrowException:
        return None


def _without_gaps(values: pa.Array) -> pa.Array:
    return without(pc.utf8_trim_whitespace(values), _GAPS)


def _with_points(cells: pa.Array) -> pa.Array:
    return pc.replace_substring(cells, ",", ".")


def _described(cells: pa.Array, numbers: np.ndarray, mark: Mark) -> PlainNumbers:
    """`cells` have a point wherever the file has `mark`."""
    padded = leading_zeros(cells)
    first = [cell for cell in cells[:_FIRST_CELLS].to_pylist() if cell and "." in cell]
    if not all(re.fullmatch(_DECIMALS_OR_THOUSANDS, cell) for cell in first):
        return PlainNumbers(numbers, mark, False, padded)
    marked = cells.filter(pc.match_substring(cells, "."))
    if not len(marked):
        return PlainNumbers(numbers, None, False, padded)
    return PlainNumbers(numbers, mark, bool(matches(marked, _DECIMALS_OR_THOUSANDS).all()), padded)
