"""The outcome `readmitted`, computed from a table of stays."""

from collections.abc import Callable

import numpy as np
from pydantic import ConfigDict, with_config
from typing_extensions import TypedDict

import kmm
from kmm.toolkit.settings import Location, Positive
from kmm.toolkit.sources import Column, RawTable, overlapping, readmitted, suggest
from kmm_tables.samples import ReadLog, comparable
from kmm_tables.selection import moment_of

OUTCOME = "readmitted"
# A discharge this long after the last admission is a placeholder, such as 9999-12-31, or a slip.
_LONGEST_LAST_STAY = np.timedelta64(365, "D")


@with_config(ConfigDict(extra="allow", coerce_numbers_to_str=True))
class Readmission(TypedDict, total=False):
    """The columns of admission, discharge and death, further admissions, the days allowed, and the data's last day."""

    admitted: str
    discharged: str
    died: str | None
    file: Location | None
    days: Positive
    end: str | None


def check_keys(settings: Readmission) -> None:
    keys = Readmission.__annotations__
    problems = [f"data.readmission has no key {key!r}. {suggest(key, keys)}" for key in settings if key not in keys]
    problems += [
        f"data.readmission needs the key {key!r}." for key in ("admitted", "discharged") if key not in settings
    ]
    if problems:
        raise kmm.KmmError(*problems)
    if end := settings.get("end"):
        _last_moment(end)


def label_stays(
    settings: Readmission,
    table: RawTable,
    patient: str | None,
    open_file: Callable[[str, list[str], str], RawTable],
    read_log: ReadLog,
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Return the label of every row of `table`, and the rows that each reason excludes."""
    if patient is None:
        raise kmm.KmmError("data.readmission needs each stay's patient. Name that column in data.patient.")
    admitted, days = settings["admitted"], settings.get("days", 30)
    discharged = table[settings["discharged"]].dates()
    further = [open_file(file, [patient, admitted], "readmission")] if (file := settings.get("file")) else []
    patients, starts = [], []
    for stays in (table, *further):
        stays.require([patient, admitted], "data.readmission")
        start = comparable(stays, admitted, discharged)
        stays[admitted].refuse(start.isna(), "the admission time is missing. Fill it in or remove the row.")
        starts.append(start.to_numpy("datetime64[us]"))
        patients.append(stays[patient].ids().fillna("").to_numpy())
    end = discharged.to_numpy("datetime64[us]")
    ends = np.concatenate([end, np.full(sum(map(len, further)), "NaT", end.dtype)])
    label = readmitted(np.concatenate(patients), np.concatenate(starts), ends, days=days)[: len(table)]

    overlaps = overlapping(patients[0], starts[0], end).sum()
    read_log.count("stays that overlap another of the patient's: kept, but not its readmission", overlaps)
    given_end = settings.get("end")
    data_end = _last_moment(given_end) if given_end else _last_recorded(np.concatenate(starts), end)
    read_log.statements.append(
        f"A stay is {OUTCOME!r} if any admission of the patient starts after its discharge and at most "
        f"{days:g} x 24 hours later. Returns elsewhere are not seen. The data end on {data_end.astype('datetime64[D]')}"
        f"{'' if given_end else ', their last date (data.readmission.end sets another)'}; stays with less follow-up "
        "are excluded, whatever their outcome."
    )
    exclusions = {
        "no discharge time": np.isnat(end),
        "discharged before admission": end < starts[0],
        f"fewer than {days:g} days of follow-up before the data end": (data_end - end) / np.timedelta64(1, "D") < days,
    }
    if died := settings.get("died"):
        return label, {"died in hospital": _died(table[died], end)} | exclusions
    read_log.warnings.append("data.readmission names no column died, so a death in hospital counts as no return.")
    return label, exclusions


def _last_moment(end: str) -> np.datetime64:
    """Read the setting `end`. A date without a time of day includes the whole of that day."""
    if (moment := moment_of(end, whole_day=True)) is None:
        raise kmm.KmmError(f"data.readmission.end: {end!r:.80} is not a date. Write it as 2024-12-31.")
    return moment


def _last_recorded(admitted: np.ndarray, discharged: np.ndarray) -> np.datetime64:
    """Dates of death do not count: they often come from a registry that runs longer than the admissions."""
    last_admission = admitted.max()
    return discharged[discharged <= last_admission + _LONGEST_LAST_STAY].max(initial=last_admission)


def _died(column: Column, discharged: np.ndarray) -> np.ndarray:
    """Read yes and no, or a date of death. Only a death by the day of discharge excludes a stay."""
    if column.kind == "dates":
        return column.dates().to_numpy("datetime64[us]").astype("datetime64[D]") <= discharged
    return column.answers("Correct it, or give the date of death.")
