"""Which records a sample sees, and what they are called."""

import numpy as np
import pandas as pd
import pytest

import kmm
import kmm_omop.records
from invented_omop import PER_MINUTE, PULSE, YES, invent, note, period, person, record, save, visit
from kmm.toolkit.sources import Request
from kmm_omop import Omop

INPUTS = {"e": kmm.Events(), "n": kmm.Text()}
ADMITTED, DISCHARGED = "2020-03-01 10:00", "2020-03-05 16:00"
BILLING, SUMMARY = 32821, 32824


@pytest.fixture(scope="module")
def stay(tmp_path_factory):
    """One stay. Each concept is a small number that says which record it is."""
    own = {"visit_occurrence_id": 7}
    tables = {
        "person": [person(1, month_of_birth=3, day_of_birth=2)],
        "observation_period": [period(1, "2019-01-01", "2021-01-01")],
        "visit_occurrence": [
            visit(6, 1, "2019-05-01", "2019-05-01", concept=9202),
            visit(7, 1, ADMITTED, DISCHARGED, discharged_to_concept_id=8863),
        ],
        "condition_occurrence": [
            record("condition_occurrence", 1, "2019-05-01", 1, visit_occurrence_id=6),
            record("condition_occurrence", 1, ADMITTED, 2, **own),
            record("condition_occurrence", 1, "2020-03-01", 3),
        ],
        "procedure_occurrence": [
            record("procedure_occurrence", 1, "2020-03-01", 4, **own),
            record("procedure_occurrence", 1, "2020-03-01 12:00", 5, procedure_type_concept_id=BILLING, **own),
            record("procedure_occurrence", 1, "2020-03-01 13:00", 6, **own),
        ],
        "drug_exposure": [
            record("drug_exposure", 1, ADMITTED, 7, **own),
            record("drug_exposure", 1, "2020-03-02", 8, **own),
            record("drug_exposure", 1, "2020-03-01 11:00", 0, drug_source_concept_id=9),
            record("drug_exposure", 1, "2020-03-01 11:00", 0),
        ],
        "measurement": [
            record("measurement", 1, "2020-03-02 10:00", PULSE, value_as_number=88, unit_concept_id=PER_MINUTE),
            record("measurement", 1, "2020-03-02 10:00:01", 10, value_as_number=5, operator_concept_id=4171756),
            record("measurement", 1, "2020-03-02", 11, value_as_number=1, measurement_time="07:30:00"),
            record("measurement", 1, "2020-03-06", 12) | {"measurement_datetime": pd.Timestamp("1970-01-01 09:00")},
        ],
        "observation": [
            record("observation", 1, "2019-06-01", 13, value_as_concept_id=YES),
            record("observation", 1, "2019-06-02", 14, value_as_string="Lives Alone"),
            record("observation", 1, "2019-06-03", 15, value_as_number=np.inf),
        ],
        "note": [
            note(1, "2020-03-01 15:00", "short of breath", **own),
            note(1, "2020-03-01 16:00", "summary", note_type_concept_id=SUMMARY, **own),
            note(1, "2020-03-04 09:00", "better", **own),
            note(1, "2020-03-01 17:00", " \n", **own),
        ],
    }
    folder = save(tmp_path_factory.mktemp("stay"), tables)
    names = {
        "concept_id": "concept_name",
        99: '"Fast" track',
        PULSE: "Heart rate",
        98: '2" pad',
        PER_MINUTE: "per minute",
    }
    as_athena_writes = "".join(f"{concept}\t{name}\n" for concept, name in names.items())
    (folder / "CONCEPT.csv").write_text(as_athena_writes, encoding="utf-8")
    return folder


