import pytest

import kmm
from kmm.toolkit.sources import Request
from kmm_mimic.source import MimicIV


def labels(cohort):
    return dict(zip(cohort.samples["id"].astype(int), cohort.attributes["readmitted"], strict=True))


def excluded(cohort):
    return {reason: samples for reason, samples in cohort.flow if samples}


def test_the_public_demo(real_data):
    request = Request(real_data / "mimic-iv-demo", {"ehr": kmm.Events(last=9)}, outcome=("readmitted",))
    cohort = MimicIV().read(request)
    assert (len(cohort), cohort.attributes["readmitted"].sum()) == (260, 53)
    assert excluded(cohort) == {"died in hospital": 15}
    assert cohort.inputs["ehr"].lengths.min() >= 4
    assert len(cohort.files) == 6


def test_the_clock_runs_from_discharge_whatever_the_order_of_ids(hospital):
    hospital.stay(102, "01-01 08:00", "02-10 08:00")
    hospital.stay(101, "02-20 08:00", "02-22 08:00")
    for stay, returned in ((201, "04-04 12:00"), (301, "04-04 12:01")):
        hospital.stay(stay, dischtime="03-05 12:00")
        hospital.stay(stay + 1, returned, "04-09")
    hospital.stay(401)
    cohort = hospital.read()
    assert labels(cohort) == {102: 1, 101: 0, 201: 1, 202: 0, 301: 0, 302: 0, 401: 0}
    assert cohort.samples.iloc[1].astype(str).tolist() == ["101", "10000001", "2150-02-22 08:00:00", "3"]
    assert [stay for stay, positive in labels(hospital.read(days=10)).items() if positive] == [102]


def test_an_overlap_is_no_readmission(hospital):
    hospital.stay(101, "03-01", "03-10")
    hospital.stay(102, "03-08", "03-09")
    cohort = hospital.read()
    assert labels(cohort) == {101: 0, 102: 0}
    assert cohort.flow[-1] == ("overlaps another stay (2 kept; an overlap is no readmission)", 0)


def test_impossible_stays_are_dropped_and_counted(hospital):
    hospital.stay(101, "03-05", "03-04")
    hospital.stay(201, "03-05", "03-05")
    hospital.stay(301, dischtime=None)
    hospital.stay(401, deathtime="03-05 09:00")
    hospital.stay(402, "03-05 09:00", "03-06", admission_type="ELECTIVE")
    hospital.stay(501, deathtime="02-28")
    hospital.stay(601, hospital_expire_flag=1)
    hospital.stay(701, discharge_location="DIED")
    hospital.stay(801)
    cohort = hospital.read()
    assert labels(cohort) == {801: 0}
    assert excluded(cohort) == {
        "no admission or discharge time": 1,
        "discharge not after admission": 2,
        "admitted after dying in another stay": 1,
        "died in hospital": 4,
    }


def test_dod_is_compared_by_date_and_decides_nothing(hospital):
    hospital.stay(101, dod="2150-03-05")
    hospital.stay(201, dod="2150-03-04")
    hospital.stay(202, "03-20", "03-22")
    cohort = hospital.read()
    assert labels(cohort) == {101: 0, 201: 1, 202: 0}
    assert cohort.counts == {"stays that contradict the patient's date of death (dod)": 2}


def test_the_two_labels(hospital):
    hospital.stay(101, deathtime="03-05 12:00")
    hospital.stay(201)
    hospital.stay(202, "03-10", "03-15")  # A return without a film.
    for stay, returned in ((301, "04-05 11:59"), (401, "04-05 12:00")):
        hospital.stay(stay)
        hospital.stay(stay + 1, returned, "04-09")
        hospital.film(stay + 1, f"later{stay}", "04-07")
    for stay in (101, 201, 301, 401):
        hospital.film(stay, f"first{stay}", "03-03")

    survivors = hospital.read(min_studies=1)
    assert labels(survivors) == {201: 1, 301: 0, 302: 0, 401: 0, 402: 0}
    assert not survivors.warnings
    published = hospital.read(min_studies=1, label="published", attributes=("survivors",))
    assert labels(published) == {101: 1, 201: 0, 301: 1, 302: 0, 401: 0, 402: 0}
    assert published.attributes["survivors"].tolist() == [0, 1, 1, 1, 1, 1]
    assert "counts a death" in published.warnings[0]


