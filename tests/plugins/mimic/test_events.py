import pandas as pd
import pytest

import kmm
from kmm_mimic.source import MimicIV

EHR = {"ehr": kmm.Events(last=9)}


def daily(hospital, inputs, **settings):
    return hospital.read(inputs, health_record="daily", **settings)


def events(cohort, sample=0, starting=""):
    """Return a sample's (day, code, value), with None for NaN."""
    records = cohort.inputs["ehr"]
    frame = records.frame[records.owners == sample].astype(object)
    return [tuple(row) for row in frame.where(frame.notna(), None).to_numpy() if row[1].startswith(starting)]


def test_a_stay_by_hand(hospital):
    hospital.stay(101, "03-03 23:00", "03-05 01:00")
    hospital.diagnoses(101, 10, "I10", "I110", "J449", "Z794", "0000")
    hospital.lab(101, "03-04 06:00")
    hospital.lab(101, "03-04 18:00", value="___", valuenum=151, comments='A "quoted",\nbroken line')
    hospital.lab(101, "03-05 00:30", flag=None)
    hospital.drug(101, "03-03 23:30", "HYDROmorphone  PCA ")
    hospital.drug(101, "03-03 23:40", "Hydromorphone PCA")
    hospital.drug(101, "03-05 01:00")
    cohort = daily(hospital, EHR, view="retrospective")
    assert events(cohort) == [
        (None, "age", 62),
        (None, "diagnosis: I10-I1A", 2),
        (None, "diagnosis: J40-J4A", 1),
        (None, "ethnicity: WHITE", None),
        (None, "gender: F", None),
        (2, "drug: hydromorphone pca", 2),
        (2, "in hospital", None),
        (1, "in hospital", None),
        (1, "lab: Sodium (Blood)", None),
        (0, "drug: aspirin", 1),
        (0, "in hospital", None),
    ]
    assert cohort.counts == {
        "ehr: diagnosis codes of chapter Z, which is not used": 1,
        "ehr: diagnosis codes with no ICD-10-CM block": 1,
    }
    assert cohort.inputs["ehr"].frame.dtypes.astype(str).tolist() == ["float32", "category", "float32"]


def test_codes_are_read_with_their_version(hospital):
    for stay, version, code in ((101, 9, "E8859"), (201, 10, "E8809"), (301, 9, "0389"), (401, 10, "e11.9 ")):
        hospital.stay(stay)
        hospital.diagnoses(stay, version, code)
    cohort = daily(hospital, EHR, view="retrospective")
    blocks = [code[11:] for sample in range(4) for _, code, _ in events(cohort, sample, "diagnosis")]
    assert blocks == ["W00-W19", "E70-E88", "A30-A49", "E08-E13"]


def test_labs_are_found_by_patient_time_and_this_releases_dictionary(hospital):
    hospital.add("hosp/d_labitems", itemid=3, label="glucose", fluid="BLOOD")
    hospital.add("hosp/d_labitems", itemid=4, label="Glucose", fluid="Urine")
    hospital.add("hosp/d_labitems", itemid=5, label="H", fluid="Blood")
    hospital.stay(101, "03-02 01:00", edregtime="03-01 22:00")
    hospital.stay(102, "03-05 20:00", "03-06 10:00")
    hospital.lab(101, "03-01 21:00", hadm_id=None)
    hospital.lab(101, "03-01 23:00", hadm_id=None)
    for item in (2, 3, 4, 5):
        hospital.lab(101, "03-03", itemid=item)
    hospital.lab(102, "03-05 21:00")
    cohort = daily(hospital, EHR)
    assert [event[:2] for event in events(cohort, 0, "lab")] == [
        (4, "lab: Sodium (Blood)"), (2, "lab: Glucose (Blood)"), (2, "lab: Glucose (Urine)")
    ]  # fmt: skip
    assert events(cohort, 1, "lab") == [(1, "lab: Sodium (Blood)", None)]
    assert cohort.counts == {
        "ehr: abnormal lab results of tests that are not used": 1,
        "ehr: abnormal lab results outside the cohort's stays": 1,
    }


