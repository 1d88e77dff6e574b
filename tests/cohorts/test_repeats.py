"""Repeated patients, against planted truths. Columns have names that say nothing, unless a test is about names."""

import numpy as np
import pandas as pd
import pytest

from kmm.cohorts.repeats import find_patients, patient_columns
from kmm.files.table import read_table

SEEDS = pytest.mark.parametrize("seed", range(3))


def people(count, rng):
    """An age, a sex, a height and a weight that go together, and a body mass index."""
    sex = rng.integers(0, 2, count)
    height = (164 + 13 * sex + rng.normal(0, 7, count)).round()
    weight = (rng.normal(27, 4, count) * (height / 100) ** 2).round()
    bmi = (weight / (height / 100) ** 2).round(2)
    return pd.DataFrame({"a": rng.normal(62, 13, count).round(), "s": sex, "h": height, "w": weight, "b": bmi})


def visits(stable, sizes, rng):
    """Return shuffled rows with two pressures that vary, and each row's patient."""
    truth = rng.permutation(np.repeat(np.arange(len(stable)), sizes))
    upper = rng.normal(135, 20, len(truth))
    lower = 0.5 * upper + rng.normal(12, 8, len(truth))
    rows = stable.take(truth).reset_index(drop=True)
    return rows.assign(p=np.where(rng.random(len(truth)) < 0.5, upper.round(-1), upper.round()), q=lower.round()), truth


def groups_of(frame):
    patients = find_patients(read_table(frame), [], np.arange(len(frame)))
    return patients.repeats.groups if patients.repeats else patients.groups


def assert_recovered(groups, truth):
    assert (pd.Series(groups).groupby(truth).nunique() == 1).mean() >= 0.99
    assert len(set(groups)) >= 0.95 * len(set(truth))


@SEEDS
@pytest.mark.parametrize(("count", "most"), [(25, 40), (60, 4), (400, 6), (3000, 3)])
def test_rows_without_an_id_are_grouped_by_their_stable_values(count, most, seed):
    rng = np.random.default_rng(seed)
    frame, truth = visits(people(count, rng), rng.integers(1, most + 1, count), rng)
    assert_recovered(groups_of(frame), truth)


@SEEDS
def test_a_few_returning_patients_are_found(seed):
    rng = np.random.default_rng(seed)
    frame, truth = visits(people(600, rng).assign(x=rng.normal(5, 1, 600).round(1)), 1 + (np.arange(600) < 50), rng)
    assert_recovered(groups_of(frame), truth)


@SEEDS
@pytest.mark.parametrize("spelled", ["{}", "{}0071", "P-{}", "пациент {}"])
@pytest.mark.parametrize("stable", [["a", "s"], ["a"], ["h", "w"]])
def test_a_column_of_patients_is_found_under_any_name(stable, spelled, seed):
    rng = np.random.default_rng(seed)
    frame, truth = visits(people(120, rng)[stable], rng.integers(1, 6, 120), rng)
    frame = frame.assign(kod=[spelled.format(patient) for patient in truth], visit=np.arange(len(frame)))
    [column] = patient_columns(read_table(frame))
    assert (column.name, column.certain) == ("kod", True)


@SEEDS
def test_values_that_drift_still_show_the_column(seed):
    rng = np.random.default_rng(seed)
    frame, truth = visits(people(150, rng).drop(columns="b"), 4, rng)
    drifted = frame.assign(a=frame["a"] + rng.integers(0, 3, 600), w=frame["w"] + rng.normal(0, 1, 600), kod=truth)
    assert_recovered(groups_of(drifted), truth)


@SEEDS
@pytest.mark.parametrize("count", [60, 600])
def test_a_stable_measurement_in_whole_numbers_is_no_column_of_patients(count, seed):
    rng = np.random.default_rng(seed)
    frame, truth = visits(people(count, rng).assign(grams=rng.normal(3300, 500, count).round()), 3, rng)
    assert patient_columns(read_table(frame)) == []
    assert_recovered(groups_of(frame), truth)


def test_patients_may_grow_older_between_rows():
    rng = np.random.default_rng(0)
    stable = pd.DataFrame({"age": rng.integers(20, 90, 300), "h": rng.normal(170, 9, 300), "w": rng.normal(75, 9, 300)})
    frame, truth = visits(stable.round(1), 4, rng)
    assert_recovered(groups_of(frame.assign(age=frame["age"] + rng.integers(0, 4, 1200))), truth)


def test_one_precise_value_is_enough():
    rng = np.random.default_rng(0)
    frame, truth = visits(pd.DataFrame({"x": rng.normal(75, 12, 200).round(4)}), 4, rng)
    assert_recovered(groups_of(frame), truth)


