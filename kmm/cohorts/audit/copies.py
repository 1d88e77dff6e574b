"""The outcome among the inputs, under any name or coding."""

from collections.abc import Iterator
from math import lgamma

import numpy as np
import pandas as pd

from kmm.cohorts.audit.counts import LabelledRows, Predictor
from kmm.cohorts.records import Records

MOST_LEVELS = 50
# A column is refused only if shuffled outcomes would fit it this rarely.
CHANCE = 1e-5
_SCREENED = 500


def copy_problem(column: Predictor, blank_is_a_value: bool = False) -> str | None:
    """Say how `column` gives the outcome away, if it does so without exception."""
    if column.agreement.same_order:
        return f"{column.title} is the outcome's {column.agreement.quantity}, perhaps in another unit"
    if len(column.levels) > MOST_LEVELS:
        return None
    counts, weighted = column.marks.counts, column.marks.weighted
    if counts[-1].all() or not blank_is_a_value:
        counts, weighted = counts[:-1], weighted[:-1]
    has_mixed_level = counts.all(axis=1).any()
    has_both_outcomes = counts.sum(axis=0).all()
    mostly_blank = 2 * counts.sum() < len(column.codes)
    if has_mixed_level or not has_both_outcomes or mostly_blank:
        return None
    shares = weighted.sum(axis=0) / weighted.sum()
    pure_by_chance = (shares ** weighted.sum(axis=1, keepdims=True)).sum(axis=1)  # for each level
    if np.minimum(pure_by_chance, 1).prod() > CHANCE:
        return None
    return f"{column.title} is a copy of the outcome, since its value gives the outcome in all {counts.sum():,.0f} rows"


def grouping_problem(title: str, values: np.ndarray | pd.Series, whole: LabelledRows) -> str | None:
    """Say if a column puts the outcome's classes in groups, or its amounts in bands, without exception."""
    labels = whole.labels
    if labels.amount is None and labels.event.max(initial=0) < 2:
        return None
    codes, levels = pd.factorize(values)
    outcomes = labels.event if labels.amount is None else labels.amount
    filled = codes >= 0
    if not 2 <= len(levels) <= MOST_LEVELS or 2 * filled.sum() < len(codes):
        return None
    codes, outcomes = codes[filled], outcomes[filled]
    order = np.lexsort([codes, outcomes])
    changes = np.diff(codes[order]) != 0
    if (changes & (np.diff(outcomes[order]) == 0)).any():  # one outcome has two levels
        return None
    if labels.amount is None:
        log_ways = len(np.unique(outcomes)) * np.log(len(levels))
    elif changes.sum() < len(levels):  # each level is one band
        log_ways = lgamma(len(levels) + 1)
    else:
        return None
    sizes = pd.Series(whole.patients[filled]).groupby(codes).nunique().to_numpy()
    if log_ways + sum(map(lgamma, sizes + 1)) - lgamma(sizes.sum() + 1) > np.log(CHANCE):
        return None
    return f"{title} is a copy or a grouping of the outcome, which gives its value in all {len(codes):,} rows"


def suspects(records: Records, rows: LabelledRows) -> Iterator[Predictor]:
    """Yield those parts of a text, events or vectors input that look like a copy on a few of its records."""
    if records.kind not in ("text", "events", "vectors") or records.frame.empty:
        return
    owners = records.owners
    sides = [np.flatnonzero(rows.labels.event[owners] == side) for side in (0, 1)]
    few = np.sort(np.concatenate([side[:: len(side) // _SCREENED + 1] for side in sides]))
    screened = rows.take(owners[few])
    if records.kind == "vectors":
        positions = records.frame["row"].to_numpy()
        for number, values in enumerate(np.asarray(records.matrix[positions[few]]).T):
            if copy_problem(Predictor("", values, screened)):
                whole = np.asarray(records.matrix[positions])[:, number]
                yield Predictor(f"number {number + 1} of the vectors", whole, rows.take(owners))
    else:
        name = "text" if records.kind == "text" else "code"
        if copy_problem(Predictor("", records.frame[name].take(few), screened)):
            yield Predictor(f"the {name}", records.frame[name], rows.take(owners))