def test_the_last_days(hospital):
    hospital.stay(101, "02-01", "03-05")
    for day in ("02-24 23:59", "02-25"):
        hospital.lab(101, day)
        hospital.drug(101, day)
    cohort = daily(hospital, EHR | {"all": kmm.Events()})
    assert [day for day, _, _ in events(cohort, 0, ("lab", "drug"))] == [8, 8]
    assert [day for day, _, _ in events(cohort, 0, "in hospital")] == list(range(8, -1, -1))
    assert sorted(cohort.counts.values()) == [1, 1]
    assert cohort.inputs["all"].frame["day"].count() == 33 + 4


@pytest.mark.parametrize("view", ["retrospective", "bedside"])
def test_nothing_after_discharge_changes_the_inputs(hospital, view):
    for stay in (101, 201):
        hospital.stay(stay, edregtime="03-01 10:00")
        hospital.lab(stay, "03-05 11:00", storetime="03-05 12:00")
        hospital.film(stay, f"before{stay}", "03-05", 120000)
        hospital.note(stay, "Went home.")
    hospital.stay(202, "03-05 18:00", "03-09", edregtime="03-05 13:00", race="ASIAN", deathtime="03-09")
    hospital.diagnoses(202, 10, "C7800")
    hospital.lab(201, "03-05 11:00", storetime="03-05 12:01", itemid=2)
    hospital.lab(201, "03-05 12:01", itemid=2)
    hospital.lab(201, "03-05 14:00", hadm_id=None, itemid=2)
    hospital.drug(201, "03-05 12:01")
    hospital.drug(202, "03-05 18:00")
    hospital.film(201, "after", "03-05", 120000.5)
    hospital.note(201, "Came back.", "03-06", "AD")

    cohort = daily(hospital, EHR | {"films": kmm.Image(), "notes": kmm.Text()}, view=view)
    assert cohort.attributes["readmitted"].tolist() == [0, 1]
    assert events(cohort, 0) == events(cohort, 1)
    assert events(cohort, 0, "lab") == [(0, "lab: Sodium (Blood)", None)]
    assert cohort.attributes["lace"].nunique() == 1
    assert cohort.inputs["films"].lengths.tolist() == [1, 1]
    assert cohort.inputs["notes"].frame["text"].tolist() == ["Went home."] * 2
    assert cohort.late == {"ehr": 3, "films": 1, "notes": 0}
    assert any(f"{view} view" in sentence for sentence in cohort.statements)


def test_the_bedside_has_earlier_stays_codes_and_stored_labs(hospital):
    for stay, start, end, code in ((103, "01-01", "01-05", "I509"), (102, "02-01", "03-02", "J449")):
        hospital.stay(stay, start, end)
        hospital.diagnoses(stay, 10, code)
    hospital.stay(101)
    hospital.diagnoses(101, 10, "N186")
    hospital.lab(101, "03-04", storetime=None)
    sorts = ("diagnosis", "lab")

    retrospective, bedside = daily(hospital, EHR, view="retrospective"), daily(hospital, EHR)
    assert events(retrospective, 2, sorts) == [(None, "diagnosis: N17-N19", 1), (1, "lab: Sodium (Blood)", None)]
    assert events(bedside, 2, sorts) == [(None, "diagnosis: I30-I5A", 1)]
    assert events(bedside, 0, sorts) == []
    assert bedside.counts["ehr: abnormal lab results withheld for want of a storetime"] == 1
    assert (retrospective.attributes["lace"] - bedside.attributes["lace"]).tolist() == [2, 0, 0]


@pytest.mark.parametrize(
    ("text", "mapped"),
    [
        ("ndc,class\n904224461,Analgesic'); --\n00904224461,Analgesic'); --\n0,Wrong\n", 2),
        ("\ufeffDrug,Class\r\nASPIRIN,Analgesic'); --\r\n", 3),
    ],
)
def test_a_drug_map(hospital, text, mapped):
    hospital.stay(101)
    for ndc in ("00904224461", "904224461", "0"):
        hospital.drug(101, "03-05", ndc=ndc)
    hospital.drug(101, "03-05", "Heparin")
    hospital.write()
    (hospital.folder / "classes.csv").write_text(text, encoding="utf-8")
    cohort = daily(hospital, EHR, drug_map="classes.csv")
    assert events(cohort, 0, "drug") == [(0, "drug: Analgesic'); --", mapped)]
    assert list(cohort.counts.values()) == [4 - mapped]


