import numpy as np
import pandas as pd
import pytest

import kmm

AGE = {"x": kmm.Table(columns=["age"])}
STAYS = {"id": "id", "patient": "patient", "stays": {"admitted": "in", "discharged": "out", "died": "died"}}
COHORT = {
    "id": "id",
    "task": {"first_event": {"codes": ["I63", 434], "days": 100, "landmarks": [0, 50]}},
    "stays": {"admitted": "in", "died": "died", "followed_until": "last", "events": {"file": "events.csv"}},
}


def outcomes(cohort):
    return dict(zip(cohort.samples["id"], cohort.attributes.to_numpy().tolist(), strict=True))


def excluded(cohort):
    return {reason: samples for reason, samples in cohort.flow if samples}


@pytest.fixture
def ward(files):
    files(
        samples="id,patient,in,out,died,age,ward"
        "|1,a,2024-01-01 10:00,2024-01-04 22:00,,70,x|2,b,2024-01-01 10:00,2024-01-02 15:00,2024-01-02,71,x"
        "|3,c,2024-01-01 10:00,2024-01-02 09:00,2024-01-02,72,x|4,d,2024-01-01 10:00,2024-01-02 10:00,,73,x"
        "|5,e,2024-01-01 10:00,,,74,x|6,f,2024-01-01 10:00,2024-01-03 10:00,2024-02-01,75,x"
        "|7,g,2024-01-01 10:00,2024-01-01 11:00,,76,hospice",
        labs="id,time,code,value|1,2024-01-02 04:00,na,140|1,2024-01-02 10:01,na,150|5,2024-01-02 10:00,na,130",
    )


def test_death_and_length_of_stay_a_day_after_admission(ward, read):
    data = STAYS | {"task": "death_in_hospital", "exclude": {"ward": "hospice"}}
    cohort = read({"labs": kmm.Events(file="labs.csv")}, data, outcome=("died",))
    assert outcomes(cohort) == {"1": [0], "2": [1], "6": [0]}
    assert list(excluded(cohort).items()) == [
        ("ward is hospice", 1),
        ("died within 24 hours of admission", 1),
        ("discharged within 24 hours of admission", 1),
        ("no discharge time", 1),
    ]
    assert cohort.inputs["labs"].frame[["hours", "value"]].to_numpy().tolist() == [[6, 140]]
    assert cohort.late == {"labs": 1}

    lengths = read(AGE, STAYS | {"task": "length_of_stay"}, outcome=("stay_days", "days_left"))
    assert outcomes(lengths) == {"1": [3.5, 2.5], "2": [29 / 24, 5 / 24], "6": [2, 1]}
    assert read(AGE, data, purpose="predict").samples["id"].tolist() == ["1", "2", "5", "6"]


def test_plain_numbers_count_in_the_time_unit(files, read):
    files(
        samples="id,patient,in,out,died|1,a,0,4320,1|2,b,100,1540,0|3,c,0.1,2000,0",
        vitals="id,time,code,value|1,1440,hr,80|1,1441,hr,90|3,1440.1,hr,70|3,1380.1,hr,60",
    )
    data = STAYS | {"task": "length_of_stay", "time_unit": "minutes"}
    cohort = read({"vitals": kmm.Events(file="vitals.csv")}, data, outcome=("days_left",))
    assert outcomes(cohort)["1"] == [2]
    assert cohort.samples["time"].tolist() == [1440, 1440.1]
    assert cohort.inputs["vitals"].frame[["hours", "value"]].to_numpy().tolist() == [[0, 80], [1, 60], [0, 70]]
    assert cohort.time_unit == "days"


@pytest.fixture
def registry(files):
    files(
        samples="id,in,last,died,age|a,2020-01-01,2021-01-01,,1|b,2020-01-01,2021-01-01,,2|c,2020-01-01,2020-03-01,,3"
        "|d,2020-01-01,,2020-01-31,4|e,2020-01-01,2021-01-01,,5|f,2020-01-01,2021-01-01,,6",
        events="id,time,code|a,2020-04-30,i63|a,2020-06-01,I63|b,2020-01-21,434|e,2019-05-05,I63|f,2020-02-02,I10"
        "|z,2020-01-05,I63",
    )


