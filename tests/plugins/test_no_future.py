"""For every source and task: whatever happens after the prediction time, a sample's inputs are the same.

One invented hospital is written in each source's layout twice, with one past and two futures.
"""

import numpy as np
import pandas as pd
import pytest

import invented_meds
import invented_omop as cdm
import kmm
from kmm.recipe.creation import create
from kmm.toolkit.sources import Request

PATIENTS = np.arange(10_000_001, 10_000_031)
DISEASES = {"I10": 320128, "E119": 201826, "J449": 255573, "K922": 192671}


def minutes(rng, low, high, count):
    return pd.to_timedelta(rng.integers(low, high, count), "min").to_numpy()


def some_records(rng, stays, made, stored):
    count = len(stays)
    kind = rng.choice(["lab", "lab", "drug", "note", "film"], count)
    return pd.DataFrame(
        {
            "patient": stays["patient"].to_numpy(),
            "stay": stays["stay"].to_numpy(),
            "kind": kind,
            "made": np.where(np.isin(kind, ["drug", "film"]), stored, made),
            "stored": np.asarray(stored),
            "code": rng.integers(1, 4, count),
            "value": rng.integers(1, 10**8, count),
        }
    )


def invent(rng):
    """Return three stays for each patient, and records in and between them."""
    count = 3 * len(PATIENTS)
    start = pd.Timestamp("2150-01-01") + minutes(rng, 0, 20_000, count)
    start += pd.to_timedelta(np.tile([0, 25, 70], len(PATIENTS)), "D").to_numpy()
    stays = pd.DataFrame({"stay": np.arange(1, count + 1), "patient": PATIENTS.repeat(3), "start": start})
    stays["end"] = stays["start"] + minutes(rng, 600, 9000, count)
    stays["died"] = (stays["stay"] % 3 == 0) & (rng.random(count) < 0.3)
    stays["disease"] = rng.choice(list(DISEASES), count, p=[0.3, 0.3, 0.3, 0.1])
    owners = stays.loc[stays.index.repeat(25)]
    made = owners["start"] + minutes(rng, 0, 6000, len(owners))
    return stays, some_records(rng, owners, made, made + minutes(rng, 0, 600, len(owners)))


def another_future(rng, stays, records, cutoffs):
    """Change or drop all that followed each patient's cutoff, and add records that become available just after it."""
    now = stays["patient"].map(cutoffs).fillna(pd.Timestamp("2200"))
    later, open_ended, count = stays["start"] > now, stays["end"] > now, len(stays)
    start = stays["start"].mask(later, stays["start"] + minutes(rng, 0, 900, count))
    changed = stays.assign(
        start=start,
        end=stays["end"].mask(open_ended, start.where(later, now) + minutes(rng, 1, 5000, count)),
        died=stays["died"].mask(open_ended, rng.random(count) < 0.3),
        disease=stays["disease"].mask(open_ended, rng.choice(list(DISEASES)[:3], count)),
    )[~(later & (rng.random(count) < 0.3))]

    future = records["stored"] > records["patient"].map(cutoffs)
    records = records.assign(value=records["value"] + future, code=records["code"].mask(future, 4 - records["code"]))
    records = records[~(future & (rng.random(len(records)) < 0.5))]
    owners = stays[~later & stays["patient"].isin(cutoffs.index)].groupby("patient").tail(1)
    owners = owners.loc[owners.index.repeat(12)]
    moment = now[owners.index]
    made, stored = moment + minutes(rng, -60, 2, len(owners)), moment + minutes(rng, 1, 3, len(owners))
    return changed, pd.concat([records, some_records(rng, owners, made, stored)], ignore_index=True)


def by_kind(records):
    return (records[records["kind"] == kind] for kind in ("lab", "drug", "note", "film"))


def touch(paths):
    for path in paths:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()