def test_the_demos_labs_and_drugs_equal_a_plain_count(real_data, hospital):
    hospital.folder = real_data / "mimic-iv-demo"
    cohort = daily(hospital, EHR, write=False)
    events = cohort.inputs["ehr"].frame.assign(
        hadm_id=cohort.samples["id"].astype(int)[cohort.inputs["ehr"].owners].array
    )

    def table(name, *times):
        return pd.read_csv(hospital.folder / f"hosp/{name}.csv.gz", parse_dates=list(times))

    def by_day(rows, time):
        rows = rows[rows[time].between(rows[["admittime", "edregtime"]].min(axis=1), rows["dischtime"])]
        rows = rows.assign(day=(rows["dischtime"].dt.normalize() - rows[time].dt.normalize()).dt.days)
        return rows[rows["day"] < 9].groupby(["hadm_id", "day"]).size()

    stays = table("admissions", "admittime", "dischtime", "edregtime").query("hospital_expire_flag == 0")
    drugs = by_day(table("prescriptions", "starttime").merge(stays, on="hadm_id"), "starttime")
    ours = events[events["code"].str.startswith("drug")].groupby(["hadm_id", "day"])["value"].sum()
    assert ours.to_dict() == drugs.to_dict()

    labs = table("labevents", "charttime", "storetime").query("flag == 'abnormal' and itemid in (50983, 52623)")
    labs = labs.drop(columns="hadm_id").merge(stays, on="subject_id").query("not storetime > dischtime")
    ours = events[events["code"] == "lab: Sodium (Blood)"]
    assert sorted(zip(ours["hadm_id"], ours["day"], strict=True)) == by_day(labs, "charttime").index.tolist()


def test_timed_events_have_every_result_with_its_unit_and_flag(hospital):
    hospital.add("hosp/d_labitems", itemid=3, label="Albumin", fluid="Blood")
    hospital.stay(101, "03-04 18:00", "03-05 12:00")
    hospital.lab(101, "03-05 06:00", value="___", valuenum=151, valueuom="mEq/L")
    hospital.lab(101, "03-04 20:30", valuenum=140, valueuom="mEq/L", flag=None)
    hospital.lab(101, "03-05 09:00", itemid=3, valuenum=3.5, valueuom="g/dL", flag=None)
    hospital.lab(101, "03-05 09:00", itemid=3, valuenum=35, valueuom="g/L", flag=None)
    hospital.lab(101, "03-05 11:00", valuenum=160, storetime="03-05 12:01")
    hospital.lab(101, "03-05 11:30", itemid=2, flag=None)
    for _ in range(2):
        hospital.drug(101, "03-05 10:00")
    cohort = hospital.read(EHR)
    assert events(cohort)[3:] == [
        (1, "in hospital", None, 18),
        (1, "lab: Sodium (Blood), mEq/L", 140, 15.5),
        (0, "in hospital", None, 12),
        (0, "lab: Sodium (Blood), abnormal", None, 6),
        (0, "lab: Sodium (Blood), mEq/L", 151, 6),
        (0, "lab: Albumin (Blood), g/L", 35, 3),
        (0, "lab: Albumin (Blood), g/dL", 3.5, 3),
        (0, "drug: aspirin", None, 2),
        (0, "drug: aspirin", None, 2),
        (0, "lab: Glucose (Blood)", None, 0.5),
    ]
    assert cohort.counts == {"ehr: lab results taken or stored after discharge": 1}


def test_a_model_from_before_timed_events_keeps_its_days():
    assert MimicIV.saved_settings({"edition": 2})["health_record"] == "daily"
    assert kmm.Recipe.load("must/ehr").data["health_record"] == "daily"
