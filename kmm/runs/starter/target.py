"""What is predicted: the kind of outcome, as the answers or the column's values settle it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np

from kmm.base.errors import KmmError
from kmm.base.privacy import FEW_PATIENTS
from kmm.cohorts.cohort import Labels
from kmm.files.column import Column
from kmm.files.numbers import spell
from kmm.runs.starter.answers import Answers
from kmm.runs.starter.event import Event, choose_event, is_unknown, labels_named, listed, meaning, place, row_counts
from kmm.runs.starter.follow_up import named_as_follow_up, names_time_of
from kmm.runs.starter.vocabulary import CODED, DIAGNOSIS, GRADED, TIME, has, is_only

_MOST_CODES = 20
_MOST_CLASSES = 100
_NUMBER = r"-?\d+(\.\d+)?"


class Commented(NamedTuple):
    """A line of the recipe's outcome. A tuple is written as a list, and None leaves only the reason."""

    value: str | float | tuple[str, ...] | None
    why: str = ""


@dataclass(frozen=True, eq=False)
class Target:
    """An outcome, with labels for the rows of a table.

    Attributes:
        usable: Marks the rows that have an outcome. The labels of the others mean nothing.
        exclude: The labels that exclude a row, by column. None is a missing one.
        missing: The labels that mean unknown in a row that stays, by column.
        names: The classes, or the columns of several labels.
        event: For one event, its labels.
    """

    kind: str
    settings: Mapping[str, Commented]
    labels: Labels
    usable: np.ndarray
    exclude: Mapping[str, list[str | None]] = field(default_factory=dict)
    missing: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    names: Sequence[str] = ()
    event: Event | None = None

    def take(self, rows: np.ndarray) -> Self:
        return replace(self, labels=self.labels.take(rows), usable=self.usable[rows])

    @property
    def views(self) -> dict[str, Labels]:
        """The labels of each class, cut or column, by name."""
        event, numbered = self.labels.event, list(enumerate(self.names))
        if self.labels.values is not None:
            columns = zip(self.names, self.labels.values.T, strict=True)
            return {name: Labels((own == 1).astype(np.int8), known=~np.isnan(own)) for name, own in columns}
        if self.kind == "ordinal":
            return {f"{name} or higher": Labels((event >= number).astype(np.int8)) for number, name in numbered[1:]}
        return {name: Labels((event == number).astype(np.int8)) for number, name in numbered} or {"": self.labels}


def choose_target(columns: Sequence[Column], answers: Answers, header: Sequence[str]) -> Target | str | None:
    """Return the outcome without any follow-up, a question about it, or None if its event or kind is open.

    Raises:
        KmmError: If the columns hold no outcome that kmm can predict.
    """
    column, kinds = columns[0], answers.kinds
    if len(columns) > 1:
        return _several_labels(columns, answers.positive)
    counts = row_counts(column)
    if kinds == ["regression"]:
        return _amount(column, "named with --kind")
    if kinds == ["multiclass"]:
        return _classes(column, "multiclass", sorted(counts.index), "named with --kind")
    if kinds == ["ordinal"]:
        return _ordered_classes(column, answers.order)
    measured = column.kind in ("numbers", "mostly numbers") and len(counts) > _MOST_CODES
    if measured and "regression" in kinds:
        return _doubt_of_amount(column, header) or _amount(column, f"it has {len(counts):,} different numbers")
    if "multiclass" in kinds and column.kind == "categories" and _are_plain_names(counts.to_dict()):
        why = "its values name classes, in no evident order. For one event instead, give --positive to kmm init"
        return _classes(column, "multiclass", sorted(counts.index), why)
    if measured or (len(counts) > _MOST_CODES and counts.iloc[0] < max(2, counts.sum() / 20)):
        raise KmmError(
            f"{place(column)} has {len(counts):,} different values, so it does not say whether an event happened. "
            "Name a column that does. For an amount or for classes, give only --outcome and --kind."
        )
    event = choose_event(column, answers.positive)
    return _one_event(column, event) if event else None


def ask_outcome(column: Column, kinds: Sequence[str]) -> str:
    """Ask for the event or, where `kinds` has others, for the kind."""
    counts = row_counts(column)
    others = "The other value" if len(counts) == 2 else "Repeat the flag for several. The other values"
    question = f"{place(column)}: which value is the event? {listed(counts)} Answer with --positive VALUE. {others} "
    if len(counts) == 2:
        return question + "will count as no event, or as censored if there is a follow-up time."
    question += "will count as no event, or with a follow-up time as censoring or competing events; rows with a value "
    question += "that means unknown will be excluded."
    if "multiclass" in kinds:
        question += " To predict every value instead, answer --kind multiclass for classes without an order, "
        if column.kind == "numbers":
            return question + "--kind ordinal for ordered levels, or --kind regression for an amount."
        return question + "or --order LOWEST ... HIGHEST for ordered levels."
    return question


def _one_event(column: Column, event: Event) -> Target:
    usable, exclude = _usable(column, event.unknown)
    positive = Commented(event.positive if len(event.positive) > 1 else event.positive[0], event.why)
    if event.yes_or_no:
        positive = Commented(None, f"The event is {event.positive[0]}: {event.why}.")
    labels = Labels(column.categories().isin(event.positive).to_numpy(np.int8))
    settings = {"column": Commented(column.name), "positive": positive}
    return Target("binary", settings, labels, usable, exclude, event=event)


