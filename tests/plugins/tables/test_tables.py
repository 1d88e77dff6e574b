import numpy as np
import pandas as pd
import pytest

import kmm
from kmm.toolkit.files import TEXT, file_digest

AGE = {"x": kmm.Table(columns=["age"])}
KEYS = {"id": "id", "patient": "patient"}
BOTH = {"x": kmm.Table(columns=["age", "sex"], numbers=["age"], categories=["sex"]), "r": kmm.Text(column="report")}
STAYS = KEYS | {"readmission": {"admitted": "in", "discharged": "out", "died": "died"}}


def test_a_flat_file_becomes_a_cohort(files, read, tmp_path):
    files(samples="ID,Patient,AGE,sex,report,site,y|01,a,70,M,Fine,North ,1|02,a,,,,South,0|03,B,inf,f,Ill,North,0")
    cohort = read(BOTH, KEYS, attributes=("site",), outcome=("y",))
    assert cohort.samples.to_dict("list") == {"id": ["01", "02", "03"], "patient": ["a", "a", "B"], "row": [2, 3, 4]}
    assert cohort.attributes.to_dict("list") == {"site": ["North", "South", "North"], "y": [1, 0, 0]}
    expected = pd.DataFrame({"age": [70, np.nan], "sex": pd.array(["m", "f"], TEXT)})
    pd.testing.assert_frame_equal(cohort.inputs["x"].frame, expected)
    assert cohort.inputs["x"].lengths.tolist() == cohort.inputs["r"].lengths.tolist() == [1, 0, 1]
    assert cohort.counts == {"AGE: infinite values, read as missing": 1}
    assert cohort.files == {"samples.csv": file_digest(tmp_path / "samples.csv")}


def test_patients_that_are_spelled_almost_alike_stay_apart_with_a_warning(files, read):
    files(samples="id,patient,age|1,007,70|2,7,71|3,7,72")
    cohort = read(AGE, KEYS)
    assert cohort.patients.tolist() == [0, 1, 1]
    assert "leading zeros" in cohort.warnings[0]


def test_exclusions_are_counted_in_order_and_spare_new_samples(files, read):
    files(samples="age,ward,consent|1,11,yes|2,11.0,No|3,5,no|4,,yes|5,5,yes")
    data = {"exclude": {"ward": [11, None], "consent": False}}
    cohort = read(AGE, data)
    assert [line.samples for line in cohort.flow] == [3, 1]
    assert cohort.samples["id"].tolist() == ["4"]
    assert len(read(AGE, data, purpose="predict")) == 5


def test_a_second_table_is_joined_but_never_by_a_new_samples_row_number(files, read):
    files(samples="age|70|80", more="row_id,split,sex|1,test,f|0,train,m")
    data, inputs = {"join": "more.csv", "join_on": "row_id"}, AGE | {"s": kmm.Table(columns=["sex"])}
    assert read(inputs, data, attributes=("split",)).attributes["split"].tolist() == ["train", "test"]
    assert read(inputs, data, purpose="predict").inputs["s"].lengths.tolist() == [0, 0]
    files(more="row_id,split,sex|1,test,f")
    with pytest.raises(kmm.KmmError, match=r"row 2: data\.join finds no row"):
        read(inputs, data)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("id,patient,age|1,a,70|1,b,71", "row 3, column 'id': this id repeats that of row 2"),
        ("id,patient,age|1,a,70|,b,71", "row 3, column 'id'.*missing"),
        ("id,patient,age|1,a,70|2,NA,71", "row 3, column 'patient'.*missing"),
        ("id,patient,age|1,a,70|2,b,71|3,c,old", r"row 4, column 'age'.*inputs\.x\.categories"),
        ("id,patient,age|1,a,1950-01-01", r"inputs\.x\.dates"),
        ("id,patient,agee|1,a,70", "inputs.x.*Did you mean 'agee'"),
        ("id,patient,age", "no rows"),
    ],
)
def test_nothing_is_guessed_around(files, read, rows, message):
    files(samples=rows)
    with pytest.raises(kmm.KmmError, match=message):
        read(AGE, KEYS)


def test_new_samples_need_no_keys_no_outcome_and_only_one_input(files, read, caplog):
    files(samples="Age;Sex|70,5;1.0")
    inputs = BOTH | {"e": kmm.Events(file="gone.csv", time="t")}
    cohort = read(inputs, KEYS | {"time": "seen"}, outcome=("y",), purpose="predict")
    assert cohort.samples[["id", "patient"]].to_numpy().tolist() == [["0", "0"]]
    assert cohort.inputs["x"].frame.to_numpy().tolist() == [[70.5, "1"]]
    assert cohort.inputs["r"].lengths.tolist() == cohort.inputs["e"].lengths.tolist() == [0]
    assert caplog.text.count("absent for every sample") == 2


@pytest.mark.parametrize(
    ("rows", "message"),
    [("age,report|70,Fine", "no column 'sex'"), ("age,sex,reprt|70,m,Fine", "'reprt'"), ("a,b|1,2", "at least one")],
)
def test_a_partly_missing_or_misspelt_input_is_refused_at_prediction(files, read, rows, message):
    files(samples=rows)
    with pytest.raises(kmm.KmmError, match=message):
        read(BOTH, purpose="predict")


