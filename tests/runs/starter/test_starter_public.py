"""Published tables, typed as their publishers describe them and without a needless question."""

import pytest
import yaml

import kmm

# Each has the file, the outcome, and what the recipe must say. `out` is every column that is left out with a reason.
TABLES = {
    "gusto": {"outcome": "day30", "numbers": "age ste pulse sysbp", "categories": "Killip tx", "out": "regl"},
    "thiopurine": {"outcome": "remission", "numbers": "days_of_life wbc sod"},
    "indo_rct": {"outcome": "outcome", "id": "id", "numbers": "age risk", "categories": "rx", "out": "site"},
    "glow500": {"outcome": "fracture", "id": "sub_id", "numbers": "age bmi", "out": "site_id"},
    "burn1000": {"outcome": "death", "id": "id", "numbers": "age tbsa", "out": "facility"},
    "mi_complications": {"outcome": "died", "id": "ID", "numbers": "S_AD_KBRIG D_AD_ORIT KFK_BLOOD"},
    "alzheimer_csf": {"outcome": "impaired", "numbers": "tau p_tau Ab_42", "categories": "Genotype"},
    "rotterdam": {
        "outcome": "death",
        "time": "dtime",
        "id": "pid",
        "patient": "pid",
        "numbers": "nodes pgr",
        "out": "rtime recur",
    },
    "gbsg": {"outcome": "status", "time": "rfstime", "id": "pid", "patient": "pid", "numbers": "age size nodes"},
    "metabric": {"outcome": "died", "time": "months", "id": "Patient ID", "patient": "Patient ID", "out": "Cohort"},
    "mgus2": {"outcome": "event", "positive": 2, "time": "months", "id": "id", "numbers": "age dxyr"},
    "pbc": {"outcome": "status", "positive": 2, "time": "time", "id": "id", "numbers": "bili chol platelet"},
    "ctg": {"outcome": "NSP", "positive": 3, "patient": "FileName", "numbers": "seconds AC DP Nzeros MLTV"},
    "warfarin": {
        "outcome": "Diabetes",
        "id": "subject",
        "patient": "subject",
        "categories": "Age Race",
        "text": "Medications",
    },
    "diabetes130/diabetic_data.csv.gz": {
        "outcome": "readmitted",
        "positive": "<30",
        "id": "encounter_id",
        "patient": "patient_nbr",
        "numbers": "time_in_hospital num_procedures number_inpatient",
        "categories": "admission_type_id discharge_disposition_id diag_1 medical_specialty A1Cresult",
        "out": "examide citoglipton",
    },
    "smart/smarto.csv": {"outcome": "EVENT", "time": "TEVENT", "numbers": "AGE PACKYRS", "categories": "SMOKING"},
    "openi/indiana_reports.csv": {
        "outcome": "Problems",
        "positive": "normal",
        "id": "uid",
        "text": "findings",
        "out": "MeSH",
    },
    "womens-clothing/reviews.csv.gz": {"outcome": "Recommended IND", "text": "Title", "out": "Clothing Rating"},
    "ktas/data.csv.gz": {
        "outcome": "KTAS_expert",
        "positive": [1, 2, 3],
        "numbers": "NRS_pain RR SBP",
        "categories": "Sex Mental",
        "text": "Chief_complain",
        "out": "Disposition Length mistriage",
    },
    "tcga-reports/data.csv.gz": {
        "outcome": "OS",
        "time": "OS.time",
        "id": "patient",
        "patient": "patient",
        "categories": "cancer histological_type",
        "text": "report",
        "out": "DSS DSS.time PFI PFI.time source_site cause",
    },
    "milk10k/lesions.csv": {"outcome": "malignant", "id": "lesion_id", "image": "dermoscopy", "out": "diagnosis"},
    "covid-hannover/data.csv": {
        "outcome": "projection",
        "positive": "ap",
        "patient": "patient_id",
        "image": "image_id",
        "out": "age size weight death_offset",
    },
    "physionet2012/stays.csv.gz": {
        "outcome": "In-hospital_death",
        "id": "RecordID",
        "numbers": "SAPS-I SOFA",
        "categories": "ICUType",
        "out": "Length_of_stay split2 split3 split4 split5 minute",
    },
}


@pytest.mark.parametrize("name", TABLES)
def test_a_published_table(real_data, name):
    wanted = TABLES[name]
    file = real_data / (name if "/" in name else f"clinical-tables/{name}.csv.gz")
    text = kmm.init(file, wanted["outcome"], positive=wanted.get("positive"))
    recipe = yaml.safe_load(text)
    assert recipe["outcome"].get("time") == wanted.get("time")
    assert [recipe["data"].get(key) for key in ("id", "patient")] == [wanted.get("id"), wanted.get("patient")]
    listed = recipe["inputs"].get("clinical", {}) | {"text": recipe["inputs"].get("text", {}).get("column", [])}
    for use in ("numbers", "categories", "text"):
        assert set(wanted.get(use, "").split()) <= set(listed.get(use, []))
    assert recipe["inputs"].get("image", {}).get("column") == wanted.get("image")
    left_out = [line.split()[2].strip('":') for line in text.splitlines() if line.startswith("# - ")]
    assert list(filter(None, left_out)) == wanted.get("out", "").split()


@pytest.mark.parametrize(
    ("file", "outcome", "answers", "wanted"),
    [
        ("clinical-tables/crash2.csv.gz", "fate", {}, {"kind": "multiclass"}),
        ("clinical-tables/warfarin.csv.gz", "dose_mg_week", {}, {"kind": "regression"}),
        ("clinical-tables/pbc.csv.gz", "status", {"positive": 2}, {"competing": [1], "time": "time"}),
        ("ktas/data.csv.gz", "KTAS_expert", {"kind": "ordinal"}, {"order": [1, 2, 3, 4, 5]}),
    ],
)
def test_a_published_outcome_of_another_kind(real_data, file, outcome, answers, wanted):
    assert wanted.items() <= yaml.safe_load(kmm.init(real_data / file, outcome, **answers))["outcome"].items()
