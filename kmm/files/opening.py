"""Telling a table's format from its content, and opening it as a header and columns."""

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from kmm.base.errors import KmmError
from kmm.files.grid import STRING, Grid
from kmm.files.notation import ColumnNotation, Notation
from kmm.files.numbers import spell
from kmm.files.statistical import read_statistical, statistical_format

_VECTORS_AT_ONCE = 2048


@dataclass(frozen=True)
class Opened:
    """A table of any format.

    Attributes:
        values: Returns the column at a position.
        rows: Each row's number, for messages.
        counts: What was set aside in opening it.
        declared: What the file itself says about its columns.
    """

    header: list[str]
    values: Callable[[int], pa.Array]
    rows: np.ndarray
    separator: str | None = None
    workbook: bool = False
    counts: dict[str, int] = field(default_factory=dict)
    declared: Mapping[str, ColumnNotation] = field(default_factory=dict)


def open_file(
    path: Path,
    expected: Collection[str],
    sheet: str | None,
    decimal: str | None,
    encoding: str | None,
    usual: Notation | None,
) -> Opened:
    with _reading(path), path.open("rb") as file:
        start = file.read(128)
    if start.startswith(b"PAR1"):
        return _open_parquet(path)
    if file_format := statistical_format(start):
        # An encoding that was given for a text file says nothing about this one.
        dataset = read_statistical(path, file_format, None if usual and usual.separator else encoding)
        counts = {f"{name}: values that the file declares missing": count for name, count in dataset.missing.items()}
        return replace(open_frame(dataset.frame, decimal), counts=counts, declared=dataset.declared)
    if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        from kmm.files.workbook import read_workbook

        return _open_grid(path, read_workbook(path, sheet, expected, decimal))
    from kmm.files.delimited import read_delimited

    return _open_grid(path, read_delimited(path, start.startswith(b"\x1f\x8b"), expected, encoding, usual))


def _open_grid(path: Path, grid: Grid) -> Opened:
    filled, total = grid.filled_rows(str(path)), len(grid.columns[0])
    columns = grid.columns if len(filled) == total else [column.take(filled) for column in grid.columns]
    skipped = {"rows above the header": grid.above, "empty rows": total - len(filled)}
    return Opened(
        grid.header,
        columns.__getitem__,
        filled + grid.above + 2,
        separator=grid.separator,
        workbook=grid.separator is None,
        counts={f"{path.name}: {what}": count for what, count in skipped.items() if count},
    )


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

    return Opened(header, values, np.arange(file.metadata.num_rows) + 1)


def open_frame(frame: pd.DataFrame, decimal: str | None) -> Opened:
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

    return Opened([str(name) for name in [*frame.columns, *levels]], values, np.arange(len(frame)) + 1)


def _uniform(values: Any) -> pa.Array:
    """Return one array, with one type for text and one for dates. Durations become days."""
    if pa.types.is_string(values.type) or pa.types.is_string_view(values.type) or pa.types.is_null(values.type):
        values = values.cast(STRING)
    elif pa.types.is_date(values.type):
        values = values.cast(pa.timestamp("us"))
    elif pa.types.is_duration(values.type):
        values = pa.array(values.to_pandas() / pd.Timedelta(days=1))
    return values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values
