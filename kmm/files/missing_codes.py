"""Numbers such as -1 and 999 that stand for a missing value."""

from collections.abc import Iterable

import numpy as np

_LARGE = [10**digits - less for digits in range(2, 9) for less in (1, 2, 3)] + [
    *(int(digit * digits) for digit in "78" for digits in range(2, 6)),
    *(99.9, 99.99, 999.9, 999.99, 9999.9, 9999.99),
]
_CODES = frozenset[float]([-1, -7, -8, -9, 9, *_LARGE, *(-code for code in _LARGE), -100, -1000])


def suspected_codes(numbers: np.ndarray, labelled: Iterable[float] = ()) -> list[float]:
    """Return the customary codes for missing, and the `labelled` values, that stand apart from the other numbers.

    Args:
        numbers: A column's values, with NaN for what is missing.
        labelled: Values that have a label of their own, as in an SPSS file.

    Example:
        >>> import numpy as np
        >>> suspected_codes(np.array([-1, 2, 3, 5, 8, 13, 21, 999]))
        [-1.0, 999.0]
        >>> suspected_codes(np.array([-1, 0, 1, 0, 1, -1]))
        []
    """
    # Rounding undoes float32, in which 99.9 is 99.90000153.
    values, counts = np.unique(numbers[~np.isnan(numbers)].astype(float).round(3), return_counts=True)
    codes = _CODES.union(labelled)
    if codes.isdisjoint(values.tolist()):
        return []
    customary = np.isin(values, list(codes))
    suspects = []
    for code, count in zip(values[customary], counts[customary], strict=True):
        # Other codes, such as 998 beside 999, must not hide this one.
        real = ~customary | ((2 * np.abs(values) < abs(code)) & (values > 0))
        apart = _apart_below if code < 0 else _apart_above
        if real.any() and apart(code, count, values[real], counts[real]):
            suspects.append(float(code))
    return suspects


def _apart_below(code: float, count: int, values: np.ndarray, counts: np.ndarray) -> bool:
    lowest, highest = values[0], values[-1]
    if code < -1 and code < 2 * min(lowest, 0) and lowest - code > (highest - lowest) * 0.75:
        return True
    # A quantity that is never negative, a stray error apart.
    negative = counts[values < 0].sum()
    if 20 * negative > count or 200 * negative > counts.sum():
        return False
    # On a short scale, -1 is a step like the others, unless it skips 0 or is very rare.
    return code < -1 or len(values) >= 5 or (lowest >= 1 and len(values) > 1) or 200 * count < counts.sum()


def _apart_above(code: float, count: int, values: np.ndarray, counts: np.ndarray) -> bool:
    highest = values[-1]
    if code == 9:
        return count >= 3 and highest <= 4 and not (values % 1).any() and count >= counts[-1] / 20
    if code > 3 * highest or (count >= 3 and code > 1.25 * highest):
        return True
    # Within the range of a skewed quantity, a large code shows as a spike.
    nearby = counts[np.abs(values - code) < code / 4]
    return code >= 999 and count >= 5 * max(nearby, default=1)
