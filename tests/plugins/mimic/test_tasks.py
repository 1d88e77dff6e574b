import numpy as np
import pandas as pd
import pytest

import kmm

EHR = {"ehr": kmm.Events()}
DEATH = {"task": {"death_in_hospital": {"hours": 24}}, "outcome": ("died",)}
REPORTS = {"reports": kmm.Text(file="radiology")}


def outcomes(cohort, column):
    return dict(zip(cohort.samples["id"], cohort.attributes[column], strict=True))


def test_a_stay_under_way_is_scored_but_not_trained_on(hospital):
    hospital.stay(101, deathtime="03-05 12:00")
    hospital.stay(201)
    hospital.stay(301, deathtime="03-02 14:00")
    hospital.stay(401, dischtime="03-02 14:00")
    hospital.stay(501, dischtime=None)
    hospital.lab(501, "03-02 14:00", valuenum=150, flag=None, hadm_id=None)
    cohort = hospital.read(EHR, **DEATH)
    assert outcomes(cohort, "died") == {"101": 1, "201": 0}
    assert dict(cohort.flow[3:]) == {
        "died within 24 hours of admission": 1,
        "discharged within 24 hours of admission": 1,
        "no discharge time": 1,
    }
    assert cohort.scores == {}

    scored = hospital.read(EHR, purpose="predict", **DEATH)
    assert scored.samples["id"].tolist() == ["101", "201", "501"]
    assert scored.inputs["ehr"].frame["value"].iloc[-1] == 150


@pytest.mark.parametrize(
    ("inputs", "settings", "message"),
    [
        ({"x": kmm.Table(columns=["stay_days"])}, {}, "'stay_days' is known only at discharge"),
        ({"x": kmm.Table(columns=["lace"])}, {}, "'lace' is known only at discharge"),
        ({"x": kmm.Table(columns=["died"])}, {}, "gives the outcome away"),
        ({"x": kmm.Text()}, {}, "1 of the 1 discharge summaries are withheld"),
        ({"x": kmm.Text(file="nursing")}, {}, "discharge or radiology"),
        (EHR, {"view": "retrospective"}, "predicts before the discharge"),
        (EHR, {"days": 7}, "a task takes its own days"),
        (EHR, {"outcome": ("readmitted",)}, "does not have for this task"),
        (EHR, {"task": {"first_event": {"codes": "I50*"}}, "outcome": ("event",)}, "is no diagnosis code"),
    ],
)
def test_what_a_task_cannot_have(hospital, inputs, settings, message):
    hospital.stay(101)
    hospital.note(101, "Went home.")
    with pytest.raises(kmm.KmmError, match=message):
        hospital.read(inputs, **DEATH | settings)


def test_landmarks_after_discharge(hospital):
    hospital.stay(101, "03-01", "03-05")
    hospital.diagnoses(101, 10, "J449")
    hospital.stay(102, "03-20", "03-22")
    hospital.drug(102, "03-21")
    hospital.stay(103, "05-01 06:00", "05-09", edregtime="05-01")
    hospital.diagnoses(103, 9, "4280")
    hospital.stay(201, "03-01", "03-05", dod="2150-03-15")
    hospital.diagnoses(201, 9, "E8859")
    hospital.stay(301, "03-01", "03-05")
    task = {"first_event": {"codes": ["428", "ICD10:E88"], "days": 400, "landmarks": [0, 40], "after": "end"}}
    cohort = hospital.read(EHR, task=task, outcome=("status", "days"))
    assert outcomes(cohort, "days") == {
        "101@0": 57, "101@40": 17, "102@0": 40, "201@0": 10, "301@0": 365, "301@40": 325
    }  # fmt: skip
    assert cohort.attributes["status"].tolist() == [1, 1, 1, 2, 0, 0]
    records = cohort.inputs["ehr"]
    first, second = (set(records.frame["code"][records.owners == sample]) for sample in (0, 1))
    assert second - first == {"diagnosis: J40-J4A", "drug: aspirin"}