def test_the_papers_cohort_is_the_same_for_any_inputs_and_does_not_bind_prediction(hospital):
    hospital.stay(101, dischtime="03-03 14:00")
    hospital.stay(201, dischtime="03-03 13:59")
    hospital.stay(301, admission_type="EU OBSERVATION")
    hospital.stay(401, discharge_location="AGAINST ADVICE")
    hospital.stay(501, discharge_location=None)
    hospital.stay(601)
    hospital.stay(701)
    hospital.stay(801, discharge_location="HOSPICE")
    for stay in range(101, 901, 100):
        hospital.note(stay, "Well.", note_type="AD" if stay == 701 else "DS")
        for film in "ab":
            hospital.film(stay, f"{film}{stay}", "03-02", study=7 if stay == 601 else None)
    rules = {"min_hours": 48, "min_studies": 2, "needs_summary": True, "paper_exclusions": True}
    inputs = {"films": kmm.Image(), "notes": kmm.Text()}

    for cohort in (hospital.read(**rules), hospital.read(inputs, view="bedside", **rules)):
        assert list(labels(cohort)) == [101, 801]
        assert [samples for _, samples in cohort.flow] == [0, 0, 0, 0, 1, 1, 2, 1, 1]
    scored = hospital.read(inputs, purpose="predict", view="retrospective", **rules)
    assert scored.inputs["notes"].lengths.tolist() == [1, 1, 1, 1, 1, 1, 0, 1]
    assert "readmitted" not in scored.attributes


def test_attributes_and_tables(hospital):
    hospital.stay(101, "03-01", "03-03 12:00", race="UNABLE TO OBTAIN", insurance="Other")
    hospital.stay(201)
    hospital.rows["hosp/patients"].pop()
    table = kmm.Table(columns=["age", "gender", "stay_days"])
    cohort = hospital.read({"table": table}, attributes=("ethnicity", "insurance"))
    assert cohort.attributes.iloc[0].to_dict() == {
        "ethnicity": "UNKNOWN", "insurance": "Other", "lace": 5, "readmitted": 0
    }  # fmt: skip
    assert cohort.inputs["table"].frame.iloc[0].tolist() == [62, "F", 2.5]
    assert cohort.inputs["table"].frame.iloc[1].isna().tolist() == [True, True, False]
    assert cohort.counts == {"stays with no age, or no row in patients": 1}


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ({"hadm_id": 101}, "row 3, column 'hadm_id': this id repeats"),
        ({"subject_id": None}, "row 3, column 'subject_id': this id is empty"),
        ({}, r"No stay in .* is left \(shorter than 500 hours: 2\)"),
    ],
)
def test_what_is_never_guessed_around(hospital, cells, message):
    hospital.stay(101)
    hospital.stay(201, **cells)
    with pytest.raises(kmm.KmmError, match=message):
        hospital.read(min_hours=500)


def test_all_mistakes_in_a_request_come_before_any_file(hospital):
    inputs = {"t": kmm.Table(columns=["readmitted", "agee"]), "e": kmm.Events(file="a.csv"), "v": kmm.Vectors()}
    with pytest.raises(kmm.KmmError) as raised:
        hospital.read(inputs, write=False, attributes=("ethnicty",))
    assert len(raised.value.problems) == 5
    for words in ("Did you mean 'ethnicity'?", "Did you mean 'age'?", "gives the outcome away", "inputs.e.file"):
        assert words in str(raised.value)
