"""CSV and TSV, plain or gzipped."""

import csv
import gzip
import io
import zlib
from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from itertools import islice
from pathlib import Path

import charset_normalizer
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from kmm.errors import KmmError
from kmm.files.grid import STRING, Grid
from kmm.files.header import TOP_ROWS, find_header

MOST_BYTES = 2**31 - 1
_TOP_CHARACTERS = 1 << 20
_BLOCK = 16 << 20


def read_delimited(
    path: Path, zipped: bool, expected: Collection[str], encoding: str | None, usual_separator: str | None
) -> Grid:
    text = _read_text(path, zipped, encoding)
    csv.field_size_limit(MOST_BYTES)
    tops = {separator: _top_rows(text, separator) for separator in (usual_separator or "") + ",;\t|"}
    separator = max(tops, key=lambda separator: _fit(tops[separator], expected))
    if not any(cell.strip() for row in tops[separator] for cell in row):
        raise KmmError(f"{path} is empty. Export it again.")
    above = find_header(tops[separator], expected)[1]
    header = tops[separator][above]
    columns = _parse_regular(text, separator, above, len(header))
    if columns is None:
        columns = _parse_irregular(text, separator, above, header, path)
    return Grid(header, columns, above, separator)


def _read_text(path: Path, zipped: bool, encoding: str | None) -> str:
    too_large = KmmError(f"{path} holds more than 2 GiB of text. Save it as Parquet, which has no such limit.")
    if path.stat().st_size > MOST_BYTES:
        raise too_large
    content = bytearray()
    try:
        with gzip.open(path) if zipped else path.open("rb") as file:
            while block := file.read(_BLOCK):
                content += block
                if len(content) > MOST_BYTES:
                    raise too_large
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise KmmError(f"{path} is a truncated or damaged gzip file. Copy or download it again.") from error
    # Judging one character only makes the first encoding that fits every byte win, however odd the notes look.
    match = charset_normalizer.from_bytes(
        content,
        steps=1,
        chunk_size=1,
        threshold=2,
        cp_isolation=[encoding] if encoding else ["utf_8", "utf_16", "cp1252"],
        preemptive_behaviour=False,
    ).best()
    if match is None:
        raise KmmError(f"{path} is not CSV, TSV, Parquet or Excel that kmm can read. Save it as CSV in UTF-8.")
    return str(match).replace("\0", "")


def _top_rows(text: str, separator: str) -> list[list[str]]:
    lines = io.StringIO(text[:_TOP_CHARACTERS], newline="")
    return list(islice(csv.reader(lines, delimiter=separator, skipinitialspace=True), TOP_ROWS))


def _fit(rows: list[list[str]], expected: Collection[str]) -> tuple[int, int, int, int]:
    """Rank a separator by the expected names that it reveals, then by how many rows are as wide as the header."""
    if not rows:
        return 0, 0, 0, 0
    names, above = find_header(rows, expected)
    width = len(rows[above])
    # In a file of one column, the separator is one that splits no row.
    return names, sum(len(row) == width > 1 for row in rows), width, -sum(len(row) > width for row in rows[above:])


def _parse_regular(text: str, separator: str, above: int, width: int) -> list[pa.Array] | None:
    """Parse quickly, or return `None` if rows differ in width or a quote is out of place."""
    content = text.encode()
    # Arrow would let a quote that is never closed swallow the rows after it.
    field = f'(?:"(?:[^"]|"")*"| *(?:[^ "{separator}\r\n][^{separator}\r\n]*)?)'
    regular = f"^(?:{field}[{separator}\r\n])*{field}$"
    if b'"' in content and not pc.match_substring_regex(pa.scalar(content, pa.large_binary()), regular).as_py():
        return None
    names = [str(position) for position in range(width)]
    with suppress(pa.ArrowInvalid):
        table = pyarrow.csv.read_csv(
            pa.BufferReader(content),
            pyarrow.csv.ReadOptions(column_names=names, skip_rows_after_names=above + 1, block_size=_BLOCK),
            pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=True, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, STRING),
                null_values=[""],
                strings_can_be_null=True,
                quoted_strings_can_be_null=False,
            ),
        )
        return [column.combine_chunks() for column in table.columns]
    return None


def _parse_irregular(text: str, separator: str, above: int, header: list[str], path: Path) -> list[pa.Array]:
    rows: list[list[str]] = []
    try:
        rows.extend(csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True, strict=True))
    except csv.Error as error:
        raise KmmError(
            f"{path}, row {len(rows) + 1}: a cell starts with a quote but does not end with one. "
            'Put the whole cell in quotes, and write each quote inside it as "".'
        ) from error
    rows = [row if any(map(str.strip, row)) else [] for row in rows[above + 1 :]]
    named = max(position for position, name in enumerate(header, 1) if name.strip())
    usual = max(Counter(len(row) for row in rows if row).most_common(1), default=(0, 0))[0]
    for number, row in enumerate(rows, above + 2):
        if row and (len(row) < named or len(row) > max(usual, len(header)) or any(map(str.strip, row[len(header) :]))):
            raise KmmError(
                f"{path}, row {number} has {len(row)} cells, but the header has {len(header)}. "
                f"Look for a missing {separator!r}, for one inside a cell without quotes, or for a file cut short."
            )
    return [pa.array([row[i] if i < len(row) else None for row in rows], STRING) for i in range(len(header))]
