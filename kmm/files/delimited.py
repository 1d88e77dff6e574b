"""CSV and TSV, plain or gzipped."""

import codecs
import csv
import gzip
import io
import threading
import zlib
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path

import charset_normalizer
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from kmm.base.errors import KmmError
from kmm.files.grid import STRING, Grid
from kmm.files.header import TOP_ROWS, find_header
from kmm.files.notation import Notation

MOST_BYTES = 2**31 - 1
_TOP_CHARACTERS = 1 << 20
_BLOCK = 16 << 20
_CELL_LIMIT = threading.Lock()
_EXAMPLES = "cp1252 (Western European Windows), cp1251 (Cyrillic), gbk or shift_jis"


def read_delimited(
    path: Path, zipped: bool, expected: Collection[str], encoding: str | None, usual: Notation | None
) -> Grid:
    # New data may be in Unicode, whatever the training data were in.
    encodings = [] if encoding and usual is None else ["utf_8", "utf_16"]
    text = _decode(_read_bytes(path, zipped), [*encodings, _codec(encoding)] if encoding else encodings, path, usual)
    # The first separator wins a tie, which a file of one column leaves.
    usual_separator = usual and usual.separator
    tops = {separator: _top_rows(text, separator) for separator in (usual_separator or "") + ",;\t|"}
    separator = max(tops, key=lambda separator: _fit(tops[separator], expected))
    if not any(cell.strip() for row in tops[separator] for cell in row):
        raise KmmError(f"{path} is empty. Export it again.")
    above = find_header(tops[separator], expected).above
    header = tops[separator][above]
    columns = _parse_regular(text, separator, above, len(header))
    if columns is None:
        columns = _parse_irregular(text, separator, above, header, path)
    return Grid(header, columns, above, separator)


def _read_bytes(path: Path, zipped: bool) -> bytearray:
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
    return content


def _codec(encoding: str) -> str:
    try:
        return codecs.lookup(encoding).name.removesuffix("-sig")
    except LookupError:
        raise KmmError(f"data.encoding: {encoding!r} is not an encoding. Name one such as {_EXAMPLES}.") from None


def _decode(content: bytearray, encodings: list[str], path: Path, usual: Notation | None) -> str:
    """Return the text in the first encoding that fits every byte. UTF-16 fits only with its byte-order mark.

    No other encoding is guessed: detectors mistake them for each other in tables, whose text is short and repeated.
    """
    # With one character to judge and no threshold, how odd the notes look plays no part.
    match = charset_normalizer.from_bytes(
        content, steps=1, chunk_size=1, threshold=2, cp_isolation=encodings, preemptive_behaviour=False
    ).best()
    if match is None:
        line = content.decode(encodings[0], "replace").partition("\N{REPLACEMENT CHARACTER}")[0].count("\n") + 1
        names = " or ".join(encoding.upper().replace("_", "-") for encoding in encodings)
        cure = "in data.encoding," if usual is None else "as in --set data.encoding=cp1252, with a name"
        raise KmmError(
            f"{path}, line {line}: this is not text in {names}. "
            f"Save it as CSV in UTF-8, or name its encoding {cure} such as {_EXAMPLES}."
        )
    return str(match).replace("\0", "")


@contextmanager
def _rows(text: str, separator: str, strict: bool = False) -> Iterator[Iterator[list[str]]]:
    """Read rows of any length. The limit on a cell's length belongs to the whole process, so it is put back."""
    with _CELL_LIMIT:
        limit = csv.field_size_limit(MOST_BYTES)
        try:
            yield csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True, strict=strict)
        finally:
            csv.field_size_limit(limit)


def _top_rows(text: str, separator: str) -> list[list[str]]:
    with _rows(text[:_TOP_CHARACTERS], separator) as rows:
        return list(islice(rows, TOP_ROWS))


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
    # A copy that Arrow owns. Its threads let go of it late, and would abort an exiting Python to free Python's bytes.
    content = pa.scalar(text.encode(), pa.large_binary())
    # Arrow would let a quote that is never closed swallow the rows after it.
    field = f'(?:"(?:[^"]|"")*"| *(?:[^ "{separator}\r\n][^{separator}\r\n]*)?)'
    regular = f"^(?:{field}[{separator}\r\n])*{field}$"
    if '"' in text and not pc.match_substring_regex(content, regular).as_py():
        return None
    names = [str(position) for position in range(width)]
    with suppress(pa.ArrowInvalid):
        columns = pyarrow.csv.read_csv(
            pa.BufferReader(content.as_buffer()),
            pyarrow.csv.ReadOptions(column_names=names, skip_rows_after_names=above + 1, block_size=_BLOCK),
            pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=True, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, STRING),
                null_values=[""],
                strings_can_be_null=True,
                quoted_strings_can_be_null=False,
            ),
        ).columns
        for position, column in enumerate(columns):  # in place, so that the table is never held twice
            columns[position] = column.combine_chunks()
        return list(columns)
    return None


def _parse_irregular(text: str, separator: str, above: int, header: list[str], path: Path) -> list[pa.Array]:
    rows: list[list[str]] = []
    try:
        with _rows(text, separator, strict=True) as reader:
            rows.extend(reader)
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
