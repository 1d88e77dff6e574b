"""Finding the header among a file's first rows, and matching its names to a recipe's."""

import re
import unicodedata
from collections.abc import Collection, Sequence

# How far down a header may be.
TOP_ROWS = 50


def header_key(name: object) -> str:
    """Return what is left of a name without its case and padding, and with `_` read as a space.

    Args:
        name: A column's name. Two names with the same key mean the same column.

    Example:
        >>> header_key(" Patient_ID")
        'patient id'
    """
    return re.sub(r"[\s_\ufeff]+", " ", unicodedata.normalize("NFKC", str(name))).strip().casefold()


def find_header(rows: Sequence[Sequence[str]], expected: Collection[str]) -> tuple[int, int]:
    """Return how many expected names the likeliest header holds, and its position.

    Where the names do not decide, it is the first row that is about as full as any; titles are sparse.
    """
    keys = set(map(header_key, expected))
    # The name of an index column is often left empty.
    filled = [sum(bool(cell.strip()) for cell in row) + (len(row) > 1 and not row[0] and bool(row[1])) for row in rows]
    fullest = max(filled, default=0)
    ranks = [
        (len(keys & {header_key(cell[:200]) for cell in row}), 3 * count > 2 * fullest)
        for row, count in zip(rows, filled, strict=True)
    ]
    return (max(ranks)[0], ranks.index(max(ranks))) if rows else (0, 0)
