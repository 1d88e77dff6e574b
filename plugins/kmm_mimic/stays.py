"""Admissions with their patients' details, and the rules that make a cohort of them."""

from pathlib import Path

import numpy as np
import pandas as pd

import kmm
from kmm.toolkit.sources import Exclusion, Picked, overlapping, readmitted
from kmm_mimic.database import Database
from kmm_mimic.rules import Rules

OBSERVATION_TYPES = ("AMBULATORY OBSERVATION", "EU OBSERVATION", "DIRECT OBSERVATION")
TRANSFER_LOCATIONS = ("ACUTE HOSPITAL", "HEALTHCARE FACILITY", "AGAINST ADVICE")

_ADMISSIONS = (
    "subject_id", "hadm_id", "admittime", "dischtime", "deathtime", "edregtime", "admission_type",
    "discharge_location", "insurance", "race", "hospital_expire_flag",
)  # fmt: skip
_PATIENTS = ("subject_id", "gender", "anchor_age", "anchor_year", "anchor_year_group", "dod")
_SECOND = pd.Timedelta(seconds=1)


def read_stays(database: Database) -> pd.DataFrame:
    """Return every admission, in the file's order.

    Beside PhysioNet's columns there are `row`, `age`, `ethnicity`, `stay_days`, `died`, `posthumous`, `overlaps` and
    `arrival`, which is the registration in the emergency department if that came before the admission.
    """
    stays, patients = database.together(
        lambda: database.read("admissions", _ADMISSIONS), lambda: database.read("patients", _PATIENTS)
    )
    _check_keys(database, "admissions", stays, "hadm_id")
    _check_keys(database, "patients", patients, "subject_id")
    stays = stays.merge(patients, how="left", on="subject_id")
    stays["row"] = stays.index + 2
    stays["age"] = (stays["anchor_age"] + stays["admittime"].dt.year - stays["anchor_year"]).astype(float)
    stays["ethnicity"] = stays["race"].mask(stays["race"] == "UNABLE TO OBTAIN", "UNKNOWN")
    stays["stay_days"] = (stays["dischtime"] - stays["admittime"]) / pd.Timedelta(days=1)
    stays["arrival"] = stays["admittime"].mask(stays["edregtime"] < stays["admittime"], stays["edregtime"])

    certain = stays["deathtime"].notna() | (stays["hospital_expire_flag"] == 1)
    stays["died"] = certain | (stays["discharge_location"] == "DIED")
    death = stays["deathtime"].fillna(stays["dischtime"]).where(certain)
    # A death can be dated before its own admission, which is not posthumous for that.
    death = death.mask(death <= stays["admittime"], stays["admittime"] + _SECOND)
    stays["posthumous"] = stays["admittime"] >= death.groupby(stays["subject_id"]).transform("min")
    sound = (stays["stay_days"] > 0) & ~stays["posthumous"]
    stays["overlaps"] = overlapping(stays["subject_id"], stays["admittime"].where(sound), stays["dischtime"])
    return stays


class Selection:
    """The stays that every rule so far has kept, and the flow table. After `keep_picked`, a row is a sample."""

    def __init__(self, stays: pd.DataFrame) -> None:
        self.stays = stays
        self.flow: list[Exclusion] = []
        self.warnings: list[str] = []

    def exclude(self, reason: str, marked: pd.Series) -> None:
        self.flow.append(Exclusion(reason, int(marked.sum())))
        if marked.any():
            self.stays = self.stays[~marked]

    def waive(self, reason: str) -> None:
        self.warnings.append(f"For want of the files, stays with {reason} were kept, unlike in training.")

    def keep_sound(self, rules: Rules) -> None:
        if rules.of_readmission:
            self.exclude("no admission or discharge time", self.stays["stay_days"].isna())
        else:
            self.exclude("no admission time", self.stays["admittime"].isna())
        self.exclude("discharge not after admission", self.stays["stay_days"] <= 0)
        self.exclude("admitted after dying in another stay", self.stays["posthumous"])

    def keep_picked(self, picked: Picked) -> None:
        stays = self.stays.take(picked.samples["entry"]).reset_index(drop=True)
        self.stays = stays.join(picked.samples[["id", "patient", "time"]])
        self.flow += picked.flow

    def keep_eligible(self, rules: Rules) -> None:
        if rules.min_hours:
            length = self.stays["dischtime"] - self.stays["admittime"]
            self.exclude(f"shorter than {rules.min_hours:g} hours", length < pd.Timedelta(hours=rules.min_hours))
        if rules.paper_exclusions:
            self.exclude("observation stay", self.stays["admission_type"].isin(OBSERVATION_TYPES))
            location = self.stays["discharge_location"]
            self.exclude(
                "left for another hospital or facility, against advice, or for no recorded place",
                location.isin(TRANSFER_LOCATIONS) | location.isna(),
            )

    def finish(self, origin: Path) -> None:
        if self.stays.empty:
            reasons = "; ".join(f"{reason}: {count}" for reason, count in self.flow if count) or "it has no rows"
            raise kmm.KmmError(f"No stay in {origin} is left ({reasons}). Loosen the rules under data, or add stays.")
        if overlaps := self.stays["overlaps"].sum():
            self.flow.append(Exclusion(f"overlaps another stay ({overlaps} kept; an overlap is no readmission)", 0))


def oddities(cohort: pd.DataFrame) -> dict[str, int]:
    """Count the faults that a stay is kept in spite of."""
    last_seen = cohort["dischtime"].mask(cohort["died"], cohort["admittime"]).dt.normalize()
    faults = {
        "stays that overlap another of the patient's": cohort["overlaps"],
        "stays that contradict the patient's date of death (dod)": cohort["dod"] < last_seen,
        "stays with no age, or no row in patients": cohort["age"].isna(),
    }
    return {fault: int(marked.sum()) for fault, marked in faults.items()}


def published_label(cohort: pd.DataFrame, days: int) -> np.ndarray:
    """Return the papers' outcome, which only the finished cohort can give."""
    # The gap is rounded down to whole days, and MIMIC's times are whole seconds.
    limit = days + 1 - 0.5 / 86400
    returned = readmitted(cohort["subject_id"], cohort["admittime"], cohort["dischtime"], days=limit)
    return (returned | cohort["died"].to_numpy()).astype(float)


def _check_keys(database: Database, table: str, frame: pd.DataFrame, key: str) -> None:
    faults = [(column, "is empty", frame[column].isna()) for column in (key, "subject_id")]
    for column, fault, marked in [*faults, (key, "repeats an earlier row's", frame[key].duplicated())]:
        if marked.any():
            raise kmm.KmmError(
                f"{database.paths[table]}, row {marked.argmax() + 2}, column {column!r}: this id {fault} "
                f"({marked.sum()} in all). Correct or remove those rows."
            )