def test_radiology_reports_are_linked_by_patient_and_time(hospital):
    hospital.stay(101, edregtime="03-01 10:00")
    hospital.report(101, 'Ward, "clear".\nNo change.', "03-02 09:00")
    hospital.report(101, "Emergency", "03-01 11:00", hadm_id=None)
    hospital.report(101, "Clinic", "03-01 09:00", hadm_id=None)
    hospital.report(101, "Signed late", "03-02 13:00", storetime="03-02 14:01")
    hospital.report(101, "Never signed", "03-02 13:00", storetime=None)
    hospital.report(101, " \n", "03-02 13:00")
    cohort = hospital.read(REPORTS, **DEATH)
    assert cohort.inputs["reports"].frame["text"].tolist() == ["Emergency", 'Ward, "clear".\nNo change.']
    assert cohort.counts == {
        "reports: radiology reports made or stored after the prediction time": 1,
        "reports: radiology reports withheld for want of a storetime": 1,
        "reports: radiology reports that are blank": 1,
    }
    newest = hospital.read({"reports": kmm.Text(file="note/radiology.csv.gz", last=1)})
    assert newest.inputs["reports"].frame["text"].tolist() == ["Signed late"]

    (hospital.folder / "note/radiology.csv.gz").unlink()
    with pytest.raises(kmm.KmmError, match="note/radiology"):
        hospital.read(REPORTS, write=False)
    assert hospital.read(REPORTS, write=False, purpose="predict").inputs["reports"].lengths.tolist() == [0]


def test_the_demos_labels_and_values_equal_a_plain_calculation(real_data, hospital):
    hospital.folder = real_data / "mimic-iv-demo"

    def table(name, *times):
        return pd.read_csv(hospital.folder / f"hosp/{name}.csv.gz", parse_dates=list(times))

    day = pd.Timedelta(days=1)
    stays = table("admissions", "admittime", "dischtime", "deathtime", "edregtime")
    stays = stays.merge(table("patients", "dod"), on="subject_id").set_index(stays["hadm_id"].astype(str).rename(None))
    stays["now"] = stays["admittime"] + day
    there = stays[(stays["dischtime"] > stays["now"]) & ~(stays["deathtime"] <= stays["now"])]

    cohort = hospital.read(EHR, write=False, **DEATH)
    assert outcomes(cohort, "died") == there["hospital_expire_flag"].to_dict()
    lengths = hospital.read(write=False, task="length_of_stay", outcome=("days_left",))
    assert outcomes(lengths, "days_left") == pytest.approx(((there["dischtime"] - there["now"]) / day).to_dict())

    labs = table("labevents", "charttime", "storetime").query("itemid == 50912").drop(columns="hadm_id")
    labs = labs.merge(there, on="subject_id").query("charttime <= now and storetime <= now and valuenum > 0")
    labs = labs[labs["charttime"] >= labs[["admittime", "edregtime"]].min(axis=1)]
    expected = sorted(zip(labs["hadm_id"], (labs["now"] - labs["charttime"]) / day * 24, labs["valuenum"], strict=True))
    events = cohort.inputs["ehr"]
    ours = events.frame.assign(stay=cohort.samples["id"].astype(int).to_numpy()[events.owners])
    ours = ours[ours["code"] == "lab: Creatinine (Blood), mg/dL"].dropna()
    assert len(expected) > 300
    np.testing.assert_allclose(
        sorted(ours[["stay", "hours", "value"]].to_numpy().tolist()), expected, atol=1e-4, rtol=0
    )

    task = {"first_event": {"codes": "death", "days": 180, "landmarks": 10, "after": "end"}}
    deaths = hospital.read(write=False, task=task, outcome=("event",))
    wait = (
        stays["deathtime"].groupby(stays["subject_id"]).transform("min").fillna(stays["dod"]) - stays["dischtime"]
    ) / day
    assert outcomes(deaths, "event") == (wait[~(wait <= 10)] <= 190).to_dict()


def test_a_saved_model_reads_new_stays_as_it_was_trained_to(hospital, tmp_path):
    for patient in range(1, 61):
        stay, dying = 100 * patient + 1, patient % 3 == 0
        hospital.stay(stay, hospital_expire_flag=int(dying))
        hospital.lab(stay, "03-02", valuenum=130.5 + patient % 13 + 8 * dying, flag=None)
    hospital.write()
    recipe = kmm.Recipe(
        data={"source": "mimic_iv", "task": DEATH["task"]},
        outcome={"column": "died"},
        inputs=EHR | {"who": kmm.Table(columns=["gender"])},
        learners=["logistic"],
        evaluate={"holdout": 0.3, "baselines": False, "explain": False},
    )
    kmm.run(recipe, hospital.folder, out=tmp_path / "run")
    for stay, sodium in ((9001, 131), (9101, 150)):
        hospital.stay(stay, dischtime=None)
        hospital.lab(stay, "03-02", valuenum=sodium, flag=None)
    hospital.write()
    low, high = kmm.load(tmp_path / "run").predict(hospital.folder)["risk"][-2:]
    assert low < 0.2 < 0.7 < high
