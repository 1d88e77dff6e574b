"""The settings `stays` and `readmission`, which name the columns that a task reads."""

from collections.abc import Mapping
from typing import Any

from pydantic import ConfigDict, with_config
from typing_extensions import TypedDict

import kmm
from kmm.toolkit.settings import Location, Positive
from kmm.toolkit.sources import Request, header_key, suggest
from kmm_tables.samples import named
from kmm_tables.selection import moment_of

_KEYS_ARE_CHECKED = ConfigDict(extra="allow", coerce_numbers_to_str=True)
_COURSE = ("discharged", "died", "followed_until")


@with_config(_KEYS_ARE_CHECKED)
class Readmission(TypedDict, total=False):
    """The columns of admission, discharge and death, further admissions, the days allowed, and the data's last day."""

    admitted: str
    discharged: str
    died: str | None
    file: Location | None
    days: Positive
    end: str | None


@with_config(ConfigDict(extra="forbid", coerce_numbers_to_str=True))
class CodedEvents(TypedDict, total=False):
    """The long file in which a task looks for codes, and its columns."""

    file: Location
    code: str
    time: str


@with_config(_KEYS_ARE_CHECKED)
class Stays(TypedDict, total=False):
    """As `Readmission` without `days`, and with the column in which follow-up ends and a file of coded events."""

    admitted: str
    discharged: str | None
    died: str | None
    followed_until: str | None
    file: Location | None
    events: CodedEvents | None
    end: str | None


def check_stays(settings: Mapping[str, Any], place: str, task: kmm.Task) -> None:
    keys = (Readmission if place == "data.readmission" else Stays).__annotations__
    needed = ("admitted", "discharged") if task.of_stays else ("admitted",)
    problems = [f"{place} has no key {key!r}. {suggest(key, keys)}" for key in settings if key not in keys]
    problems += [f"{place} needs the key {key!r}, which names a column." for key in needed if not settings.get(key)]
    if "died" in task.columns and not settings.get("died"):
        problems.append(f"{place} needs the key 'died', which names the column that says who died.")
    if settings.get("events") is not None and "file" not in settings["events"]:
        problems.append(f"{place}.events needs the key 'file'.")
    if (end := settings.get("end")) and moment_of(end) is None and not is_number(end):
        problems.append(f"{place}.end: {end!r:.80} is not a date. Write it as 2024-12-31.")
    if problems:
        raise kmm.KmmError(*problems)


def is_number(text: str) -> bool:
    return text.replace(".", "", 1).isdecimal()


def stay_columns(settings: Mapping[str, Any], predicting: bool) -> list[str]:
    """Return the columns that the samples must have. New samples need not say how their stays will end."""
    return named([settings.get(key) for key in ("admitted", *(() if predicting else _COURSE))])


def refuse_course_as_input(settings: Mapping[str, Any], request: Request) -> None:
    later = set(map(header_key, named([settings.get(key) for key in _COURSE])))
    places = {f"inputs.{name}": spec.columns for name, spec in request.inputs.items() if isinstance(spec, kmm.Table)}
    problems = [
        f"{place}: {column!r} says how the stay or the follow-up ended, so it cannot be an input. Remove it."
        for place, columns in (places | {"graph or learners": request.features}).items()
        for column in columns
        if header_key(column) in later
    ]
    if problems:
        raise kmm.KmmError(*problems)
