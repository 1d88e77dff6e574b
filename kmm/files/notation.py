"""How a file writes its values, kept so that a row on its own is read as it was among the others."""

from typing import Literal

import numpy as np
from pydantic import BaseModel, ConfigDict

Mark = Literal[".", ","]
Size = Literal["small", "thousands", "other"]
Order = Literal["day first", "month first"]


class ColumnNotation(BaseModel):
    """How one column is written.

    Attributes:
        decimal: The decimal mark, if the column showed or needed one.
        size: "small" if all numbers are below 100, or most below 20 and all below 1,000; "thousands" if all are whole
            and some reach 1,000; or "other". It is `None` unless the column gave numbers.
        unit: The unit that follows the numbers, in lower case.
        units: In a long file, the unit of each code that at least five patients have, or "" for plain numbers.
        words: Whether words of the file's own stand for no result. The words themselves are not kept.
        yes_no: Whether its numbers are 0 and 1 alone, so that another file may write them as no and yes.
        order: Whether dates start with the day or the month, if the column showed or needed that.
        coded: Whether its categories are whole numbers without labels. Another file's labels are then not used.
        value_labels: The label of each code that at least five rows of an SPSS or Stata file share.
        missing: The codes that such a file declares missing, and their labels.
        missing_ranges: The lowest and highest value of each range that it declares missing.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    decimal: Mark | None = None
    size: Size | None = None
    unit: str | None = None
    units: dict[str, str] = {}
    words: bool = False
    yes_no: bool = False
    order: Order | None = None
    coded: bool = False
    value_labels: dict[str, str] = {}
    missing: tuple[str, ...] = ()
    missing_ranges: tuple[tuple[float, float], ...] = ()


class Notation(BaseModel):
    """How a file is written. Give it to `read_table` as `usual` to settle what another file leaves open.

    >>> notation = Notation(separator=";", decimals=(",",), columns={"bnp": ColumnNotation(size="thousands")})
    >>> Notation.model_validate(notation.model_dump(mode="json", exclude_defaults=True)) == notation
    True

    Attributes:
        separator: A text file's separator.
        decimals: The decimal marks that occur anywhere in the file.
        orders: The orders of day and month that occur anywhere in the file.
        columns: The columns that were read, by their names in lower case with `_` as a space.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    separator: str | None = None
    decimals: tuple[Mark, ...] = ()
    orders: tuple[Order, ...] = ()
    columns: dict[str, ColumnNotation] = {}


def size_of(numbers: np.ndarray) -> Size | None:
    """Return the `size` of a column, or `None` if all its numbers are missing."""
    sizes = np.abs(numbers[~np.isnan(numbers)])
    if not len(sizes):
        return None
    if sizes.max() < 100 or (sizes.max() < 1000 and np.median(sizes) < 20):
        return "small"
    return "thousands" if sizes.max() >= 1000 and (sizes == sizes.round()).all() else "other"
