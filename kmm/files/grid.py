"""A text file or worksheet as columns of text."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kmm.base.errors import KmmError

STRING = pa.large_string()
_TOTALS = {"total", "totals", "grand total", "sum", "totaal", "eindtotaal"}


class Grid(NamedTuple):
    """The cells below a header. `above` rows come before the header, and `separator` is a text file's."""

    header: list[str]
    columns: list[pa.Array]
    above: int
    separator: str | None = None

    def filled_rows(self, origin: str) -> np.ndarray:
        """Return the positions of the rows that hold anything."""
        empty = np.arange(len(self.columns[0]))
        total = len(empty)
        for column in self.columns:
            # In a file of one column, "" is how a missing value differs from an empty line.
            cells = column.take(empty)
            blank = pc.equal(pc.utf8_trim_whitespace(cells), "") if len(self.columns) > 1 else pc.utf8_is_space(cells)
            empty = empty[np.asarray(blank.fill_null(True))]
            if not len(empty):
                break
        filled = np.delete(np.arange(total), empty)
        if len(filled) > 1:
            last = [(column[filled[-1]].as_py() or "").strip().casefold().rstrip(":") for column in self.columns]
            first = next((position for position, cell in enumerate(last) if cell), 0)
            column = self.columns[first]
            rest = "".join(last[first + 1 :])
            summed = "" in last or (rest and not any(map(str.isalpha, rest)))
            if last[first] in _TOTALS and summed and pc.index(column, column[filled[-1]]).as_py() == filled[-1]:
                raise KmmError(f"{origin}, row {filled[-1] + self.above + 2}: this is a row of totals. Remove it.")
        return filled