def test_a_day_after_admission_only_what_was_known_is_seen(stay):
    table = kmm.Table(columns=["age", "gender", "discharged_to", "days_in_hospital"])
    cohort = Omop(task="death_in_hospital").read(Request(stay, INPUTS | {"t": table}))
    events = cohort.inputs["e"].frame
    assert events["code"].tolist() == [
        "visit/9202",
        "condition/1",
        f"observation/13={YES}",
        "observation/14//lives alone",
        "observation/15",
        "drug/7",
        "drug/9",
        "procedure/6",
        "measurement/11",
        f"measurement/{PULSE}/{PER_MINUTE}",
    ]
    np.testing.assert_allclose(events[["hours", "day", "value"]][-2:], [[2.5, 0, 1], [0, 0, 88]])
    assert cohort.inputs["n"].frame["text"].tolist() == ["short of breath"]
    assert cohort.late == {"e": 8, "n": 2}
    assert cohort.counts == {
        "e: records without a concept, left out": 1,
        "e: values such as < 5, read as the bound": 1,
        "e: infinite values, read as missing": 1,
        "n: notes without a text": 1,
    }
    age, gender, discharged_to, days = cohort.inputs["t"].frame.iloc[0]
    assert (round(age, 2), gender, pd.isna(discharged_to), days) == (70, "female", True, 1)
    assert list(cohort.code_names.values()) == [f"Heart rate, in per minute (measurement/{PULSE}/{PER_MINUTE})"]


def test_a_stays_own_codes_are_seen_at_discharge_only_in_retrospect(stay):
    bedside, later = (Omop(view=view).read(Request(stay, INPUTS)) for view in ("bedside", "retrospective"))
    seen, more = (set(cohort.inputs["e"].frame["code"]) for cohort in (bedside, later))
    assert more - seen == {"condition/2", "condition/3", "procedure/4", "procedure/5"}
    assert {"visit/9201", "drug/8"} < seen
    assert "measurement/12" not in more
    assert (bedside.inputs["n"].lengths.tolist(), later.inputs["n"].lengths.tolist()) == ([2], [3])
    assert (len(bedside.warnings), len(later.warnings)) == (0, 1)


def test_an_input_may_take_one_table_and_the_last_days(stay):
    cohort = Omop().read(Request(stay, {"e": kmm.Events(file="drug_exposure", last=4)}))
    assert cohort.inputs["e"].frame["code"].tolist() == ["drug/8"]
    assert cohort.counts["e: records before the last 4 days"] == 2


@pytest.mark.parametrize("end", ["2020-03-01 18:00", "2020-03-02 02:00"])
def test_how_a_visit_will_end_does_not_show(tmp_path, end):
    tables = {
        "person": [person(1)],
        "visit_occurrence": [visit(1, 1, ADMITTED, end, concept=9203)],
        "condition_occurrence": [record("condition_occurrence", 1, ADMITTED, 1, visit_occurrence_id=1)],
    }
    asked = pd.DataFrame({"subject_id": [1, 1], "cohort_start_date": ["2020-03-03 00:00", "2020-03-01 12:00"]})
    source = Omop(task={"first_event": {"codes": "death"}})
    cohort = source.read(Request(save(tmp_path, tables), {"e": kmm.Events()}, asked, purpose="predict"))
    assert cohort.inputs["e"].lengths.tolist() == [2, 0]


def test_neither_the_order_of_rows_nor_the_size_of_batches_matters(tmp_path, monkeypatch):
    tables = invent(persons=5)
    first = Omop().read(Request(save(tmp_path / "a", tables), INPUTS))
    monkeypatch.setattr(kmm_omop.records, "EVENTS_AT_ONCE", 50)
    monkeypatch.setattr(kmm_omop.records, "NOTES_AT_ONCE", 4)
    shuffled = {name: rows.sample(frac=1, random_state=0) for name, rows in tables.items()}
    second = Omop().read(Request(save(tmp_path / "b", shuffled), INPUTS))
    assert first.late == second.late
    for name in INPUTS:
        pd.testing.assert_frame_equal(first.inputs[name].frame, second.inputs[name].frame)
        np.testing.assert_array_equal(first.inputs[name].offsets, second.inputs[name].offsets)


def test_more_codes_than_two_bytes_can_number(tmp_path, monkeypatch):
    monkeypatch.setattr(kmm_omop.records, "EVENTS_AT_ONCE", 10_000)
    concepts = np.arange(1, 40_001)
    drugs = {"person_id": concepts // 20_001, "drug_concept_id": concepts, "drug_exposure_start_date": "2020-01-01"}
    save(tmp_path, {"person": [person(0), person(1)], "drug_exposure": drugs})
    asked = pd.DataFrame({"subject_id": [0, 1], "cohort_start_date": "2020-01-01"})
    source = Omop(task={"first_event": {"codes": "death"}})
    cohort = source.read(Request(tmp_path, {"e": kmm.Events()}, asked, purpose="predict"))
    assert cohort.inputs["e"].frame["code"].tolist() == [f"drug/{concept}" for concept in concepts]
