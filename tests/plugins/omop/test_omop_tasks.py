"""Samples and labels, on invented and on public databases."""

import duckdb
import numpy as np
import pandas as pd
import pytest

import kmm
from invented_omop import BLEEDING, PULSE, dated, invent, period, person, record, save, visit
from kmm.toolkit.sources import Request
from kmm_omop import Omop


def labels(folder, column, **settings):
    cohort = Omop(**settings).read(Request(folder, {}, outcome=(column,)))
    excluded = {reason: count for reason, count in cohort.flow if count}
    return dict(zip(cohort.samples["id"], cohort.attributes[column], strict=True)), excluded


@pytest.fixture(scope="module")
def hospital(tmp_path_factory):
    tables = {
        "person": [person(number) for number in (1, 2, 3, 4)],
        "observation_period": [period(n, "2020-01-01", "2020-03-20" if n == 3 else "2021-12-31") for n in (1, 2, 3, 4)],
        "visit_occurrence": [
            visit(11, 1, "2020-02-01", "2020-02-05"),
            visit(12, 1, "2020-03-06", "2020-03-10"),  # on the thirtieth day
            visit(13, 1, "2020-03-15", "2020-03-15", concept=9202),
            visit(14, 1, "2020-04-10", "2020-04-11"),  # on the thirty-first
            visit(21, 2, "2020-02-01 09:00", "2020-02-04 15:00"),
            visit(31, 3, "2020-03-01 09:00", "2020-03-03 09:00"),
            visit(41, 4, "2021-12-20 09:00", "2021-12-31", visit_type_concept_id=32220),
            visit(91, 9, "2020-02-01", "2020-02-05"),
        ],
        "death": [{"person_id": 2} | dated("death", "2020-02-04")],
        "condition_occurrence": [record("condition_occurrence", 1, "2020-07-01", 555)],
        "concept_ancestor": [{"ancestor_concept_id": BLEEDING, "descendant_concept_id": 555}],
        "cohort": pd.DataFrame(
            [(1, 1, "2020-03-07"), (1, 4, "2020-06-01"), (2, 4, "2020-06-11")],
            columns=["cohort_definition_id", "subject_id", "cohort_start_date"],
        ).assign(cohort_end_date=lambda rows: rows["cohort_start_date"]),
    }
    return save(tmp_path_factory.mktemp("hospital"), tables)


def test_readmission(hospital):
    assert labels(hospital, "readmitted") == (
        {"11": 1, "12": 0, "14": 0},
        {
            "not in the table person": 1,
            "no prediction time": 1,
            "died in hospital": 1,
            "fewer than 30 days of follow-up before the data end": 1,
        },
    )
    assert labels(hospital, "readmitted", follow_up="end_of_data")[0]["31"] == 0
    assert labels(hospital, "readmitted", cohort=1)[0] == {"12": 0}


def test_death_in_hospital_and_length_of_stay(hospital):
    assert labels(hospital, "died", task="death_in_hospital")[0] == {"11": 0, "12": 0, "21": 1, "31": 0}
    assert labels(hospital, "stay_days", task="length_of_stay")[0] == {"11": 4, "12": 4, "21": 3.25, "31": 2}


def test_landmarks_count_from_periods_cohort_rows_or_stays(hospital):
    bleeds = {"first_event": {"codes": [str(BLEEDING)], "days": 100, "landmarks": [0, 100]}}
    expected = {"1@0": 0, "1@100": 1, "2@0": 0, "4@0": 0, "4@100": 0}
    assert labels(hospital, "event", task=bleeds)[0] == expected
    outcome_cohort = {"first_event": {"codes": "cohort/2", "days": 30}}
    assert labels(hospital, "days", task=outcome_cohort, cohort=1)[0] == {"1/2020-03-07": 30, "4/2020-06-01": 10}
    after_discharge = {"first_event": {"codes": "555", "days": 90, "after": "end"}}
    assert labels(hospital, "event", task=after_discharge, stays=[9201])[0] == {"11": 0, "12": 0, "14": 1}


def test_periods_that_end_with_the_last_stay_raise_a_question(tmp_path):
    tables = {
        "person": [person(n) for n in range(6)],
        "observation_period": [period(n, "2020-01-01", f"202{n}-02-05") for n in range(6)],
        "visit_occurrence": [visit(n, n, f"202{n}-02-01", f"202{n}-02-05") for n in range(6)],
    }
    with pytest.raises(kmm.KmmError, match=r"100% of the living patients.*end_of_data.*observation_period"):
        labels(save(tmp_path, tables), "readmitted")
    assert len(labels(tmp_path, "readmitted", follow_up="end_of_data")[0]) == 5


