"""Reading whether the event happened, however the column spells it."""

import numpy as np
import pandas as pd

import kmm
from kmm.toolkit.sources import NO, YES
from kmm_outcomes.cells import categories, labels_of_codes, refuse, require_known

Spelling = str | int | bool | tuple[str | int, ...] | None

# What registries write for "not known" in a column of 0 and 1.
_UNKNOWN = r"-\d+|9+|[^\d].*"
# The letters that stand for yes and no in one column. In any other company, as in T, F and N, they name classes.
_LETTER_PAIRS = ({"y", "n"}, {"j", "n"}, {"t", "f"})


def listed(spelling: Spelling) -> tuple[str | int, ...]:
    if isinstance(spelling, tuple | list):
        return tuple(spelling)
    return () if spelling is None else (spelling,)


def event_title(column: str, positive: Spelling) -> str:
    """The event in words. A column of yes and no speaks for itself."""
    values = [str(value) for value in listed(positive)]
    return column if {value.lower() for value in values} <= YES else f"{column} is {' or '.join(values)}"


def read_events(cohort: kmm.Cohort, column: str, positive: Spelling, aside: np.ndarray | None = None) -> kmm.Labels:
    """Return 0 or 1 for each sample. Values are compared as categories are, by their code or their label.

    Samples that are set `aside` get 0, and have no say in how the others are read.
    """
    values, given = categories(cohort, column), categories(cohort, column, listed(positive))
    counted = np.ones(len(values), bool) if aside is None else ~aside
    require_known(cohort, column, values.isna() & counted)
    values = values.where(counted)
    # Labels that say yes and no decide. Beside others, such as Alive and Dead, the codes 0 and 1 do.
    if not values.isin(YES | NO).any() and (positive is None or isinstance(positive, bool)):
        values = values.replace({label: code for code, label in labels_of_codes(cohort, column).items()})
    seen = set(values.dropna().unique())
    wanted = YES if positive is None else frozenset(given.dropna())
    letters = {value for value in (seen | wanted) & (YES | NO) if len(value) == 1 and value.isalpha()}
    yes_or_no = positive is None or any(letters <= pair for pair in _LETTER_PAIRS)
    unclear = counted & ~values.isin(YES | NO)
    cure = "if the column has other classes, name the event's value in outcome.positive"
    if positive is not None:
        # Beside a clean yes and no, a word or a 99 is a slip or an unknown, where a 2 may be another class.
        unclear &= _looks_unknown(values) & bool(yes_or_no and wanted <= YES | NO and seen & YES and seen & NO)
        cure = "if it is unknown, leave it out with data.exclude"
    refuse(cohort, column, unclear, "this is neither yes nor no", f"Correct it or, {cure}.")
    if yes_or_no and seen <= YES | NO:
        wanted = YES if wanted <= YES else NO if wanted <= NO else wanted
    event, others = values.isin(wanted).to_numpy(np.int8), seen - wanted
    if len(others) <= 1 or (yes_or_no and (others <= NO or others <= YES)):
        return kmm.Labels(event)
    merged = f"{column}: samples with any of {len(others)} other values, all counted as not having the event"
    return kmm.Labels(event, counts={merged: int(np.sum(counted & (event == 0)))})


def _looks_unknown(values: pd.Series) -> pd.Series:
    return values.str.fullmatch(_UNKNOWN, na=False)
