"""The one way in for tables: CSV, TSV, gzip, Parquet, Excel and DataFrames."""

from __future__ import annotations

import difflib
import hashlib
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from kmm.data.cache import file_digest
from kmm.errors import KmmError, suggest
from kmm.files.cells import Cells
from kmm.files.column import Column
from kmm.files.declared import with_declarations
from kmm.files.grid import STRING, Grid
from kmm.files.header import header_key
from kmm.files.notation import ColumnNotation, Notation
from kmm.files.numbers import spell
from kmm.files.origin import Origin

_PEEKED_ROWS = 1000
_VECTORS_AT_ONCE = 2048


class RawTable:
    """Columns that are typed only when asked for: `table["age"].numbers()`. Names match in any case and padding.

    Attributes:
        name: The file, for messages.
        header: The columns' names as the file spells them, without padding.
        rows: Each row's number: as a spreadsheet shows it, or from 1 where there is no header row.
        counts: What was set aside in reading.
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
        found = [position for position in alike if self.header[position] == name.strip()] or alike
        if len(found) > 1:
            raise KmmError(
                f"{self.name}: columns {found[0] + 1} and {found[1] + 1} are both named {name!r}. Rename or remove one."
            )
        return self._load(found[0])

    def __iter__(self) -> Iterator[Column]:
        return map(self._load, range(len(self.header)))

    def require(self, names: Iterable[str], place: str = "") -> None:
        """Refuse the table unless it has these columns. `place` is where the recipe names them."""
        # A file without a header has a patient's cells in its place, which must not be shown.
        shown = [name for name in self.header if len(name) <= 40 and name[:1].isalpha()]
        show = 10 * len(shown) >= 9 * sum(map(bool, self.header))
        problems = [
            f"{place}{': ' if place else ''}{self.name} has no column {name!r}. "
            + (suggest(name, shown) if show or self.near_miss(name) else "Check that the table has a header row.")
            for name in dict.fromkeys(names)
            if name not in self
        ]
        if problems:
            raise KmmError(*problems[:20])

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
) -> RawTable:
    """Open a table, whose format is told from its content. A DataFrame is never changed.

    Args:
        source: The file or frame.
        expected: Names that the header probably holds. They help to find the header, the separator and the sheet.
        sheet: A workbook's sheet.
        decimal: The decimal mark, for columns that leave it unclear.
        date_format: The `strptime` format of dates.
        encoding: A text file's encoding, such as `cp1251`.
        missing: The codes that stand for a missing value in each column, as in `{"sofa": [-1, "unknown"]}`.
        usual: The `notation()` of the training data. It settles what this table leaves open, and its units must hold.
    """
    usual = usual or Notation()
    name = "the DataFrame" if isinstance(source, pd.DataFrame) else str(source)
    separator, counts, workbook = None, {}, False
    declared: dict[str, ColumnNotation] = {}
    if isinstance(source, pd.DataFrame):
        header, values, rows = _open_frame(source, decimal)
    else:
        with _reading(source), source.open("rb") as file:
            magic = file.read(4)
        if magic == b"PAR1":
            header, values, rows = _open_parquet(source)
        else:
            grid = _open_grid(source, magic, expected, sheet, decimal, encoding, usual.separator)
            workbook = grid.separator is None
            filled, total = grid.filled_rows(name), len(grid.columns[0])
            columns = grid.columns if len(filled) == total else [column.take(filled) for column in grid.columns]
            header, values, rows, separator = grid.header, columns.__getitem__, filled + grid.above + 2, grid.separator
            skipped = {"rows above the header": grid.above, "empty rows": total - len(filled)}
            counts = {f"{source.name}: {what}": count for what, count in skipped.items() if count}
    header = [column.strip() for column in header]

    @cache
    def peek() -> pa.Array:
        tops = [values(position)[:_PEEKED_ROWS] for position in range(len(header))]
        cells = pa.concat_arrays([top for top in tops if top.type == STRING] or [pa.array([], STRING)])
        return pc.utf8_trim_whitespace(cells.filter(pc.less(pc.binary_length(cells), 64)).unique())

    origin = Origin(name, peek, separator, decimal, date_format, usual, workbook, counts)
    codes = {header_key(column): given for column, given in (missing or {}).items()}

    def load(position: int) -> Column:
        def neighbours() -> list[Cells]:
            sides = [side for side in (position - 1, position + 1) if 0 <= side < len(header)]
            return [
                Cells(header[side], cells, rows, origin) for side in sides if (cells := values(side)).type == STRING
            ]

        column = Column(header[position], values(position), rows, origin, neighbours=neighbours)
        return with_declarations(column, codes.get(header_key(column.name), ()), declared.get(column.name))

    return RawTable(origin, header, rows, load)


def table_digest(source: Path | pd.DataFrame) -> str:
    """Return the SHA-256 of a file, or of a frame's names and values."""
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