def tables(folder, stays, records):
    *_, films = by_kind(records)
    touch(folder / f"{value}.jpg" for value in films["value"])
    stays.assign(age=stays["stay"] % 50, seen=stays["end"]).to_csv(folder / "stays.csv", index=False)
    stays[["patient", "end", "disease"]].to_csv(folder / "diseases.csv", index=False)
    records.to_csv(folder / "records.csv", index=False)
    records.drop(columns="stay").to_csv(folder / "of_patients.csv", index=False)
    films.to_csv(folder / "films.csv", index=False)
    columns = {"admitted": "start", "discharged": "end", "died": "died", "end": "2151-01-01"}
    columns["events"] = {"file": "diseases.csv", "time": "end", "code": "disease"}
    timed = {"time": "made", "available": "stored"}
    inputs = {
        "table": kmm.Table(columns=["age", "seen"], dates=["seen"], history=2),
        "long": kmm.Events(file="of_patients.csv", last=30, **timed),
        "wide": kmm.Events(file="records.csv", columns=["code", "value"], **timed),
        "notes": kmm.Text(file="of_patients.csv", column="value", last=3, **timed),
        "films": kmm.Image(file="films.csv", column="value", pattern="{}.jpg", last=2, **timed),
        "vectors": kmm.Vectors(file="records.csv", columns=["value"], last=2, **timed),
    }
    return {"samples": "stays.csv", "id": "stay", "patient": "patient", "stays": columns}, inputs, "K922"


def mimic_iv(folder, stays, records):
    def keyed(frame):
        return frame.rename(
            columns={"patient": "subject_id", "stay": "hadm_id", "made": "charttime", "stored": "storetime"}
        )

    labs, drugs, notes, films = map(keyed, by_kind(records))
    stays = keyed(stays).assign(deathtime=stays["end"].where(stays["died"]))
    notes = notes.assign(note_id=notes["value"], text=notes["value"], note_type="DS")
    deaths = stays.groupby("subject_id")["deathtime"].min().dt.date.reset_index(name="dod")
    files = {
        "admissions": stays.rename(columns={"start": "admittime", "end": "dischtime"}).assign(
            hospital_expire_flag=stays["died"].astype(int),
            discharge_location=np.where(stays["died"], "DIED", "HOME"),
            **{"edregtime": None, "admission_type": "URGENT", "insurance": "Other", "race": "WHITE"},
        ),
        "patients": deaths.assign(gender="F", anchor_age=60, anchor_year=2149, anchor_year_group="2008 - 2010"),
        "diagnoses_icd": stays.assign(icd_code=stays["disease"], icd_version=10),
        "d_labitems": pd.DataFrame({"itemid": [1, 2, 3], "label": ["Sodium", "Glucose", "Zinc"], "fluid": "Blood"}),
        "labevents": labs.assign(
            itemid=labs["code"], valuenum=labs["value"], flag=np.where(labs["value"] % 2, "abnormal", "")
        ),
        "prescriptions": drugs.assign(starttime=drugs["storetime"], drug=drugs["code"]),
        "discharge": notes,
        "radiology": notes,
        "mimic-cxr-2.0.0-metadata": films.assign(
            dicom_id=films["value"],
            study_id=1,
            ViewPosition="AP",
            StudyDate=films["storetime"].dt.strftime("%Y%m%d"),
            StudyTime=films["storetime"].dt.strftime("%H%M%S"),
        ),
    }
    for name, frame in files.items():
        frame.to_csv(folder / f"{name}.csv", index=False)
    touch(folder / f"files/p10/p{film.subject_id}/s1/{film.value}.jpg" for film in films.itertuples())
    inputs = {
        "table": kmm.Table(columns=["age", "admission_type", "lace"]),
        "ehr": kmm.Events(last=30),
        "summary": kmm.Text(),
        "reports": kmm.Text(file="radiology", last=3),
        "films": kmm.Image(last=2),
    }
    return {}, inputs, "K92"


