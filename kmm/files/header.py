"""Finding the header among a file's first rows, and matching its names to a recipe's."""

import re
import unicodedata
from collections.abc import Collection, Sequence
from typing import NamedTuple

# How far down a header may be.
TOP_ROWS = 50
_SPACES = re.compile(r"[\s_\ufeff]+")


class Header(NamedTuple):
    """How many of the expected names a header holds, and how many rows are above it."""

    names: int
    above: int


def header_key(name: object) -> str:
    """Return what is left of a name without its case and padding, and with `_` read as a space.

    Args:
        name: A column's name. Two names with the same key mean the same column.

    Example:
        >>> header_key(" Patient_ID")
        'patient id'
    """
    return _SPACES.sub(" ", unicodedata.normalize("NFKC", str(name))).strip().casefold()


def find_header(rows: Sequence[Sequence[str]], expected: Collection[str]) -> Header:
    """Return the likeliest header.

    Where the names do not decide, it is the first row that is about as full as any; titles are sparse.
    """
    keys = set(map(header_key, expected))
    filled = list(map(_filled_cells, rows))
    fullest = max(filled, default=0)
    best, best_rank = Header(names=0, above=0), (0, False)
    for above, row in enumerate(rows):
        names, full = len(keys & {header_key(cell[:200]) for cell in row}), 3 * filled[above] > 2 * fullest
        if (names, full) > best_rank:
            best, best_rank = Header(names=names, above=above), (names, full)
        if names == len(keys) and full:
            break
    return best


def _filled_cells(row: Sequence[str]) -> int:
    filled = len([cell for cell in row if cell.strip()])
    has_unnamed_index = len(row) > 1 and not row[0] and row[1]
    return filled + 1 if has_unnamed_index else filled
