"""What makes an event a time to event: its follow-up, the events that compete with it, and delayed entry."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from kmm.base.errors import KmmError
from kmm.files.column import Column
from kmm.files.numbers import spell
from kmm.files.table import RawTable
from kmm.runs.starter.answers import NONE
from kmm.runs.starter.event import Event, labels_named, listed, meaning, place, row_counts
from kmm.runs.starter.follow_up import Candidate, round_horizon
from kmm.runs.starter.target import Commented, Target
from kmm.runs.starter.vocabulary import CENSORED, DAYS, DEATH, ENTRY, MONTHS, YEARS, has

_MOST_NEGATIVE_CODES = 8


def choose_competing(column: Column, event: Event, given: Sequence[str]) -> Commented | str | None:
    """Return the values that compete with the event, or the question that settles them. None if there can be none."""
    counts = row_counts(column)
    others = sorted(set(counts.index) - set(event.positive) - set(event.unknown))
    if [value.casefold() for value in given] == [NONE]:
        return Commented((), "named with --competing: every other value counts as censored")
    if given:
        competing = labels_named(column, given, "--competing")
        if not set(competing) <= set(others):
            raise KmmError(f"--competing names the event itself, or a value that means unknown, in {place(column)}.")
        return Commented(tuple(competing), "named with --competing")
    if len(others) < 2:
        return None
    censored = [value for value in others if meaning(value) is False or has(value, CENSORED)]
    competing = [value for value in others if value not in censored]
    if censored == ["0"] and all(value.isdigit() for value in competing):
        why = "beside 0 for censored, each other code is an event that ends follow-up. CHECK: remove any that is not"
        return Commented(tuple(competing), why)
    if censored and all(has(value, DEATH) for value in competing):
        why = "a death rules the event out; the other values" if competing else "all other values"
        return Commented(tuple(competing), f"{why} say that the patient was censored")
    return (
        f"{place(column)}: which values rule the event out, as a death from another cause does? {listed(counts)} "
        f"Answer with --competing VALUE, repeated for several, or with --competing {NONE}. The rest count as censored."
    )


def entry_candidates(numbers: Mapping[str, np.ndarray], follow_up: str) -> list[Candidate]:
    """Return the columns that are named as an entry, and precede the end of follow-up far more often than chance."""
    times, candidates = numbers.get(follow_up), []
    for name, entries in numbers.items():
        if times is not None and name != follow_up and has(name, ENTRY):
            by_chance = (np.roll(entries, len(entries) // 2) > times).sum()
            if by_chance >= 5 + 10 * (entries > times).sum():
                candidates.append(Candidate(name, f"it is named as an entry, and comes before {follow_up!r}", False))
    return candidates


def time_unit(follow_up: str) -> str | None:
    """The unit that a column's name gives, if it gives one."""
    units = [
        unit for unit, pattern in {"days": DAYS, "months": MONTHS, "years": YEARS}.items() if has(follow_up, pattern)
    ]
    return units[0] if len(units) == 1 else None


def with_follow_up(
    target: Target, table: RawTable, follow_up: Candidate, competing: Commented | None, entry: str | None
) -> Target:
    """Return the time to the `target`'s event. Both describe the rows of `table`."""
    exclude = dict(target.exclude)
    times, exclude[follow_up.name] = _times(table[follow_up.name], "--follow-up")
    usable, labels = target.usable & ~np.isnan(times), replace(target.labels, time=times)
    if entry:
        entries, exclude[entry] = _times(table[entry], "--entry")
        usable, labels = usable & ~np.isnan(entries), replace(labels, entry=entries)
        if (late := usable & (entries > 0) & (entries >= times)).any():
            cure = f"Count it from the same start as {follow_up.name!r}, and remove rows that were never followed."
            table[entry].refuse(late, f"entry is not before the end of follow-up. {cure}")
    if not labels.event[usable].any():
        raise KmmError(f"{table.name}, column {follow_up.name!r} has no time for any event. Name another column.")
    horizon = round_horizon(follow_up.name, times[usable], labels.event[usable] == 1, delayed=bool(entry))

    settings = {"kind": Commented("survival"), **target.settings}
    if competing and isinstance(competing.value, tuple):
        status = table[str(target.settings["column"].value)].categories()
        settings["competing"] = competing
        labels = replace(labels, competing=status.isin(competing.value).to_numpy(bool))
    settings["time"] = Commented(follow_up.name, follow_up.why)
    if entry:
        settings["entry"] = Commented(entry, "named with --entry")
    settings["horizon"] = Commented(float(horizon), "a round time that enough patients reach; it may be a list")
    return replace(target, kind="survival", settings=settings, labels=labels, usable=usable, exclude=exclude)


def _times(column: Column, flag: str) -> tuple[np.ndarray, list[str | None]]:
    """Return the times, with NaN where there is none, and the labels that exclude those rows."""
    if column.kind == "dates":
        raise KmmError(f"{flag}: {column.name!r} holds dates. Add a column with the length of time, and name that.")
    times = column.numbers()
    unusable: list[str | None] = [spell(float(time)) for time in np.unique(times[times < 0])]
    if len(unusable) > _MOST_NEGATIVE_CODES:
        column.refuse(times < 0, f"a time cannot be negative. Correct it, or name another column with {flag}.")
    if np.isnan(times).any():
        unusable.append(None)
    return np.where(times >= 0, times, np.nan), unusable