def omop(folder, stays, records):
    """A stay's conditions are dated at its start, as many conversions date them."""
    labs, drugs, notes, _ = (frame.itertuples() for frame in by_kind(records))
    stays = list(stays.itertuples())
    cdm.save(
        folder,
        {
            "person": map(cdm.person, PATIENTS),
            "observation_period": [cdm.period(patient, "2149-01-01", "2151-01-01") for patient in PATIENTS],
            "visit_occurrence": [
                cdm.visit(one.stay, one.patient, one.start, one.end, discharged_to_concept_id=8536 + one.died)
                for one in stays
            ],
            "death": [{"person_id": one.patient} | cdm.dated("death", one.end) for one in stays if one.died],
            "condition_occurrence": [
                cdm.record(
                    "condition_occurrence", one.patient, one.start, DISEASES[one.disease], visit_occurrence_id=one.stay
                )
                for one in stays
            ],
            "measurement": [
                cdm.record("measurement", one.patient, one.stored, one.code, value_as_number=one.value) for one in labs
            ],
            "drug_exposure": [cdm.record("drug_exposure", one.patient, one.stored, one.code) for one in drugs],
            "note": [cdm.note(one.patient, one.stored, str(one.value)) for one in notes],
        },
    )
    inputs = {
        "table": kmm.Table(columns=["age", "discharged_to", "days_in_hospital"]),
        "ehr": kmm.Events(last=30),
        "notes": kmm.Text(last=3),
    }
    return {"stays": [9201], "follow_up": "observation_period"}, inputs, DISEASES["K922"]


def meds(folder, stays, records):
    labs, drugs, notes, _ = (frame.itertuples() for frame in by_kind(records))
    rows = [(patient, "2090-05-05", "MEDS_BIRTH") for patient in PATIENTS]
    for one in stays.itertuples():
        rows += [(one.patient, one.start, "HOSPITAL_ADMISSION"), (one.patient, one.end, "HOSPITAL_DISCHARGE")]
        rows += [(one.patient, one.end, code) for code in (one.disease, "MEDS_DEATH")[: 1 + one.died]]
    rows += [(one.patient, one.stored, f"LAB//{one.code}", one.value) for one in labs]
    rows += [(one.patient, one.stored, f"DRUG//{one.code}") for one in drugs]
    rows += [(one.patient, one.stored, "NOTE", None, str(one.value)) for one in notes]
    invented_meds.save(folder, invented_meds.frame(rows))
    return {}, {"table": kmm.Table(columns=["MEDS_AGE"]), "ehr": kmm.Events(last=30), "notes": kmm.Text(last=3)}, "K922"


def read(source, task, folder, stays, records):
    folder.mkdir()
    settings, inputs, code = source(folder, stays, records)
    task = {task: {"codes": code, "landmarks": [1, 40]}} if task == "first_event" else task
    return create({source.__name__: settings | {"task": task}}).read(Request(folder, inputs, purpose="predict"))


def inputs_by_sample(cohort):
    """Return the inputs of each patient and prediction time, as plain values."""
    times = cohort.samples["time"]
    inputs = {key: {} for key in zip(cohort.samples["patient"].astype(int), times, strict=True)}
    for name, records in cohort.inputs.items():
        frame = records.frame
        if records.kind == "vectors":
            frame = frame.assign(row=records.matrix[frame["row"], 0])
        elif records.kind == "image":
            frame = frame["path"].str.rpartition("/")[[2]]
        rows = list(map(str, frame.to_numpy(object).tolist()))
        for sample, own in enumerate(inputs.values()):
            own[name] = rows[records.offsets[sample] : records.offsets[sample + 1]]
    return inputs


@pytest.mark.parametrize("task", ["readmission", "death_in_hospital", "length_of_stay", "first_event"])
@pytest.mark.parametrize("source", [tables, mimic_iv, omop, meds])
def test_the_future_changes_no_input(tmp_path, source, task):
    rng = np.random.default_rng(list(f"{source.__name__} {task}".encode()))
    stays, records = invent(rng)
    before = inputs_by_sample(read(source, task, tmp_path / "one", stays, records))
    samples = pd.DataFrame(list(before), columns=["patient", "time"])
    cutoffs = samples.groupby("patient").sample(random_state=rng).set_index("patient")["time"]
    after = inputs_by_sample(read(source, task, tmp_path / "other", *another_future(rng, stays, records, cutoffs)))

    past = [(patient, time) for patient, time in before if time <= cutoffs[patient]]
    assert len(past) >= 20
    assert {sample: after.get(sample) for sample in past} == {sample: before[sample] for sample in past}
    for name in before[past[0]]:
        assert any(before[sample][name] for sample in past), f"{name} is empty, so it shows nothing"
