"""Which values of the outcome mean that the event happened."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import pandas as pd
import pyarrow as pa

from kmm.base.errors import KmmError
from kmm.base.privacy import FEW_PATIENTS
from kmm.files.cells import one_spelling
from kmm.files.column import NO, YES, Column
from kmm.files.grid import STRING
from kmm.runs.starter.vocabulary import DID_NOT_HAPPEN, HAPPENED, NEGATION, UNKNOWN, is_only, words

_MOST_LISTED = 12


@dataclass(frozen=True)
class Event:
    """The labels that mean the event, and why. Rows with an `unknown` label are excluded.

    With `yes_or_no`, every label is one that an outcome reads without being told which is the event.
    """

    positive: tuple[str, ...]
    why: str
    unknown: tuple[str, ...] = ()
    yes_or_no: bool = False


def choose_event(column: Column, given: Sequence[str]) -> Event | None:
    """Return the event, unless it has to be asked for. How common a value is never decides.

    Raises:
        KmmError: If the column lacks a value that is `given`.
    """
    if given:
        return _as_given(column, given)
    values = set(row_counts(column).index)
    if evident := _evident(values):
        return Event(evident, "the values say which is the event", yes_or_no=values <= YES | NO)
    return None


def place(column: Column) -> str:
    return f"{column.origin.name}, column {column.name!r}"


def row_counts(column: Column) -> pd.Series:
    """Return the rows with each label of an outcome, the commonest first.

    Raises:
        KmmError: If there is nothing to predict.
    """
    counts = column.categories().value_counts().sort_index().sort_values(ascending=False, kind="stable")
    if len(counts) < 2 or set(counts.index) <= YES or set(counts.index) <= NO:
        raise KmmError(
            f"{place(column)} has fewer than two classes, so there is nothing to predict. Name another outcome."
        )
    return counts


def is_unknown(label: str) -> bool:
    """Whether a label, among more than two, stands for an outcome that is not known."""
    return is_only(label, UNKNOWN) or bool(re.fullmatch(r"-9+|99+", label))


def labels_named(column: Column, given: Iterable[str], flag: str | None = None) -> list[str]:
    """Return the labels that these values or codes mean. Those that answer a `flag` must be in the column."""
    counts = row_counts(column)
    label_of = dict(zip(_spelled(column.value_labels), _spelled(column.value_labels.values()), strict=True))
    labels = [value if value in counts.index else label_of.get(value, value) for value in _spelled(given)]
    if flag and (absent := sorted(set(labels) - set(counts.index))):
        raise KmmError(f"{flag}: {place(column)} has no value {absent[0]!r}. {listed(counts)}")
    return labels


def listed(counts: pd.Series) -> str:
    """A rare value among many may be a patient's text, so it is only counted."""
    few = len(counts) <= 5
    shown = counts[[count >= FEW_PATIENTS or (few and len(value) <= 12) for value, count in counts.items()]]
    parts = [f"{value[:40]!r} ({count:,})" for value, count in shown.head(_MOST_LISTED).items()]
    if rest := len(counts) - len(parts):
        parts.append(f"{rest:,} rarer")
    return f"Rows by value: {', '.join(parts)}."


def _as_given(column: Column, given: Sequence[str]) -> Event:
    counts = row_counts(column)
    values, positive = set(counts.index), set(labels_named(column, given))
    for spellings in (YES, NO):
        if positive <= spellings and values <= YES | NO and _evident(values):
            positive = values & spellings
    others = values - set(labels_named(column, positive, "--positive"))
    unknown = {value for value in others if is_only(value, UNKNOWN)}
    if positive <= YES | NO and _evident(values & (YES | NO)):
        # Beside a clean yes and no, a word or a 9 is a slip or an unknown, where a 2 may be another class.
        unknown |= {value for value in others - YES - NO if re.fullmatch(r"-\d+|9+|\D.*", value)}
    elif len(values) > 2:
        unknown |= {value for value in others if is_unknown(value)}
    if not others - unknown:
        raise KmmError(f"--positive: every known value of {place(column)} would be the event. {listed(counts)}")
    why = "named with --positive"
    if len(others - unknown) > 1:
        why += f"; the other {len(others - unknown):,} values all count as not having this event"
    return Event(tuple(sorted(positive)), why, tuple(sorted(unknown)))


def _spelled(values: Iterable[str]) -> list[str]:
    """Spell values as a column's categories are."""
    return one_spelling(pa.array([value.strip() for value in values], STRING)).to_pylist()


def _evident(values: set[str]) -> tuple[str, ...]:
    """Return the values that mean the event, if every value says whether it does."""
    meanings = {value: meaning(value) for value in values}
    if len(values) == 2:
        for plain, negated in (sorted(values), sorted(values, reverse=True)):
            if is_only(negated, NEGATION + re.escape(words(plain))) and meanings[plain] is not False:
                return (plain,)
    if set(meanings.values()) != {True, False} or {"f", "n"} <= values:
        return ()
    positive = tuple(sorted(value for value in values if meanings[value]))
    # `death` beside `relapse` is a choice between events, where `yes` beside `y` is not.
    return positive if len(positive) == 1 or set(positive) <= YES else ()


def meaning(value: str) -> bool | None:
    """Whether a label such as `dead`, `0_no` or `1:recurred` means the event. None if it does not say."""
    if value in YES | NO:
        return value in YES
    numbered = re.fullmatch(r"(\d) ?[:_=.) -] ?(\D.*)", value)
    label = numbered[2] if numbered else value
    says = {True} if is_only(label, HAPPENED) else {False} if is_only(label, DID_NOT_HAPPEN) else set()
    if numbered and numbered[1] == "0":
        says.add(False)
    elif numbered and numbered[1] == "1" and not says:
        says.add(True)
    return says.pop() if len(says) == 1 else None
