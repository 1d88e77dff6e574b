"""Reading whether the event happened, however the column spells it."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

import kmm
from kmm.toolkit.files import TEXT
from kmm.toolkit.sources import NO, YES, read_table

Spelling = str | int | bool | tuple[str | int, ...] | None

# What registries write for "not known" in a column of 0 and 1.
_UNKNOWN = r"-\d+|9+|[^\d].*"
# The letters that stand for yes and no in one column. In any other company, as in T, F and N, they name classes.
_LETTER_PAIRS = ({"y", "n"}, {"j", "n"}, {"t", "f"})


def read_events(cohort: kmm.Cohort, column: str, positive: Spelling) -> kmm.Labels:
    """Return 0 or 1 for each sample. Values are compared as categories are, by their code or their label."""
    values = _labels(cohort.attributes[column])
    if len(missing := np.flatnonzero(values.isna())):
        raise kmm.KmmError(
            f"{cohort.place(missing[0], column)}: the outcome is missing ({len(missing)} in all). "
            "Fill it in, or leave those rows out with data.exclude; kmm does not guess it."
        )
    given = _spelled(positive if isinstance(positive, tuple) else (positive,))
    if value_labels := cohort.value_labels.get(column):
        label_of = dict(zip(_spelled(value_labels), _spelled(value_labels.values()), strict=True))
        to_label = {code: label for code, label in label_of.items() if code not in label_of.values()}
        values, given = values.replace(to_label), given.replace(to_label)
        # Labels that say yes and no decide. Beside others, such as Alive and Dead, the codes 0 and 1 do.
        if not values.isin(YES | NO).any() and (positive is None or isinstance(positive, bool)):
            values = values.replace({label: code for code, label in label_of.items()})
    seen = set(values.unique())
    wanted = YES if positive is None else frozenset(given.dropna())
    letters = {value for value in (seen | wanted) & (YES | NO) if len(value) == 1 and value.isalpha()}
    yes_or_no = positive is None or any(letters <= pair for pair in _LETTER_PAIRS)
    unclear = ~values.isin(YES | NO)
    if positive is not None:
        # Beside a clean yes and no, a word or a 99 is a slip or an unknown, where a 2 may be another class.
        unclear &= values.str.fullmatch(_UNKNOWN) & bool(yes_or_no and wanted <= YES | NO and seen & YES and seen & NO)
    if unclear.any():
        cure = "if the column has other classes, name the event's value in outcome.positive"
        raise kmm.KmmError(
            f"{cohort.place(int(unclear.argmax()), column)}: this is neither yes nor no ({unclear.sum()} in all). "
            f"Correct it or, {cure if positive is None else 'if it is unknown, leave it out with data.exclude'}."
        )
    if yes_or_no and seen <= YES | NO:
        wanted = YES if wanted <= YES else NO if wanted <= NO else wanted
    event, others = values.isin(wanted).to_numpy(np.int8), seen - wanted
    merged = f"{column}: samples with any of {len(others)} other values, all counted as not having the event"
    return kmm.Labels(event, counts={merged: int((event == 0).sum())} if len(others) > 1 else {})


def _spelled(values: Iterable[object]) -> pd.Series:
    return _labels(pd.array(list(map(str, values)), TEXT))


def _labels(values: Any) -> pd.Series:
    return read_table(pd.DataFrame({"values": values}))["values"].categories()
