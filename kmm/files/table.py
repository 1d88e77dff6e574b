"""The one way in for tables: CSV, TSV, gzip, Parquet, Excel, SPSS, Stata, SAS and DataFrames."""

from __future__ import annotations

import difflib
import hashlib
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from kmm.base.cache import file_digest
from kmm.base.errors import KmmError, suggest
from kmm.files.cells import MISSING, Cells, without
from kmm.files.column import Column
from kmm.files.dates import DATE_LIKE
from kmm.files.declared import with_declarations
from kmm.files.grid import STRING
from kmm.files.header import header_key
from kmm.files.notation import Notation
from kmm.files.numbers import matches
from kmm.files.opening import open_file, open_frame
from kmm.files.origin import Origin

_PEEKED_ROWS = 1000
_JUDGED_COLUMNS = 100
_NUMBER_OR_DATE = rf"[+-]?[\d.,]+|{DATE_LIKE}"


class RawTable:
    """Columns that are typed only when asked for. Names match in any case and padding. `read_table` makes one.

    Args:
        origin: What the file's columns share.
        header: The columns' names as the file spells them, without padding.
        rows: Each row's number: as a spreadsheet shows it, or from 1 where there is no header row.
        load: Returns the column at a position.

    Attributes:
        name: The file, for messages.
        counts: What was set aside in reading.

    Example:
        >>> table = read_table(Path("patients.csv"))
        >>> len(table), "Age" in table, table["Age"].kind
        (300, True, 'numbers')
    """

    def __init__(self, origin: Origin, header: list[str], rows: np.ndarray, load: Callable[[int], Column]) -> None:
        self.name, self.header, self.rows, self.counts = origin.name, header, rows, origin.counts
        self._origin = origin
        self._load = cache(load)
        self._positions = defaultdict(list)
        for position, column in enumerate(header):
            self._positions[header_key(column)].append(position)

    def __len__(self) -> int:
        return len(self.rows)

    def __contains__(self, name: object) -> bool:
        return name is not None and header_key(name) in self._positions

    def __getitem__(self, name: str) -> Column:
        self.require([name])
        alike = self._positions[header_key(name)]
        positions = [position for position in alike if self.header[position] == name.strip()] or alike
        if len(positions) > 1:
            raise KmmError(
                f"{self.name}: columns {positions[0] + 1} and {positions[1] + 1} are both named {name!r}. "
                "Rename or remove one."
            )
        return self._load(positions[0])

    def __iter__(self) -> Iterator[Column]:
        return map(self._load, range(len(self.header)))

    def require(self, names: Iterable[str], place: str = "") -> None:
        """Refuse the table unless it has these columns. `place` is where the recipe names them."""
        names = list(dict.fromkeys(names))
        if absent := [name for name in names if name not in self]:
            # A file without a header has a patient's cells in its place, which must not be shown.
            headed = self._has_header(len(absent) < len(names) or any(map(self.near_miss, names[:_JUDGED_COLUMNS])))
            shown = [name for name in self.header if len(name) <= 40 and name[:1].isalpha()]
            raise KmmError(
                *(
                    f"{place}{': ' if place else ''}{self.name} has no column {name!r}. "
                    + (suggest(name, shown) if headed else "Check that the table has a header row that names it.")
                    for name in absent[:20]
                )
            )

    def _has_header(self, fits_names: bool) -> bool:
        """Say whether the header surely holds names: it has words above numbers, and is not like the cells below."""
        words_above_numbers = []
        for position, name in enumerate(self.header[:_JUDGED_COLUMNS]):
            column = self._load(position)
            if not name or pa.types.is_nested(column.values.type) or pa.types.is_binary(column.values.type):
                continue
            cells = column.take(np.arange(min(len(self), _PEEKED_ROWS))).distinct.dictionary_decode()
            cells = without(cells, MISSING).drop_null()
            if 100 * pc.equal(cells, name).true_count > len(cells):
                return False
            if 2 * matches(cells, _NUMBER_OR_DATE).sum() > len(cells):
                is_word = name[0].isalpha() and name.lower() not in MISSING.to_pylist()
                words_above_numbers.append(is_word and not matches(pa.array([name]), DATE_LIKE)[0])
        if not words_above_numbers:
            return fits_names and not matches(pa.array(self.header, STRING), _NUMBER_OR_DATE).any()
        return sum(words_above_numbers) >= (0.6 if fits_names else 0.9) * len(words_above_numbers)

    def near_miss(self, name: str, taken: Iterable[str] = ()) -> bool:
        """Say whether a column that is not `taken` looks like `name` misspelt."""
        free = self._positions.keys() - map(header_key, taken)
        return bool(difflib.get_close_matches(header_key(name), free, n=1, cutoff=0.8))

    def notation(self) -> Notation:
        """Return how this file writes the columns that have been read. A table put `beside` it keeps its own."""
        return self._origin.notation()

    def take(self, positions: np.ndarray) -> RawTable:
        return RawTable(self._origin, self.header, self.rows[positions], lambda i: self._load(i).take(positions))

    def beside(self, other: RawTable) -> RawTable:
        """Return this table with the columns that only `other` has, which has as many rows."""
        added = [name for name in other.header if name not in self]
        width = len(self.header)
        return RawTable(
            self._origin,
            self.header + added,
            self.rows,
            lambda i: self._load(i) if i < width else other[added[i - width]],
        )


