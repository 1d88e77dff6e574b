"""Which values of the outcome mean that the event happened."""

import re
from collections.abc import Iterable, Mapping, Sequence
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
_MOST_CLASSES = 20


@dataclass(frozen=True)
class Event:
    """The labels that mean the event, and why. Rows with an `unknown` label are excluded.

    With `yes_or_no`, every label is one that an outcome reads without being told which is the event.
    """

    positive: tuple[str, ...]
    why: str
    unknown: tuple[str, ...] = ()
    yes_or_no: bool = False


def choose_event(column: Column, given: Sequence[str]) -> Event | str:
    """Return the event, or the question that settles it. How common a value is never decides.

    Raises:
        KmmError: If the column is no outcome that kmm can predict, or lacks a value that is `given`.
    """
    counts = column.categories().value_counts().sort_index().sort_values(ascending=False, kind="stable")
    place, values = f"{column.origin.name}, column {column.name!r}", set(counts.index)
    if len(values) < 2 or values <= YES or values <= NO:
        raise KmmError(f"{place} has fewer than two classes, so there is nothing to predict. Name another outcome.")
    measured = column.kind == "numbers" and len(values) > _MOST_CLASSES
    if measured or (len(values) > 2 and counts.iloc[0] < max(2, counts.sum() / 20)):
        raise KmmError(
            f"{place} has {len(values):,} different values. kmm predicts whether or when an event happens, not an "
            "amount. Name a column that says whether it happened, or add one."
        )
    if given:
        return _as_given(given, counts, place, column.value_labels)
    if evident := _evident(values):
        return Event(evident, "the values say which is the event", yes_or_no=values <= YES | NO)
    others = "The other value" if len(values) == 2 else "Repeat the flag for several. The other values"
    return (
        f"{place}: which value is the event? {_listed(counts)} Answer with --positive VALUE. {others} will count "
        "as no event, or as censored if there is a follow-up time"
        + ("." if len(values) == 2 else "; rows with a value that means unknown will be excluded.")
    )


def _listed(counts: pd.Series) -> str:
    """A rare value among many may be a patient's text, so it is only counted."""
    few = len(counts) <= 5
    shown = counts[[count >= FEW_PATIENTS or (few and len(value) <= 12) for value, count in counts.items()]]
    listed = [f"{value[:40]!r} ({count:,})" for value, count in shown.head(_MOST_LISTED).items()]
    if rest := len(counts) - len(listed):
        listed.append(f"{rest:,} rarer")
    return f"Rows by value: {', '.join(listed)}."


def _as_given(given: Sequence[str], counts: pd.Series, place: str, value_labels: Mapping[str, str]) -> Event:
    values = set(counts.index)
    label_of = dict(zip(_spelled(value_labels), _spelled(value_labels.values()), strict=True))
    positive = {value if value in values else label_of.get(value, value) for value in _spelled(given)}
    for spellings in (YES, NO):
        if positive <= spellings and values <= YES | NO and _evident(values):
            positive = values & spellings
    if absent := sorted(positive - values):
        raise KmmError(f"--positive: {place} has no value {absent[0]!r}. {_listed(counts)}")
    others = values - positive
    unknown = {value for value in others if is_only(value, UNKNOWN)}
    if positive <= YES | NO and _evident(values & (YES | NO)):
        # Beside a clean yes and no, a word or a 9 is a slip or an unknown, where a 2 may be another class.
        unknown |= {value for value in others - YES - NO if re.fullmatch(r"-\d+|9+|\D.*", value)}
    elif len(values) > 2:
        unknown |= {value for value in others if re.fullmatch(r"-9+|99+", value)}
    if not others - unknown:
        raise KmmError(f"--positive: every known value of {place} would be the event. {_listed(counts)}")
    why = "named with --positive"
    if len(others - unknown) > 1:
        why += f"; the other {len(others - unknown):,} values all count as not having this event"
    return Event(tuple(sorted(positive)), why, tuple(sorted(unknown)))


def _spelled(values: Iterable[str]) -> list[str]:
    """Spell values as a column's categories are."""
    return one_spelling(pa.array([value.strip() for value in values], STRING)).to_pylist()


def _evident(values: set[str]) -> tuple[str, ...]:
    """Return the values that mean the event, if every value says whether it does."""
    meanings = {value: _meaning(value) for value in values}
    if len(values) == 2:
        for plain, negated in (sorted(values), sorted(values, reverse=True)):
            if is_only(negated, NEGATION + re.escape(words(plain))) and meanings[plain] is not False:
                return (plain,)
    if set(meanings.values()) != {True, False} or {"f", "n"} <= values:
        return ()
    positive = tuple(sorted(value for value in values if meanings[value]))
    # `death` beside `relapse` is a choice between events, where `yes` beside `y` is not.
    return positive if len(positive) == 1 or set(positive) <= YES else ()


def _meaning(value: str) -> bool | None:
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
