"""Applying what a recipe or a statistical package declares about a column: codes for missing, and value labels."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kmm.files.cells import one_spelling, translate
from kmm.files.column import Column
from kmm.files.grid import STRING
from kmm.files.notation import ColumnNotation
from kmm.files.numbers import parse_numbers, spell


def with_declarations(column: Column, codes: Collection[object], declared: ColumnNotation | None) -> Column:
    """Return the column with its value labels, and with its codes for missing blanked and counted.

    `codes` are the recipe's, and `declared` is what the file says. A file that says nothing, such as a CSV export,
    takes the declarations of the training data.
    """
    usual = column.origin.usual_for(column.name)
    if declared is None:
        declared = usual
    else:
        column.origin.note(column.name, missing=declared.missing, missing_ranges=declared.missing_ranges)
    if declared.value_labels and not usual.coded:
        column = replace(column, value_labels=declared.value_labels)
    spelled = [spell(code).strip() for code in (*codes, *declared.missing)]
    if not (spelled or declared.missing_ranges) or pa.types.is_nested(column.values.type):
        return column

    wanted = _comparable(pa.array(spelled, STRING))
    wanted_numbers = _sure_numbers(wanted, parse_numbers(wanted)[0])
    cells = column.distinct.dictionary
    numbers = _sure_numbers(cells, np.nan)
    blank = np.isin(numbers, wanted_numbers) | np.asarray(pc.is_in(_comparable(cells), wanted))
    if declared.value_labels:
        blank |= np.asarray(pc.is_in(_comparable(translate(cells, declared.value_labels)), wanted))
    for lowest, highest in declared.missing_ranges:
        blank |= (lowest <= numbers) & (numbers <= highest)
    blank = (blank & np.asarray(pc.not_equal(cells, "")))[np.asarray(column.distinct.indices)]
    if blank.any():
        column.origin.counts[f"{column.name}: declared codes for missing, read as missing"] = int(blank.sum())
    values = column.values.take(pa.array(np.arange(len(blank)), mask=blank))
    return replace(column, values=values, missing_numbers=tuple(wanted_numbers[~np.isnan(wanted_numbers)]))


def _comparable(cells: pa.Array) -> pa.Array:
    """Return one spelling of each cell, in which a date at midnight is that date."""
    return pc.replace_substring_regex(one_spelling(cells), r"[ t]00:00(:00(\.0+)?)?$", "")


def _sure_numbers(cells: pa.Array, otherwise: np.ndarray | float) -> np.ndarray:
    """Return the cells as numbers, and `otherwise` where that depends on the decimal mark."""
    with_point, with_comma = parse_numbers(cells)
    least, most = np.fmin(with_point, with_comma), np.fmax(with_point, with_comma)
    return np.where(least == most, least, otherwise)
