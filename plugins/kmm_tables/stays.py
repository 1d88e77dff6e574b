"""The settings `stays` and `readmission`, which name the columns that a task reads."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from pydantic import ConfigDict, with_config
from typing_extensions import TypedDict

import kmm
from kmm.toolkit.settings import Component, Location, Positive, create
from kmm.toolkit.sources import RawTable, Request, header_key, suggest
from kmm_tables.samples import named
from kmm_tables.selection import moment_of

_KEYS_ARE_CHECKED = ConfigDict(extra="allow", coerce_numbers_to_str=True)
_SHORT = "data.readmission"
_COURSE = ("discharged", "died", "followed_until")


@with_config(_KEYS_ARE_CHECKED)
class ReadmissionStays(TypedDict, total=False):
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
    """As `ReadmissionStays` without `days`, and with the column in which follow-up ends and a file of coded events."""

    admitted: str
    discharged: str | None
    died: str | None
    followed_until: str | None
    file: Location | None
    events: CodedEvents | None
    end: str | None


@dataclass(frozen=True, eq=False)
class TableTask:
    """A task, and the setting `stays` that stands at `place` in the recipe."""

    plugin: kmm.Task
    stays: Mapping[str, Any]
    place: str

    @classmethod
    def of(cls, task: Any, stays: Stays | None, readmission: ReadmissionStays | None) -> Self | None:
        if readmission is not None:
            return cls(
                create(Component("readmission", days=readmission.get("days", 30)), kmm.Task), readmission, _SHORT
            )
        return None if stays is None else cls(create(task, kmm.Task), stays, "data.stays")

    def __post_init__(self) -> None:
        stays, place = self.stays, self.place
        keys = (ReadmissionStays if place == _SHORT else Stays).__annotations__
        needed = ["admitted", "discharged"] if self.plugin.of_stays else ["admitted"]
        needed += ["died"] if "died" in self.plugin.columns else []
        problems = [f"{place} has no key {key!r}. {suggest(key, keys)}" for key in stays if key not in keys]
        problems += [f"{place} needs the key {key!r}, which names a column." for key in needed if not stays.get(key)]
        if stays.get("events") is not None and "file" not in stays["events"]:
            problems.append(f"{place}.events needs the key 'file'.")
        if (end := stays.get("end")) and moment_of(end) is None and not is_number(end):
            problems.append(f"{place}.end: {end!r:.80} is not a date. Write it as 2024-12-31.")
        if problems:
            raise kmm.KmmError(*problems)

    @property
    def of_readmission(self) -> bool:
        return "readmitted" in self.plugin.columns

    def applies(self, request: Request) -> bool:
        """The short form scores every new row, at its discharge."""
        return self.place != _SHORT or request.purpose != "predict"

    def key(self, table: RawTable, id: str | None, patient: str | None) -> str | None:
        """Return the column that says whose a row is. A row that is its own patient can have no return."""
        return patient if patient in table or self.of_readmission else id

    def needed_columns(self, request: Request) -> list[str]:
        """New samples need not say how their stays will end."""
        return named([self.stays.get(key) for key in ("admitted", *(() if request.purpose == "predict" else _COURSE))])

    def refuse_course_as_input(self, request: Request) -> None:
        later = set(map(header_key, named([self.stays.get(key) for key in _COURSE])))
        problems = [
            f"{place}: {column!r} says how the stay or the follow-up ended, so it cannot be an input. Remove it."
            for place, column in request.model_columns()
            if header_key(column) in later
        ]
        if problems and self.place != _SHORT:
            raise kmm.KmmError(*problems)


def is_number(text: str) -> bool:
    return text.replace(".", "", 1).isdecimal()
