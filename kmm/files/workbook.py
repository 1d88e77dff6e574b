"""Excel workbooks."""

from collections.abc import Collection
from itertools import islice
from pathlib import Path

import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook

from kmm.base.errors import KmmError, suggest
from kmm.files.grid import STRING, Grid
from kmm.files.header import TOP_ROWS, find_header, header_key
from kmm.files.numbers import spell


def read_workbook(path: Path, sheet: str | None, expected: Collection[str], decimal: str | None) -> Grid:
    """Read `sheet` or, without one, the sheet that has most of the expected columns."""
    try:
        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        names = book.sheet_names
        if sheet is not None and len(names) > 1:
            names = [name for name in names if header_key(name) == header_key(sheet)]
            if not names:
                raise KmmError(f"data.sheet: {path} has no sheet {sheet!r}. {suggest(sheet, book.sheet_names)}")
        sheets = {
            name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
            for name in names
        }
    except CalamineError as error:
        if str(error).startswith("Cell limit"):
            raise KmmError(
                f"{path} has a sheet that spans over 100,000,000 cells. "
                "Clear any stray cell far from the table, or save the sheet as CSV."
            ) from error
        raise KmmError(f"{path} is damaged, locked or not an Excel workbook. Save it again, or as CSV.") from error
    headers = {
        name: find_header([list(map(spell, row)) for row in islice(rows, TOP_ROWS)], expected)
        for name, rows in sheets.items()
        if rows
    }
    if not headers:
        raise KmmError(f"{path} is empty. Export it again.")
    most = max(header.names for header in headers.values())
    best = [name for name, header in headers.items() if header.names == most]
    if len(best) > 1 and (most or not expected):
        raise KmmError(
            f"{path}: the sheets {best[0]!r} and {best[1]!r} fit equally well. "
            "Name one in data.sheet, or save it as a file of its own."
        )
    rows, above = sheets[best[0]], headers[best[0]].above
    columns = [
        pa.array([spell(row[position], decimal) or None for row in rows[above + 1 :]], STRING)
        for position in range(len(rows[above]))
    ]
    return Grid(list(map(spell, rows[above])), columns, above)