Opened = tuple[list[str], Callable[[int], pa.Array], np.ndarray]


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError as error:
        raise KmmError(
            f"There is no file {path}. Relative paths start at the recipe's folder, or at the folder given as data."
        ) from error
    except (IsADirectoryError, NotADirectoryError, PermissionError) as error:
        raise KmmError(f"Cannot read {path}: {error.strerror}. Name a table that you may read.") from error
    except (OSError, pa.ArrowException) as error:
        raise KmmError(f"{path} is truncated or damaged. Copy or export it again.") from error


def _open_grid(
    path: Path,
    magic: bytes,
    expected: Collection[str],
    sheet: str | None,
    decimal: str | None,
    encoding: str | None,
    separator: str | None,
) -> Grid:
    if magic in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
        from kmm.files.workbook import read_workbook

        return read_workbook(path, sheet, expected, decimal)
    from kmm.files.delimited import read_delimited

    return read_delimited(path, magic.startswith(b"\x1f\x8b"), expected, encoding, separator)


def _open_parquet(path: Path) -> Opened:
    import pyarrow.parquet

    with _reading(path):
        file = pyarrow.parquet.ParquetFile(path, pre_buffer=False)
    header, types = file.schema_arrow.names, file.schema_arrow.types

    def values(position: int) -> pa.Array:
        with _reading(path):
            if not (pa.types.is_nested(types[position]) and file.metadata.num_rows):
                return _uniform(file.read([header[position]], use_threads=False).column(0))
            # Read at once, a column of vectors would take five times its size.
            batches = file.iter_batches(_VECTORS_AT_ONCE, columns=[header[position]], use_threads=False)
            return pa.concat_arrays([batch[0] for batch in batches])

    return header, values, np.arange(file.metadata.num_rows) + 1


def _open_frame(frame: pd.DataFrame, decimal: str | None) -> Opened:
    """A named index counts as a column."""
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    width = frame.shape[1]

    def values(position: int) -> pa.Array:
        cells = frame.iloc[:, position] if position < width else frame.index.get_level_values(levels[position - width])
        if isinstance(cells.dtype, pd.CategoricalDtype) and isinstance(cells.dtype.categories, pd.IntervalIndex):
            cells = cells.array.rename_categories(str)
        try:
            return _uniform(pa.array(cells, from_pandas=True))
        except (pa.ArrowException, OverflowError, TypeError):
            gaps = np.asarray(cells.isna())
            spelled = [None if gap else spell(cell, decimal) for cell, gap in zip(cells, gaps, strict=True)]
            return pa.array(spelled, STRING)

    return [str(name) for name in [*frame.columns, *levels]], values, np.arange(len(frame)) + 1


def _uniform(values: Any) -> pa.Array:
    """Return one array, with one type for text and one for dates. Durations become days."""
    if pa.types.is_string(values.type) or pa.types.is_string_view(values.type) or pa.types.is_null(values.type):
        values = values.cast(STRING)
    elif pa.types.is_date(values.type):
        values = values.cast(pa.timestamp("us"))
    elif pa.types.is_duration(values.type):
        values = pa.array(values.to_pandas() / pd.Timedelta(days=1))
    return values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values