def read_table(
    source: Path | pd.DataFrame,
    expected: Collection[str] = (),
    *,
    sheet: str | None = None,
    decimal: str | None = None,
    date_format: str | None = None,
    encoding: str | None = None,
    missing: Mapping[str, Collection[object]] | None = None,
    usual: Notation | None = None,
    name: str = "the DataFrame",
) -> RawTable:
    """Open a table, whose format is told from its content. A DataFrame is never changed.

    Titles above the header and empty rows are skipped and counted; a row of totals or of the wrong width is refused.
    Identifiers keep their case and leading zeros, and one rounded to `1.2E+15` is refused. Among many different
    numbers, up to 8 phrases without digits are missing, or 2 where they outnumber the numbers. A unit is dropped if it
    follows at least half of a column's numbers. In SPSS, Stata and SAS files, a mostly labelled column holds its
    labels. SAS's are in a catalog beside the file, of its name or `formats.sas7bcat`.

    Args:
        source: The file or frame.
        expected: Names that the header probably holds. They help to find the header, the separator and the sheet.
        sheet: A workbook's sheet.
        decimal: The decimal mark, for columns that leave it unclear.
        date_format: The `strptime` format of dates.
        encoding: A text file's encoding, such as `cp1251`. With `usual`, it is that of a file that is not in Unicode.
        missing: The codes that stand for a missing value in each column, as in `{"sofa": [-1, "unknown"]}`.
        usual: The `notation()` of the training data. It settles what this table leaves open, and its units must hold.
        name: What messages call a frame.

    Returns:
        The table, whose columns are not yet typed.

    Raises:
        KmmError: If the file is missing, damaged, empty or in another encoding, or if its rows differ in width.

    Example:
        >>> read_table(Path("labs.csv"), ["code", "value"]).header
        ['patient_id', 'code', 'value']
    """
    if isinstance(source, pd.DataFrame):
        opened = open_frame(source, decimal)
    else:
        name, opened = str(source), open_file(source, expected, sheet, decimal, encoding, usual)
    header, values, rows = [column.strip() for column in opened.header], opened.values, opened.rows

    @cache
    def peek() -> pa.Array:
        tops = [values(position)[:_PEEKED_ROWS] for position in range(len(header))]
        cells = pa.concat_arrays([top for top in tops if top.type == STRING] or [pa.array([], STRING)])
        return pc.utf8_trim_whitespace(cells.filter(pc.less(pc.binary_length(cells), 64)).unique())

    origin = Origin(
        name, peek, opened.separator, decimal, date_format, usual or Notation(), opened.workbook, opened.counts
    )
    codes = {header_key(column): given for column, given in (missing or {}).items()}

    def load(position: int) -> Column:
        def neighbours() -> list[Cells]:
            sides = [side for side in (position - 1, position + 1) if 0 <= side < len(header)]
            # Looking at a neighbour does not count as reading it.
            unnoted = replace(origin, noted={})
            return [
                Cells(header[side], cells, rows, unnoted) for side in sides if (cells := values(side)).type == STRING
            ]

        column = Column(header[position], values(position), rows, origin, neighbours=neighbours)
        return with_declarations(column, codes.get(header_key(column.name), ()), opened.declared.get(column.name))

    return RawTable(origin, header, rows, load)


def table_digest(source: Path | pd.DataFrame) -> str:
    """Return the SHA-256 of a file, or of a frame's names and values.

    Args:
        source: The file or frame.

    Example:
        >>> len(table_digest(Path("patients.csv")))
        64
    """
    if not isinstance(source, pd.DataFrame):
        return file_digest(source)
    digest = hashlib.sha256()
    for column in read_table(source):
        values = column.values
        while pa.types.is_list(values.type):
            values = values.flatten()
        cells = values.to_pandas()
        digest.update(column.name.encode())
        digest.update(
            pd.util.hash_pandas_object(cells.map(str) if cells.dtype == object else cells).to_numpy().tobytes()
        )
    return digest.hexdigest()
