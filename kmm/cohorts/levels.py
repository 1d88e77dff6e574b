"""The levels of a category in training, and other spellings of them."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Iterable

import numpy as np
import pandas as pd

from kmm.base.privacy import FEW_PATIENTS
from kmm.cohorts.private_summaries import patients_by_code
from kmm.files.column import NO, YES

_NUMBER = re.compile(r"[0-9]+(\.[0-9]+)?")


def common_levels(values: pd.Series, patients: np.ndarray) -> list[str]:
    """Return the levels that enough patients have for a model to learn, and to save, them."""
    codes, levels = values.array.factorize()
    return sorted(map(str, levels[patients_by_code(codes, patients, len(levels)) >= FEW_PATIENTS].tolist()))


def respellings(unknown: Iterable[str], levels: Collection[str]) -> dict[str, str]:
    """Map each unknown value that means one of `levels` to it: `true` to `yes` or `1`, and `10` to `010`."""
    by_number = defaultdict(list)
    for level in filter(_NUMBER.fullmatch, levels):
        by_number[_without_zeros(level)].append(level)
    answers = _answers(levels)
    spellings = {}
    for value in unknown:
        alike = by_number.get(_without_zeros(value), []) if _NUMBER.fullmatch(value) else []
        if len(alike) == 1:
            spellings[value] = alike[0]
        elif value in answers:
            spellings[value] = answers[value]
    return spellings


def _without_zeros(number: str) -> str:
    whole, _, decimals = number.partition(".")
    return f"{whole.lstrip('0')}.{decimals.rstrip('0')}"


def _answers(levels: Collection[str]) -> dict[str, str]:
    """Map every word for yes and no to the column's own, if it is a column of answers."""
    yes, no = YES.intersection(levels), NO.intersection(levels)
    only_one = len(levels) == 1 and not no & {"f"}
    if len(yes) > 1 or len(no) > 1 or not ((yes and no) or only_one):
        return {}
    answers = {word: level for level in yes for word in YES}
    answers |= {word: level for level in no for word in NO}
    if "0" in no:
        del answers["f"]  # beside 0 and 1 it may as well be female
    return answers
