"""What a file's columns share, and how that settles a column that leaves its notation open."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa

from kmm.files.dates import parse_dates
from kmm.files.header import header_key
from kmm.files.notation import ColumnNotation, Mark, Notation, Order
from kmm.files.numbers import matches, parse_numbers

# The values of some cells under each of two notations, with a gap where a cell does not fit one.
Readings = tuple[np.ndarray, np.ndarray]
MARKS: tuple[Mark, Mark] = (".", ",")
ORDERS: tuple[Order, Order] = ("day first", "month first")
_YEAR_LAST = r"(?s).*\d\D+\d\d?\D+\d{4}.*"
_MARK_BESIDE = {",": ".", None: ".", ";": ","}

Choice = TypeVar("Choice")


def demanded(readings: Readings, notations: tuple[Choice, Choice]) -> set[Choice]:
    """Return those of the two notations without which some cell cannot be read."""
    first, second = (~pd.isna(reading) for reading in readings)
    needs = (first & ~second, second & ~first)
    return {notation for notation, cells in zip(notations, needs, strict=True) if cells.any()}


def only(choices: Collection[Choice]) -> Choice | None:
    return next(iter(choices)) if len(choices) == 1 else None


@dataclass(frozen=True, eq=False)
class Origin:
    """A file, as its columns see it.

    Attributes:
        peek: Returns some cells of all the columns.
        workbook: Whether kmm itself spelled the numbers, which a workbook stores as numbers.
        counts: Gathers what was set aside or converted.
        noted: Gathers the notation of the columns that are read.
    """

    name: str
    peek: Callable[[], pa.Array]
    separator: str | None = None
    decimal: str | None = None
    date_format: str | None = None
    usual: Notation = field(default_factory=Notation)
    workbook: bool = False
    counts: dict[str, int] = field(default_factory=dict)
    noted: dict[str, dict[str, Any]] = field(default_factory=dict)

    def usual_for(self, column: str) -> ColumnNotation:
        return self.usual.columns.get(header_key(column)) or _unknown()

    def note(self, column: str, **notation: Any) -> None:
        self.noted.setdefault(header_key(column), {}).update({key: value for key, value in notation.items() if value})

    def notation(self) -> Notation:
        columns = {name: ColumnNotation(**noted) for name, noted in sorted(self.noted.items()) if noted}
        decimals = self._decimals | {column.decimal for column in columns.values() if column.decimal}
        orders = self._orders | {column.order for column in columns.values() if column.order}
        return Notation(
            separator=self.separator, decimals=tuple(sorted(decimals)), orders=tuple(sorted(orders)), columns=columns
        )

    def decimal_for(self, column: str, mark: Mark | None) -> str | None:
        """Return the decimal mark of a column whose numbers, like 1.234, leave it open, or `None` if nothing tells.

        `mark` is the one that those numbers have.
        """
        usual = self.usual_for(column)
        same_separator = self.separator == self.usual.separator
        if mark == "." and self.workbook:
            return self.decimal or "."
        # A recipe's decimal comma describes the files of its training, not a later one that commas separate.
        if self.decimal and not (mark == "." and self.separator == "," and usual.size and not same_separator):
            return self.decimal
        usual_mark = usual.decimal or only(self.usual.decimals)
        by_size = _mark_by_size(mark, usual)
        if usual_mark and same_separator and self._decimals <= set(self.usual.decimals):
            return usual_mark if self._decimals else by_size or usual_mark
        native = mark is not None and mark == _MARK_BESIDE.get(self.separator)
        if elsewhere := only(self._decimals):
            # Where commas separate cells, a cell such as "1,2" may be a list, which proves nothing about points.
            return by_size if native and mark == "." and elsewhere == "," else elsewhere
        if not same_separator and usual.size:
            return by_size or (mark if native else usual_mark) or self._default_mark(mark)
        return usual_mark or self._default_mark(mark) or by_size

    def order_for(self, column: str) -> Order | None:
        """Return the order of a column of dates like 01/02/2024, or `None` if nothing tells."""
        usual_order = self.usual_for(column).order or only(self.usual.orders)
        if usual_order and self._orders <= set(self.usual.orders):
            return usual_order
        return only(self._orders) or usual_order

    def _default_mark(self, mark: Mark | None) -> Mark | None:
        return "." if mark == "." and self.separator != ";" else None

    @cached_property
    def _decimals(self) -> set[Mark]:
        return demanded(parse_numbers(self.peek()), MARKS)

    @cached_property
    def _orders(self) -> set[Order]:
        cells = self.peek()
        return demanded(parse_dates(cells.filter(matches(cells, _YEAR_LAST))), ORDERS)


@cache
def _unknown() -> ColumnNotation:
    return ColumnNotation()


def _mark_by_size(mark: Mark | None, usual: ColumnNotation) -> Mark | None:
    """The two readings of 1.234 differ a thousandfold, so the size of the training values can rule one out."""
    if mark is None or usual.size not in ("small", "thousands"):
        return None
    return mark if usual.size == "small" else MARKS[1 - MARKS.index(mark)]