def _usable(column: Column, unknown: Sequence[str]) -> tuple[np.ndarray, dict[str, list[str | None]]]:
    """Mark the rows that have an outcome, and return the labels that exclude the others."""
    values = column.categories()
    unusable: list[str | None] = [*unknown, *([None] if values.isna().any() else [])]
    return (values.notna() & ~values.isin(unknown)).to_numpy(bool), {column.name: unusable}


def _several_labels(columns: Sequence[Column], given: Sequence[str]) -> Target | str:
    events = {}
    for column in columns:
        if not (event := choose_event(column, given)):
            return ask_outcome(column, ["multilabel"])
        events[column.name] = event
    positive = tuple(sorted({value for event in events.values() for value in event.positive}))
    known = np.column_stack([_usable(column, events[column.name].unknown)[0] for column in columns])
    happened = np.column_stack([column.categories().isin(positive).to_numpy(np.int8) for column in columns])
    settings = {"kind": Commented("multilabel", "several outcomes were named; a blank one counts as unknown")}
    settings["columns"] = Commented(tuple(events))
    if not all(event.yes_or_no for event in events.values()):
        settings["positive"] = Commented(positive, "named with --positive" if given else "the values say so")
    missing = {name: event.unknown for name, event in events.items() if event.unknown}
    combinations = np.unique(happened, axis=0, return_inverse=True)[1].ravel()
    labels, usable = Labels(combinations, values=np.where(known, happened, np.nan)), np.ones(len(known), bool)
    return Target("multilabel", settings, labels, usable, missing=missing, names=list(events))


def _are_plain_names(counts: Mapping[str, int]) -> bool:
    """Whether labels can only be classes: words with no hint of an order, and not just yes, no and a third."""
    names = [name for name in counts if not is_unknown(name)]
    graded = any(len(name) < 2 or re.search(r"\d", name) or has(name, GRADED) for name in names)
    answers = {True, False} <= set(map(meaning, names))
    common = all(counts[name] >= FEW_PATIENTS for name in names)
    return 3 <= len(names) <= _MOST_CLASSES and common and not graded and not answers


def _ordered_classes(column: Column, given: Sequence[str]) -> Target | str:
    counts = row_counts(column)
    names = [name for name in counts.index if not is_unknown(name)]
    if given:
        order = labels_named(column, given, "--order")
        if len(set(order)) < len(order) or not set(names) <= set(order):
            raise KmmError(f"--order should name each value of {place(column)} once. {listed(counts)}")
        return _classes(column, "ordinal", order, "named with --order")
    labels = labels_named(column, list(column.value_labels.values()))
    code_of = dict(zip(labels, column.value_labels, strict=True))
    numbers = {name: re.match(_NUMBER, code_of.get(name, name)) for name in names}
    position = {name: float(number[0]) for name, number in numbers.items() if number}
    if len(set(position.values())) < len(names):
        return (
            f"{place(column)}: in what order are its values? {listed(counts)} Answer with --order LOWEST ... HIGHEST."
        )
    return _classes(column, "ordinal", sorted(names, key=position.__getitem__), "named with --kind")


def _classes(column: Column, kind: str, names: Sequence[str], why: str) -> Target:
    counts = row_counts(column)
    if kind == "multiclass":
        names = [name for name in names if not is_unknown(name)]
    if len(names) > _MOST_CLASSES:
        raise KmmError(f"{place(column)} has {len(names):,} different values: too many for classes. Group them.")
    if kind == "multiclass" and (rare := [name for name in names if counts[name] < FEW_PATIENTS]):
        cure = "Correct it, merge it with another class, or remove its rows."
        problem = f"fewer than {FEW_PATIENTS} rows share this class, so a saved model may not name it. {cure}"
        column.refuse(column.categories().isin(rare).to_numpy(bool), problem)
    usable, exclude = _usable(column, sorted(set(counts.index) - set(names)))
    numbers = column.categories().map({name: number for number, name in enumerate(names)}).fillna(0).to_numpy(int)
    settings = {"kind": Commented(kind, why), "column": Commented(column.name)}
    if kind == "ordinal":
        written = column.text().str.strip().groupby(column.categories()).first()
        order = tuple(name if re.fullmatch(_NUMBER, name) else written.get(name, name) for name in names)
        settings["order"] = Commented(order, "from the lowest to the highest")
    return Target(kind, settings, Labels(numbers), usable, exclude, names=names)


def _doubt_of_amount(column: Column, header: Sequence[str]) -> str | None:
    name = column.name
    timed = any(names_time_of(name, other) for other in header if other != name)
    if timed or named_as_follow_up(name) or is_only(name, TIME):
        return (
            f"{place(column)}: is this a follow-up time, which may end before the event? Then give it as --follow-up, "
            "and the event's column as --outcome. If it is an amount that is known in full, answer --kind regression."
        )
    if is_only(name, CODED) or has(name, DIAGNOSIS) or column.kind == "mostly numbers":
        return f"{place(column)}: are its numbers amounts or codes? Answer --kind regression or --kind multiclass."
    return None


def _amount(column: Column, why: str) -> Target:
    amounts = column.numbers()
    codes = column.suspected_missing_codes(amounts)
    usable = ~np.isnan(amounts) & ~np.isin(amounts, codes)
    unusable: list[str | None] = [*(spell(float(code)) for code in codes), *([None] if np.isnan(amounts).any() else [])]
    settings = {"kind": Commented("regression", why), "column": Commented(column.name)}
    labels = Labels(np.zeros(len(amounts), np.int8), amount=amounts)
    return Target("regression", settings, labels, usable, {column.name: unusable})
