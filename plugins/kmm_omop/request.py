"""What a recipe can ask of an OMOP database."""

from collections.abc import Sequence

import kmm
from kmm.toolkit.sources import Request, suggest
from kmm_omop.cdm import DOMAINS

OF_PERSONS = ("age", "gender", "race", "ethnicity", "time")
OF_STAYS = ("visit", "admitted_from", "discharged_to", "care_site", "days_in_hospital")
_NUMBERS = ("age", "days_in_hospital")
_SETTINGS = {"events": ("file", "last"), "text": ("last",), "table": ("columns", "categories", "numbers", "levels")}


def check_request(request: Request, task: kmm.Task, of_stays: bool) -> None:
    """Refuse, all at once, whatever this source cannot honour."""
    known = (*OF_PERSONS, *(OF_STAYS if of_stays else ()), *task.columns)
    problems = request.unsupported("omop", _SETTINGS) + _unknown("the recipe", request.attributes, known)
    problems += [
        f"outcome names the column {column!r}, which the task does not give. {suggest(column, task.columns)}"
        for column in request.outcome
        if column not in task.columns
    ]
    for name, spec in request.inputs.items():
        place = f"inputs.{name}"
        if isinstance(spec, kmm.Events) and spec.file not in (None, *DOMAINS):
            problems.append(f"{place}.file must name a table of events. {suggest(str(spec.file), DOMAINS)}")
        if isinstance(spec, kmm.Table):
            problems += _unknown(place, spec.columns, [column for column in known if column != "time"])
            problems += [
                f"{place}.numbers: {column!r} is a category. Remove it from that list."
                for column in spec.numbers
                if column not in _NUMBERS
            ]
    if problems:
        raise kmm.KmmError(*problems)


def _unknown(place: str, columns: Sequence[str], known: Sequence[str]) -> list[str]:
    return [
        f"{place} names the column {column!r}, which omop does not have for this task. {suggest(column, known)}"
        for column in columns
        if column not in known
    ]