def test_a_first_event_is_censored_or_excluded_but_never_negative(registry, read):
    censored = read(AGE, COHORT, outcome=("status", "days"))
    assert outcomes(censored) == {
        "a@0": [0, 100], "a@50": [1, 70], "b@0": [1, 20], "c@0": [0, 60], "c@50": [0, 10], "d@0": [2, 30],
        "f@0": [0, 100], "f@50": [0, 100],
    }  # fmt: skip
    assert excluded(censored) == {"had the event by the prediction time": 3, "died by the prediction time": 1}
    assert censored.samples["patient"].tolist() == list("aabccdff")
    assert censored.counts == {"events of the task that belong to no sample": 1}

    binary = read(AGE, COHORT, outcome=("event",))
    assert outcomes(binary) == {"a@0": [0], "a@50": [1], "b@0": [1], "d@0": [0], "f@0": [0], "f@50": [0]}
    assert excluded(binary)["fewer than 100 days of follow-up before the data end"] == 2


@pytest.mark.parametrize(
    ("inputs", "changes", "message"),
    [
        ({"x": kmm.Table(columns=["Last"], dates=["Last"])}, {}, "says how the stay or the follow-up ended"),
        (AGE, {"followed_until": None}, "until when an event would have been recorded"),
        (AGE, {"died": None}, "row 5, column 'last': the end of follow-up is missing"),
        (AGE, {"events": None}, r"data\.stays\.events"),
        (AGE, {"end": 900}, "the samples' times are dates"),
        (AGE, {"folowed_until": "last"}, "Did you mean 'followed_until'"),
    ],
)
def test_what_a_task_needs_is_asked_for(registry, read, inputs, changes, message):
    with pytest.raises(kmm.KmmError, match=message):
        read(inputs, COHORT | {"stays": COHORT["stays"] | changes}, outcome=("event",))


def test_an_event_cannot_miss_its_patient_by_spelling(registry, files, read):
    files(events="id,time,code|A,2020-04-30,I63")
    with pytest.raises(kmm.KmmError, match="only in its case"):
        read(AGE, COHORT, outcome=("event",))


def test_a_saved_model_scores_stays_that_are_under_way(tmp_path):
    rng = np.random.default_rng(0)
    died = rng.random(150) < 0.3
    stays = pd.DataFrame({"id": range(150), "in": 0, "out": rng.uniform(30, 200, 150), "died": died})
    vitals = pd.DataFrame({"id": np.repeat(range(150), 3), "time": [2, 20, 28] * 150})
    vitals["pulse"] = rng.normal(80 + 20 * died.repeat(3), 10).round()
    stays.to_csv(tmp_path / "stays.csv", index=False)
    vitals.to_csv(tmp_path / "vitals.csv", index=False)
    recipe = kmm.Recipe(
        data=STAYS | {"patient": None, "samples": "stays.csv", "task": "death_in_hospital", "time_unit": "hours"},
        outcome={"column": "died"},
        inputs={"vitals": kmm.Events(file="vitals.csv", columns=["pulse"])},
        learners=["logistic"],
        evaluate={"holdout": 0.3, "baselines": False},
    )
    kmm.run(recipe, tmp_path, out=tmp_path / "run")
    model = kmm.load(tmp_path / "run")
    assert model.recipe.data["task"] == {"death_in_hospital": {"hours": 24}}
    risks = model.predict(tmp_path)["risk"]
    assert risks[died].mean() > risks[~died].mean() + 0.3

    stays[["id", "in"]].to_csv(tmp_path / "stays.csv", index=False)
    vitals[vitals["time"] <= 24].to_csv(tmp_path / "vitals.csv", index=False)
    assert model.predict(tmp_path)["risk"].equals(risks)
