"""The tables of admissions, patients, diagnoses and prescriptions."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from kmm_simulate.physionet import DAY, HOUR, pick, timestamps

ADMISSION_TYPES = {
    "EW EMER.": 58,
    "OBSERVATION ADMIT": 14,
    "URGENT": 12,
    "DIRECT EMER.": 6,
    "SURGICAL SAME DAY ADMISSION": 5,
    "ELECTIVE": 3.5,
    "EU OBSERVATION": 0.7,
    "DIRECT OBSERVATION": 0.4,
    "AMBULATORY OBSERVATION": 0.4,
}
DESTINATIONS = {
    "HOME": 33,
    "HOME HEALTH CARE": 29,
    "SKILLED NURSING FACILITY": 22,
    "REHAB": 8,
    "CHRONIC/LONG TERM ACUTE CARE": 5,
    "HOSPICE": 1,
    "ACUTE HOSPITAL": 0.5,
    "HEALTHCARE FACILITY": 0.4,
    "AGAINST ADVICE": 0.5,
    None: 0.6,
}


class Diagnosis(NamedTuple):
    """Its codes, separated by spaces, and who has it: a fact of the stay, or a share of all stays."""

    icd9: str
    icd10: str
    who: str | float


class Drug(NamedTuple):
    """`who` takes it, as for a condition. The product codes are invented."""

    name: str
    milligrams: int
    route: str
    who: str | float


CONDITIONS = [
    Diagnosis("0389 03842 03811", "A419 A4151 A4101", "sepsis"),
    Diagnosis("4280 42823 42833", "I509 I5023 I5033", "heart_failure"),
    Diagnosis("78605 78650 78060", "R0602 R079 R509", 1.0),
    Diagnosis("4019", "I10", 0.45),
    Diagnosis("2724 2720", "E785 E7800", 0.35),
    Diagnosis("25000 25060", "E119 E1140", 0.28),
    Diagnosis("41401 412", "I2510 I252", 0.25),
    Diagnosis("53081", "K219", 0.22),
    Diagnosis("496 49390", "J449 J45909", 0.18),
    Diagnosis("2859", "D649", 0.17),
    Diagnosis("311", "F329", 0.14),
    Diagnosis("2449", "E039", 0.12),
    Diagnosis("5990", "N390", 0.1),
    Diagnosis("32723", "G4733", 0.08),
    Diagnosis("71590", "M1990", 0.07),
    Diagnosis("2749", "M109", 0.05),
    Diagnosis("1629", "C3490", 0.03),
    Diagnosis("V1582 V5861", "Z87891 Z7901", 0.3),
    Diagnosis("E8859 E8120", "W010XXA V4352XA", 0.04),
]

DRUGS = [
    Drug("Vancomycin", 1000, "IV", "sepsis"),
    Drug("Meropenem", 500, "IV", "sepsis"),
    Drug("Furosemide", 40, "IV", "heart_failure"),
    Drug("Carvedilol", 25, "PO/NG", "heart_failure"),
    Drug("Acetaminophen", 650, "PO/NG", 0.7),
    Drug("Enoxaparin Sodium", 40, "SC", 0.5),
    Drug("Docusate Sodium", 100, "PO", 0.45),
    Drug("Aspirin", 81, "PO/NG", 0.35),
    Drug("Atorvastatin", 40, "PO/NG", 0.3),
    Drug("Pantoprazole", 40, "PO", 0.3),
    Drug("Ondansetron", 4, "IV", 0.25),
    Drug("Lisinopril", 10, "PO/NG", 0.2),
    Drug("OxyCODONE (Immediate Release)", 5, "PO/NG", 0.2),
    Drug("MetFORMIN (Glucophage)", 500, "PO", 0.1),
    Drug("PredniSONE", 20, "PO/NG", 0.08),
    Drug("Vancomycin", 1000, "IV", 0.03),
    Drug("Furosemide", 20, "PO/NG", 0.05),
]


def admissions(rng: np.random.Generator, stays: pd.DataFrame) -> pd.DataFrame:
    count = len(stays)
    kind = np.where(stays["nested"], "EU OBSERVATION", pick(rng, ADMISSION_TYPES, count))
    emergency = np.isin(kind, ["EW EMER.", "OBSERVATION ADMIT"])
    return stays.assign(
        deathtime=stays["dischtime"].where(stays["died"]),
        admission_type=kind,
        admit_provider_id=np.char.add("P", rng.integers(10_000, 10_400, count).astype(str)),
        admission_location=np.where(emergency, "EMERGENCY ROOM", "PHYSICIAN REFERRAL"),
        discharge_location=np.where(stays["died"], "DIED", pick(rng, DESTINATIONS, count)),
        insurance=np.where(stays["age"] >= 65, "Medicare", pick(rng, {"Other": 4, "Medicaid": 1}, count)),
        edregtime=(stays["admittime"] - rng.integers(2 * HOUR, 8 * HOUR, count)).where(emergency),
        edouttime=(stays["admittime"] + rng.integers(10, 90, count)).where(emergency),
        hospital_expire_flag=stays["died"].astype(int),
    )


def patients(rng: np.random.Generator, stays: pd.DataFrame) -> pd.DataFrame:
    """A few dates of death in hospital are a day out, and some patients die within a year of their last stay."""
    last = stays.drop_duplicates("subject_id", keep="last")
    count = len(last)
    later = np.where(rng.random(count) < 0.1, rng.integers(32, 365, count), np.nan)
    days = np.where(last["died"], rng.random(count) < 0.02, later)
    return last.assign(dod=pd.Series(timestamps(last["dischtime"] + days * DAY), last.index).dt.strftime("%Y-%m-%d"))


def _havers(rng: np.random.Generator, stays: pd.DataFrame, who: list[str | float]) -> tuple[pd.DataFrame, np.ndarray]:
    """Return a row for each entry of `who` that a stay has, and the entry's number."""
    has = [stays[entry] if isinstance(entry, str) else rng.random(len(stays)) < entry for entry in who]
    stay, entry = np.nonzero(np.column_stack(has) & ~stays[["nested"]].to_numpy())
    return stays[["subject_id", "hadm_id", "admittime", "dischtime"]].iloc[stay], entry