def test_the_patient_is_preferred_to_the_stay():
    rng = np.random.default_rng(0)
    frame, truth = visits(people(100, rng), 8, rng)
    frame = frame.assign(stay=2 * truth + rng.integers(0, 2, 800) + 5000, person=rng.permutation(100)[truth])
    assert patient_columns(read_table(frame))[0].name == "person"
    assert_recovered(find_patients(read_table(frame), [], pd.factorize(frame["stay"])[0]).groups, truth)


@SEEDS
@pytest.mark.parametrize("kind", ["flags", "note"])
def test_copies_without_measurements_are_grouped(kind, seed):
    rng = np.random.default_rng(seed)
    stable = pd.DataFrame(rng.integers(0, 2, (150, 40))).add_prefix("f")
    if kind == "note":
        stable = pd.DataFrame({"t": [" ".join(f"w{word}" for word in rng.integers(0, 99, 12)) for _ in range(150)]})
    truth = np.repeat(np.arange(150), 3)
    assert_recovered(groups_of(stable.take(truth).assign(part=rng.integers(0, 2, 450))), truth)


@SEEDS
@pytest.mark.parametrize("count", [40, 500, 6000])
@pytest.mark.parametrize("dropped", [[], ["h"], ["h", "w", "b"], ["a", "s"]])
def test_strangers_with_coarse_correlated_and_derived_values_stay_apart(dropped, count, seed):
    rng = np.random.default_rng(seed)
    frame, _ = visits(people(count, rng).drop(columns=dropped), 1, rng)
    assert len(set(groups_of(frame.assign(pulse_pressure=frame["p"] - frame["q"])))) == count


@SEEDS
def test_strangers_who_answer_a_questionnaire_alike_stay_apart(seed):
    rng = np.random.default_rng(seed)
    answers = (rng.normal(size=(3000, 1)) + rng.normal(0, 0.5, (3000, 9))).round().clip(0, 3)
    assert len(set(groups_of(pd.DataFrame(answers).add_prefix("q")))) == 3000


@SEEDS
@pytest.mark.parametrize(("units", "age"), [(8, "a"), (40, "a"), (150, "Alter"), (150, "年龄")])
def test_a_site_or_a_doctor_is_no_patient(units, age, seed):
    rng = np.random.default_rng(seed)
    frame, _ = visits(people(1200, rng), 1, rng)
    unit = rng.integers(0, units, 1200)
    frame = frame.rename(columns={"a": age}).assign(
        unit=unit + 1000,
        title=[f"unit {number}" for number in unit],
        beds=rng.integers(50, 900, units)[unit],
        volume=rng.integers(500, 9000, units)[unit],
        region=rng.choice(list("NESW"), units)[unit],
    )
    assert len(set(groups_of(frame))) == 1200


def test_neither_the_order_of_rows_nor_the_outcome_plays_a_part():
    rng = np.random.default_rng(0)
    frame, _ = visits(people(2000, rng), rng.integers(1, 3, 2000), rng)
    rows, order = np.arange(len(frame)), rng.permutation(len(frame))
    first = find_patients(read_table(frame.assign(y=0)), ["y"], rows).repeats.groups
    second = find_patients(read_table(frame.assign(y=order % 2).take(order)), ["y"], rows).repeats.groups
    assert (pd.factorize(first[order])[0] == pd.factorize(second)[0]).all()


@pytest.mark.parametrize(
    "columns",
    [{"a": [1]}, {"a": [1, 1]}, {"a": [None] * 9, "b": list("abcabcabc")}, {"a": [[1.0]] * 9, "b": [b"\xff"] * 9}],
)
def test_a_table_with_next_to_nothing_in_it_has_no_repeats(columns):
    frame = pd.DataFrame(columns)
    assert len(set(groups_of(frame))) == len(frame)


@pytest.mark.parametrize(
    ("file", "outcome", "patient"),
    [
        ("diabetes130/diabetic_data.csv.gz", "readmitted", "patient_nbr"),
        ("covid-hannover/data.csv", "projection", "patient_id"),
        ("clinical-tables/ctg.csv.gz", "NSP", "FileName"),
        ("clinical-tables/gusto.csv.gz", "day30", None),
        ("clinical-tables/crash2.csv.gz", "fate", None),
        ("clinical-tables/burn1000.csv.gz", "death", None),
        ("clinical-tables/mgus2.csv.gz", "event", None),
        ("clinical-tables/pbc.csv.gz", "status", None),
        ("openi/indiana_reports.csv", "Problems", None),
        ("womens-clothing/reviews.csv.gz", "Recommended IND", None),
    ],
)
def test_published_tables(real_data, file, outcome, patient):
    table = read_table(real_data / file)
    patients = find_patients(table, [outcome], np.arange(len(table)))
    assert (patients.column and patients.column.name) == patient
    if patients.repeats:
        assert len(set(patients.repeats.groups)) >= 0.99 * len(set(patients.groups))
