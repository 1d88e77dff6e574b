"""Numbers as people spell them."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_FALSE = pa.scalar(False)
# In ASCII, the colon follows the nine.
_LEADING_ZERO = [tuple(pa.array([f"{sign}00", f"{sign}0:"], pa.large_string())) for sign in ("", "-", "+")]
_ASCII = {0xFF01 + offset: 0x21 + offset for offset in range(94)} | str.maketrans(
    {"\N{MINUS SIGN}": "-", "\N{EN DASH}": "-", "\N{RIGHT SINGLE QUOTATION MARK}": "'", "∞": "inf"}
    | dict.fromkeys("\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}", " ")
)


def spell(value: object, decimal: str | None = None) -> str:
    """Return a typed cell as text. A whole number has no decimals, as in a spreadsheet."""
    if isinstance(value, float):
        return str(int(value)) if value.is_integer() else str(value).replace(".", decimal or ".")
    return str(value)


def matches(cells: pa.Array, pattern: str) -> np.ndarray:
    """Mark the cells that `pattern` matches from start to end, in any case."""
    matched = pc.match_substring_regex(cells, f"^(?:{pattern})$", ignore_case=True)
    return np.asarray(pc.coalesce(matched, _FALSE))


def rewrite(cells: pa.Array, chosen: np.ndarray, change: Callable[[str], str]) -> pa.Array:
    """Apply a Python function to the few cells that need it."""
    if not chosen.any():
        return cells
    changed = pa.array(map(change, cells.filter(chosen).to_pylist()), cells.type)
    return pc.replace_with_mask(cells, pa.array(chosen), changed)


def beyond_ascii(cells: pa.Array) -> np.ndarray:
    return np.asarray(pc.coalesce(pc.invert(pc.string_is_ascii(cells)), _FALSE))


def with_ascii_signs(cells: pa.Array) -> pa.Array:
    """Replace wide digits, typographic signs and unusual spaces by the plain ones."""
    return rewrite(cells, beyond_ascii(cells), lambda cell: cell.translate(_ASCII))


def leading_zeros(cells: pa.Array) -> int:
    """Count the cells that start as `07` or `-07` does."""
    # Comparing is much faster than a pattern.
    return sum(pc.and_(pc.greater_equal(cells, low), pc.less(cells, high)).true_count for low, high in _LEADING_ZERO)


def parse_numbers(cells: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """Read each cell with a decimal point, and with a decimal comma. NaN marks a reading that is impossible."""
    cells = pc.ascii_lower(with_ascii_signs(cells))
    cells = rewrite(cells, matches(cells, "true|false"), lambda cell: str(int(cell == "true")))
    return _parse(cells, ".", ","), _parse(cells, ",", ".")


def _parse(cells: pa.Array, decimal: str, thousands: str) -> np.ndarray:
    whole = rf"(\d+|[1-9]\d{{0,2}}([{thousands} ']\d{{3}})+)"
    valid = matches(cells, rf"[+-]?(({whole}([{decimal}]\d*)?|[{decimal}]\d+)(e[+-]?\d+)?|inf|infinity)")
    digits = pc.replace_substring_regex(cells.filter(valid), rf"^\+|[{thousands} ']", "")
    numbers = np.full(len(cells), np.nan)
    numbers[valid] = pc.replace_substring(digits, decimal, ".").cast(pa.float64())
    return numbers