def test_history_holds_only_strictly_earlier_samples_excluded_or_not(files, read):
    files(samples="patient,order,age|a,40,4|a,10,1|b,5,9|a,30,3|a,20,2|a,30,3.5")
    data = {"patient": "patient", "time": "order", "exclude": {"age": 2}}
    records = read({"x": kmm.Table(columns=["age"], history=2)}, data).inputs["x"]
    ages = [part.tolist() for part in np.split(records.frame["age"].to_numpy(), records.offsets[1:-1])]
    assert sorted(ages[0][:2]) + ages[0][2:] == [3, 3.5, 4]
    assert ages[1:] == [[1], [9], [1, 2, 3], [1, 2, 3.5]]


def test_dates_are_days_before_the_prediction_and_later_ones_are_withheld(files, read):
    files(samples="seen,op|2024-01-11 12:00,2024-01-01|2024-01-11 12:00,2024-01-11|2024-01-11 12:00,2024-02-01")
    cohort = read({"x": kmm.Table(columns=["op"], dates=["op"])}, {"time": "seen"})
    assert cohort.inputs["x"].frame["op"].tolist() == [10.5]
    assert cohort.late == {"x": 2}


def test_readmission_follows_the_clock_and_not_the_ids(files, read):
    files(
        samples="id,patient,in,out,died,age"
        "|1,a,2024-02-20,2024-02-25,yes,1|2,a,2024-01-01,2024-02-10,no,1"
        "|3,b,2024-01-01,2024-01-02 09:00,no,1|4,c,2024-01-01,2024-01-02 09:00,no,1"
        "|5,d,2024-03-01,2024-03-10,no,1|6,d,2024-03-08,2024-03-09,no,1|7,e,2024-03-08,,no,1",
        returns="patient,in|b,2024-02-01 09:00|c,2024-02-01 09:01",
    )
    data = STAYS | {"readmission": STAYS["readmission"] | {"file": "returns.csv", "end": "2024-12-31"}}
    cohort = read(AGE, data, outcome=("readmitted",))
    assert cohort.samples["id"].tolist() == ["2", "3", "4", "5", "6"]
    assert cohort.attributes["readmitted"].tolist() == [1, 1, 0, 0, 0]
    assert cohort.samples["time"][0] == pd.Timestamp("2024-02-10")
    assert cohort.flow[:2] == (("died in hospital", 1), ("no discharge time", 1))
    assert [count for what, count in cohort.counts.items() if "overlap" in what] == [2]


def test_only_a_death_by_the_discharge_excludes_a_stay(files, read):
    files(
        samples="id,patient,in,out,died,age"
        "|1,a,2024-01-01,2024-01-05 10:00,2024-01-05 18:00,1|2,b,2024-01-01,2024-01-05,2024-01-06,1"
        "|3,c,2024-06-01,2024-06-02,,1"
    )
    assert read(AGE, STAYS, outcome=("readmitted",)).samples["id"].tolist() == ["2"]


@pytest.mark.parametrize(
    ("settings", "labels"),
    [
        ({}, {"1": 0, "2": 0}),
        ({"end": "2024-12-30"}, {"1": 0}),
        ({"end": "2024-12-31"}, {"1": 0, "2": 0, "3": 0}),
        ({"file": "returns.csv"}, {"1": 0, "2": 0, "3": 0, "4": 1, "5": 0}),
        ({"days": 7}, {"1": 0, "2": 0, "3": 0, "4": 1}),
    ],
)
def test_a_stay_without_full_follow_up_is_excluded_even_if_it_returned(files, read, settings, labels):
    files(
        samples="id,patient,in,out,died,age|1,a,2024-01-01,2024-01-05 10:00,,1|2,b,2024-11-20,2024-12-01 10:00,,1"
        "|3,c,2024-11-20,2024-12-01 10:01,2027-01-01,1|4,d,2024-12-10,2024-12-20 10:00,,1"
        "|5,d,2024-12-22,2024-12-31 10:00,,1|6,e,2024-12-22,9999-12-31 00:00,,1",
        returns="patient,in|z,2025-03-01",
    )
    data = KEYS | {"readmission": STAYS["readmission"] | settings}
    cohort = read(AGE, data, outcome=("readmitted",))
    assert dict(zip(cohort.samples["id"], cohort.attributes["readmitted"], strict=True)) == labels
    days = settings.get("days", 30)
    assert dict(cohort.flow)[f"fewer than {days} days of follow-up before the data end"] == 6 - len(labels)
    assert len(read(AGE, data, purpose="predict")) == 6


def test_an_end_that_is_no_date_is_refused(read):
    with pytest.raises(kmm.KmmError, match=r"data\.readmission\.end.*2024-12-31"):
        read(AGE, {"readmission": {"admitted": "in", "discharged": "out", "end": "01/02/2024"}})


def test_a_misspelt_setting_is_refused(read):
    with pytest.raises(kmm.KmmError, match="dayz"):
        read(AGE, {"readmission": {"admitted": "in", "discharged": "out", "dayz": 7}})


def test_the_mimic_demos_admissions_give_the_known_cohort(read, real_data):
    stays = {"admitted": "admittime", "discharged": "dischtime", "died": "deathtime", "end": "2300-01-01"}
    cohort = read(
        {"x": kmm.Table(columns=["insurance"])},
        {"id": "hadm_id", "patient": "subject_id", "readmission": stays},
        samples=real_data / "mimic-iv-demo/hosp/admissions.csv.gz",
        outcome=("readmitted",),
    )
    assert (len(cohort), cohort.attributes["readmitted"].sum()) == (260, 53)
