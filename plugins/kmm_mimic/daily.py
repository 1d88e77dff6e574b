"""Abnormal lab results and prescriptions, counted by stay and calendar day while the files stream past."""

from pathlib import Path

import pandas as pd

import kmm
from kmm_mimic.database import Database

_CELLS = ("Lymphocytes", "Monocytes", "Eosinophils", "Basophils")
# MuST's tests, by fluid, without "H" and "L": those two describe the specimen, not the patient.
LAB_TESTS = {
    "Blood": (
        "Hemoglobin", "Hematocrit", "Platelet Count", "Sodium", "Potassium", "Chloride", "Bicarbonate", "Anion Gap",
        "Calcium, Total", "Creatinine", "Glucose", "Lactate", "Troponin T", "pH", "pO2", "pCO2", "Neutrophils", *_CELLS,
    ),
    "Urine": ("pH", "Hematocrit", "Leukocytes", "Eosinophils", "Glucose"),
    "Joint Fluid": _CELLS,
    "Ascites": _CELLS,
    "Pleural": ("Lymphocytes", "Eosinophils", "Basophils"),
    "Cerebrospinal Fluid": ("Monocytes", "Eosinophils", "Basophils"),
    "Other Body Fluid": ("Lymphocytes", "Eosinophils", "Basophils", "pH"),
}  # fmt: skip

# Why a record is left out. The SQL gives the position of the first reason that holds, or NULL to keep the record.
FATES = ("not used", "outside", "late", "never stored", "old")

_COUNTED = """
    SELECT fate, if(fate IS NULL, sample, NULL) AS sample, if(fate IS NULL, day, NULL)::INTEGER AS day,
        if(fate IS NULL, code, NULL) AS code, count(*) AS records
    FROM ({}) GROUP BY ALL"""

# A patient's number and the time place a result, since emergency and some ward results have no hadm_id.
_LABS = """
    SELECT sample, code, dischtime::DATE - charttime::DATE AS day, CASE
        WHEN code IS NULL THEN 0
        WHEN sample IS NULL THEN 1
        WHEN charttime > dischtime OR storetime > dischtime THEN 2
        WHEN storetime IS NULL AND $bedside THEN 3
        WHEN day >= $last THEN 4
    END::TINYINT AS fate
    FROM (
        SELECT if(code IS NULL, NULL, subject_id) AS patient, hadm_id AS stay, charttime, storetime, code
        FROM records LEFT JOIN tests USING (itemid) WHERE flag = 'abnormal'
    ) LEFT JOIN stays ON patient = subject_id AND charttime >= arrival AND (charttime <= dischtime OR stay = hadm_id)"""

_DRUGS = """
    SELECT sample, {code} AS code, dischtime::DATE - starttime::DATE AS day, CASE
        WHEN code IS NULL THEN 0
        WHEN sample IS NULL OR starttime IS NULL OR starttime < arrival THEN 1
        WHEN starttime > dischtime THEN 2
        WHEN day >= $last THEN 4
    END::TINYINT AS fate
    FROM records LEFT JOIN stays USING (hadm_id) {join}"""
_DRUG_KEYS = {
    "ndc": "nullif(lpad(trim({}.ndc), 11, '0'), '00000000000')",
    "drug": "nullif(replace(lower(trim({}.drug)), '  ', ' '), '')",
}


def count_labs(database: Database, stays: pd.DataFrame, last: int | None, bedside: bool) -> Path:
    """Return a file of `sample`, `day`, `code` and `records`, with one more row for each `fate` of the unused ones."""
    codes = {
        f"{label}|{fluid}".lower(): f"{label} ({fluid})" for fluid, labels in LAB_TESTS.items() for label in labels
    }
    items = database.read("d_labitems", ("itemid", "label", "fluid"))
    items["code"] = (items["label"].str.strip() + "|" + items["fluid"].str.strip()).str.lower().map(codes)
    tests = items[["itemid", "code"]].dropna().drop_duplicates("itemid")
    if tests.empty:
        raise kmm.KmmError(
            f"{database.paths['d_labitems']} names none of the lab tests that are used, such as Sodium in Blood. "
            "Use the file from the same release as labevents."
        )
    columns = ("subject_id", "hadm_id", "itemid", "charttime", "storetime", "flag")
    values = {"last": last, "bedside": bedside}
    return database.query("labevents", columns, _COUNTED.format(_LABS), values, stays=stays, tests=tests)


def count_drugs(database: Database, stays: pd.DataFrame, last: int | None) -> Path:
    """The same for prescriptions: by the drug's name, or by its class in the table `drug_map` if there is one."""
    key, frames = "drug", {"stays": stays}
    sql = _DRUGS.format(code=_DRUG_KEYS[key].format("records"), join="")
    if "drug_map" in database.paths:
        key = "ndc" if "ndc" in database.header("drug_map") else "drug"
        frames["classes"] = database.read("drug_map", (key, "class")).dropna()
        classes = f"SELECT DISTINCT {_DRUG_KEYS[key].format('classes')} AS mapped, class FROM classes"
        sql = _DRUGS.format(code="class", join=f"LEFT JOIN ({classes}) ON {_DRUG_KEYS[key].format('records')} = mapped")
    return database.query(
        "prescriptions", ("hadm_id", "starttime", key), _COUNTED.format(sql), {"last": last}, **frames
    )