def _six_of(codes: str) -> np.ndarray:
    """Repeat one, two or three codes, so that a throw of a die picks each equally often."""
    return np.resize(codes.split(), 6).astype(object)


def diagnoses(rng: np.random.Generator, stays: pd.DataFrame) -> pd.DataFrame:
    rows, condition = _havers(rng, stays, [entry.who for entry in CONDITIONS])
    codes = np.array([[_six_of(entry.icd9), _six_of(entry.icd10)] for entry in CONDITIONS])
    tenth = pd.Series(rng.random(len(stays)) < 0.35, stays.index)[rows.index].to_numpy(int)
    return rows.assign(
        seq_num=rows.groupby("hadm_id").cumcount().to_numpy() + 1,
        icd_code=codes[condition, tenth, rng.integers(0, 6, len(rows))],
        icd_version=9 + tenth,
    )


def prescriptions(rng: np.random.Generator, stays: pd.DataFrame) -> pd.DataFrame:
    rows, drug = _havers(rng, stays[stays["days"] > 0], [entry.who for entry in DRUGS])
    taken = pd.DataFrame(DRUGS).take(drug)
    codes = np.array([f"{904_100_000 + 1301 * number:011d}" for number in range(len(DRUGS))], object)
    length = (rows["dischtime"] - rows["admittime"]).to_numpy()
    return rows.assign(
        starttime=rows["admittime"].to_numpy() + length * rng.random(len(rows)) ** 3,
        stoptime=rows["dischtime"].to_numpy(),
        drug_type="MAIN",
        drug=taken["name"].to_numpy(object),
        ndc=np.where(rng.random(len(rows)) < 0.04, "0", codes[drug]),
        dose_val_rx=taken["milligrams"].to_numpy(),
        dose_unit_rx="mg",
        doses_per_24_hrs=rng.integers(1, 4, len(rows)),
        route=taken["route"].to_numpy(object),
    )