def test_a_model_names_concepts_in_its_report_and_predicts_on_another_database(tmp_path, caplog):
    names = [{"concept_id": PULSE, "concept_name": "Heart <rate>"}]
    training = save(tmp_path / "here", invent(persons=60) | {"concept": names})
    recipe = kmm.Recipe(
        data={"source": "omop"},
        outcome={"column": "readmitted"},
        inputs={"ehr": kmm.Events(file="measurement"), "person": kmm.Table(columns=["age", "gender"])},
        learners=["logistic"],
        evaluate={"holdout": 0.4, "baselines": False},
    )
    kmm.run(recipe, training, out=tmp_path / "run")
    assert "Heart &lt;rate&gt;" in (tmp_path / "run/report.html").read_text(encoding="utf-8")

    tables = invent(seed=1, persons=10)
    tables["visit_occurrence"].loc[-1] = visit(999, 99, "2020-01-01", "2020-01-02")
    with duckdb.connect(tmp_path / "there.duckdb") as database:
        for name in ("person", "visit_occurrence", "measurement"):
            database.from_df(tables[name]).create(name)
    risks = kmm.load(tmp_path / "run/model.kmm").predict(tmp_path / "there.duckdb").set_index("id")["risk"]
    frail = tables["measurement"].groupby("visit_occurrence_id")["value_as_number"].mean() > 92
    assert len(risks) == len(frail)
    assert "1 for: not in the table person" in caplog.text
    assert risks[frail].min() > risks[~frail].max()


def test_the_demos_readmissions_are_those_of_mimic_or_explained(real_data):
    folder = real_data / "omop-mimic-demo"
    inputs = {"t": kmm.Table(columns="age")}
    recipe = kmm.Recipe(data={"source": "mimic_iv"}, outcome={"column": "readmitted"}, inputs=inputs)
    mimic = kmm.cohort(recipe, real_data / "mimic-iv-demo").samples.set_index("id")
    visits = pd.read_csv(folder / "visit_occurrence.csv.gz", dtype=str).set_index("visit_occurrence_id")
    admission = visits["visit_source_value"].str.partition("|")[2]
    visits = visits.set_index(admission)

    def read(**settings):
        return pd.Series(labels(folder, "readmitted", **settings)[0]).rename(admission)

    omop = read(follow_up="end_of_data")
    assert (len(mimic), mimic["label"].sum(), len(omop), omop.sum()) == (260, 53, 255, 52)
    # Five admissions are filed as ambulatory clinic visits.
    assert visits.loc[mimic.index.difference(omop.index), "visit_concept_id"].tolist() == ["38004207"] * 5

    # A visit starts at the arrival in the emergency department. One return thus starts before the discharge.
    [stay] = omop.index[omop != mimic["label"][omop.index]]
    admissions = pd.read_csv(real_data / "mimic-iv-demo/hosp/admissions.csv.gz", dtype=str).set_index("hadm_id")
    patient, discharged = admissions.loc[stay, ["subject_id", "dischtime"]]
    back = admissions[(admissions["subject_id"] == patient) & (admissions["admittime"] > discharged)][
        "admittime"
    ].idxmin()
    assert visits.loc[back, "visit_start_datetime"] == admissions.loc[back, "edregtime"] < discharged

    # The observation periods end with each person's last record. Bounded by them, stays are lost, but no label changes.
    periods = pd.read_csv(folder / "observation_period.csv.gz", dtype=str).set_index("person_id")
    until = pd.to_datetime(visits["person_id"].map(periods["observation_period_end_date"]))[omop.index]
    followed = (until - pd.to_datetime(visits["visit_end_date"])[omop.index]).dt.days >= 30
    deaths = pd.read_csv(folder / "death.csv.gz", dtype=str)["person_id"]
    bounded = read(follow_up="observation_period")
    assert bounded.to_dict() == omop[followed | visits["person_id"][omop.index].isin(deaths)].to_dict()
    assert (len(bounded), bounded.sum()) == (181, 43)


def test_eunomia_runs_a_landmark_task(real_data):
    folder = real_data / "omop-eunomia"
    task = {"first_event": {"codes": [str(BLEEDING)], "days": 3650, "landmarks": 10957}}
    got, _ = labels(folder, "event", task=task)
    periods = pd.read_parquet(folder / "observation_period.parquet").set_index("PERSON_ID")
    periods = periods.loc[pd.read_parquet(folder / "person.parquet")["PERSON_ID"]]
    conditions = pd.read_parquet(folder / "condition_occurrence.parquet")
    bled = conditions[conditions["CONDITION_CONCEPT_ID"] == BLEEDING].groupby("PERSON_ID")["CONDITION_START_DATE"].min()
    landmark = periods["OBSERVATION_PERIOD_START_DATE"] + pd.Timedelta(days=10957)
    days, followed = (
        (end - landmark).dt.days for end in (bled.reindex(periods.index), periods["OBSERVATION_PERIOD_END_DATE"])
    )
    expected = (days <= 3650)[~(days <= 0) & (followed >= 3650)]
    assert got == dict(zip(periods["OBSERVATION_PERIOD_ID"][expected.index].astype(str), expected, strict=True))
    assert np.sum(expected) > 20
