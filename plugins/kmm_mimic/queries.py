"""Lab results and prescriptions, linked to the samples' stays while the files stream past."""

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

# A patient's number and the time place a record, since emergency and some ward records have no hadm_id.
IN_WINDOW = "patient = stays.subject_id AND charttime >= arrival AND (charttime <= reach OR stay = hadm_id)"

_LABS = f"""
    SELECT sample, if(sample IS NULL, NULL, charttime) AS made, if(sample IS NULL, NULL, storetime) AS stored, {{}}
    FROM (
        SELECT * RENAME (hadm_id AS stay), if(test IS NULL, NULL, subject_id) AS patient
        FROM records LEFT JOIN tests USING (itemid) {{}}
    ) LEFT JOIN stays ON {IN_WINDOW}"""
_FLAGS = _LABS.format("'lab: ' || test AS code", "WHERE flag = 'abnormal'")
# The unit is part of the code, since one test can have several.
_VALUES = _LABS.format(
    """'lab: ' || test || coalesce(', ' || nullif(trim({unit}), ''), '') AS code, valuenum AS value,
    if(flag = 'abnormal', 'lab: ' || test || ', abnormal', NULL) AS flag""",
    "",
)

# A prediction time after the discharge also sees what later stays prescribed.
_DRUGS = """
    SELECT sample, starttime AS made, 'drug: ' || {code} AS code
    FROM records LEFT JOIN stays ON records.subject_id = stays.subject_id AND starttime >= arrival
        AND (records.hadm_id = stays.hadm_id OR (starttime > dischtime AND starttime <= reach)) {join}"""
_DRUG_KEYS = {
    "ndc": "nullif(lpad(trim({}.ndc), 11, '0'), '00000000000')",
    "drug": "nullif(replace(lower(trim({}.drug)), '  ', ' '), '')",
}


def link_labs(database: Database, windows: pd.DataFrame, daily: bool) -> Path:
    """Return a file of each result's `sample`, `made`, `stored` and `code`, and unless `daily` its `value` and `flag`.

    One outside the samples' stays has no sample, and one of a test that is not used has no code.
    """
    items = database.read("d_labitems", ("itemid", "label", "fluid"))
    names = items["label"].str.strip() + " (" + items["fluid"].str.strip() + ")"
    if daily:
        used = [f"{label} ({fluid})" for fluid, labels in LAB_TESTS.items() for label in labels]
        names = names.str.lower().map({name.lower(): name for name in used})
    tests = items[["itemid"]].assign(test=names).dropna().drop_duplicates("itemid")
    if tests.empty:
        raise kmm.KmmError(
            f"{database.paths['d_labitems']} names none of the lab tests that are used, such as Sodium in Blood. "
            "Use the file from the same release as labevents."
        )
    columns, sql = ["subject_id", "hadm_id", "itemid", "charttime", "storetime", "flag"], _FLAGS
    if not daily:
        has_units = "valueuom" in database.header("labevents")
        columns += ["valuenum", "valueuom"] if has_units else ["valuenum"]
        sql = _VALUES.format(unit="valueuom" if has_units else "''")
    return database.query("labevents", columns, sql, stays=windows, tests=tests)


def link_drugs(database: Database, windows: pd.DataFrame) -> Path:
    """The same for prescriptions: by the drug's name, or by its class in the table `drug_map` if there is one."""
    key, frames = "drug", {"stays": windows}
    sql = _DRUGS.format(code=_DRUG_KEYS[key].format("records"), join="")
    if "drug_map" in database.paths:
        key = "ndc" if "ndc" in database.header("drug_map") else "drug"
        frames["classes"] = database.read("drug_map", (key, "class")).dropna()
        classes = f"SELECT DISTINCT {_DRUG_KEYS[key].format('classes')} AS mapped, class FROM classes"
        sql = _DRUGS.format(code="class", join=f"LEFT JOIN ({classes}) ON {_DRUG_KEYS[key].format('records')} = mapped")
    return database.query("prescriptions", ("subject_id", "hadm_id", "starttime", key), sql, **frames)
