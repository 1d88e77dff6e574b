"""The outcome `readmitted`, computed from a table of stays."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict

from kmm.toolkit.settings import Positive
from kmm.toolkit.sources import Column, RawTable, overlapping, readmitted
from kmm_tables.samples import comparable

OUTCOME = "readmitted"
_YES = ("1", "true", "yes", "y", "ja", "j")
_NO = ("0", "false", "no", "n", "nee")


class Readmission(BaseModel):
    """The samples' columns of admission, discharge and death, a file of further admissions, and the days allowed."""

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True, defer_build=True)

    admitted: str
    discharged: str
    died: str | None = None
    file: str | None = None
    days: Positive = 30


class Stays(NamedTuple):
    """For each stay: its label, whether it overlaps another, and the reasons that may exclude it."""

    label: np.ndarray
    overlaps: np.ndarray
    exclusions: dict[str, np.ndarray]


def label_stays(settings: Readmission, table: RawTable, patient: str, further: RawTable | None) -> Stays:
    """Label every row of `table`. Its own admissions and those of `further` count as returns."""
    table.require([settings.admitted, settings.discharged], "data.readmission")
    discharged = table[settings.discharged].dates()
    patients, starts = [], []
    for stays in (table, further) if further is not None else (table,):
        stays.require([patient, settings.admitted], "data.readmission")
        admitted = stays[settings.admitted].dates()
        stays[settings.admitted].refuse(admitted.isna(), "the admission time is missing. Fill it in or remove the row.")
        starts.append(comparable(stays, settings.admitted, discharged).dt.tz_localize(None).to_numpy("datetime64[us]"))
        patients.append(stays[patient].ids().fillna("").to_numpy())
    end = discharged.dt.tz_localize(None).to_numpy("datetime64[us]")
    ends = np.concatenate([end, np.full(sum(map(len, starts[1:])), "NaT", end.dtype)])
    label = readmitted(np.concatenate(patients), np.concatenate(starts), ends, days=settings.days)[: len(table)]
    exclusions = {"no discharge time": np.isnat(end), "discharged before admission": end < starts[0]}
    if settings.died is not None:
        table.require([settings.died], "data.readmission.died")
        exclusions = {"died in hospital": _died(table[settings.died], end)} | exclusions
    return Stays(label, overlapping(patients[0], starts[0], end), exclusions)


def _died(column: Column, discharged: np.ndarray) -> np.ndarray:
    """Read yes and no, or a date of death. Only a death by the day of discharge excludes a stay."""
    if column.kind == "dates":
        return column.dates().dt.tz_localize(None).to_numpy("datetime64[D]") <= discharged
    answers: pd.Series = column.categories()
    column.refuse(answers.notna() & ~answers.isin(_YES + _NO), "this is neither yes, no nor a date. Correct it.")
    return answers.isin(_YES).to_numpy()
