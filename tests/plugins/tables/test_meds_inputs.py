"""Notes, tables, labels of every type and tasks, on MEDS."""

import numpy as np
import pandas as pd
import pytest

import invented_meds
import invented_omop
import kmm
from invented_meds import frame, save
from kmm.toolkit.sources import Request
from kmm_omop import Omop
from kmm_tables import Meds

NOW = pd.Timestamp("2020-01-01 12:00")
LONG = "word " * 50 + "end"
EVENTS = {"e": kmm.Events()}


def label(folder, subjects, name="0", **values):
    (folder / "labels").mkdir(exist_ok=True)
    empty = dict.fromkeys(["boolean_value", "integer_value", "float_value", "categorical_value"])
    rows = pd.DataFrame({"subject_id": subjects, "prediction_time": NOW} | empty | values)
    rows.to_parquet(folder / "labels" / f"{name}.parquet")
    return folder


@pytest.fixture
def root(tmp_path):
    rows = [
        (1, None, "GENDER//F"),
        (1, None, "HEIGHT//cm", 171.3),
        (1, None, "INSURANCE", None, "Private"),
        (1, "1980-01-01 12:00", "MEDS_BIRTH"),
        (1, "2019-01-01", "WEIGHT", 80),
        (1, "2019-06-01", "WEIGHT", None, "82"),
        (1, "2020-06-01", "WEIGHT", 90),
        (1, "2019-12-01", "NOTE//nursing", None, "Slept Well"),
        (1, "2019-12-02", "LETTER", None, LONG),
        (1, "2019-12-03", "CULTURE", None, "no growth"),
        (1, "2020-01-02", "NOTE//nursing", None, "died"),
        (2, None, "GENDER//M"),
        (2, None, "SMOKER"),
    ]
    return label(save(tmp_path, frame(rows)), [2, 1, 3], boolean_value=[True, False, False])


def test_notes_are_long_or_named_as_notes_and_give_no_answers(root):
    cohort = Meds().read(Request(root, EVENTS | {"n": kmm.Text()}))
    assert cohort.inputs["n"].lengths.tolist() == [0, 2, 0]
    assert (cohort.inputs["n"].frame["text"].tolist(), cohort.late["n"]) == (["Slept Well", LONG], 1)
    answers = {code for code in cohort.inputs["e"].frame["code"] if code.startswith(("NOTE", "CULTURE"))}
    assert answers == {"NOTE//nursing", "CULTURE", "CULTURE//no growth"}


def test_the_recipe_may_name_the_notes(root):
    cohort = Meds(notes=["NOTE", "CULT*"]).read(Request(root, {"n": kmm.Text(last=1)}))
    assert cohort.inputs["n"].frame["text"].tolist() == ["no growth"]
    assert cohort.counts["n: records before the last 1"] == 1
    with pytest.raises(kmm.KmmError, match=r"data\.notes"):
        Meds(notes=["NOT"]).read(Request(root, {"n": kmm.Text()}))


def test_a_table_holds_static_values_and_the_newest_of_others(root):
    table = kmm.Table(columns=["MEDS_AGE", "GENDER", "HEIGHT", "INSURANCE", "WEIGHT", "SMOKER"])
    cohort = Meds().read(Request(root, {"t": table}, attributes=("GENDER",)))
    assert cohort.inputs["t"].frame.astype(object).fillna("").to_numpy().tolist() == [
        ["", "m", "", "", "", "yes"],
        [40, "f", 171.3, "private", 82, ""],
        ["", "", "", "", "", ""],
    ]
    assert cohort.attributes["GENDER"].fillna("").tolist() == ["m", "f", ""]


def test_an_unknown_column_is_refused_in_training_only(root):
    inputs = {"t": kmm.Table(columns=["GEND"], categories=["GEND"])}
    with pytest.raises(kmm.KmmError, match="'GEND', but no sample has that code"):
        Meds().read(Request(root, inputs))
    assert Meds().read(Request(root, inputs, purpose="predict")).inputs["t"].frame["GEND"].isna().all()


def test_a_column_does_not_mix_units(tmp_path):
    label(save(tmp_path, frame([(1, None, "WEIGHT//kg", 80), (2, None, "WEIGHT//lb", 170)])), [1, 2])
    with pytest.raises(kmm.KmmError, match="WEIGHT//lb and WEIGHT//kg"):
        Meds().read(Request(tmp_path, {"t": kmm.Table(columns=["WEIGHT"])}))


@pytest.mark.parametrize(
    ("column", "values"),
    [("integer_value", [3, 0, 1]), ("float_value", [0.25, 7.5, -1]), ("categorical_value", ["1", "home", "ward"])],
)
def test_the_label_is_the_value_that_is_filled_in(root, column, values):
    label(root, [2], **{column: values[:1]})
    label(root, [1, 3], "1", **{column: values[1:]})
    assert Meds().read(Request(root, EVENTS, outcome=("label",))).attributes["label"].tolist() == values


def test_two_kinds_of_label_must_be_told_apart(root):
    label(root, [1], integer_value=[1], float_value=[2.5])
    with pytest.raises(kmm.KmmError, match=r"outcome\.column: integer_value, float_value"):
        Meds().read(Request(root, EVENTS, outcome=("label",)))
    assert Meds().read(Request(root, EVENTS, outcome=("float_value",))).attributes["float_value"].tolist() == [2.5]


def test_stays_are_paired_and_what_is_dated_too_early_is_withheld(tmp_path):
    rows = [
        (1, "2020-01-01 08:00", "HOSPITAL_ADMISSION//URGENT"),  # its discharge is lost
        (1, "2020-03-01 08:00", "HOSPITAL_ADMISSION//URGENT"),
        (1, "2020-03-04 10:00", "HOSPITAL_DISCHARGE//HOME"),
        (1, "2020-03-04 10:00", "DIAGNOSIS//I21"),
        (1, "2020-03-20 08:00", "HOSPITAL_ADMISSION//URGENT"),
        (1, "2020-03-21", "MEDS_DEATH"),
        (1, "2020-03-21 20:00", "HOSPITAL_DISCHARGE//DIED"),
        (2, "2021-01-01 10:00", "HOSPITAL_DISCHARGE//HOME"),
    ]
    save(tmp_path, frame(rows))
    cohort = Meds(task="readmission").read(Request(tmp_path, EVENTS, outcome=("readmitted",)))
    assert (cohort.samples["id"].tolist(), cohort.attributes["readmitted"].tolist()) == (["1/2020-03-01T08:00:00"], [1])
    assert cohort.inputs["e"].frame["code"].tolist() == [
        *["HOSPITAL_ADMISSION//URGENT"] * 2,
        "HOSPITAL_DISCHARGE//HOME",
    ]
    assert {reason: n for reason, n in cohort.flow if n} == {"no prediction time": 1, "died in hospital": 1}
    assert cohort.counts["discharges without an admission"] == 1

    cohort = Meds(task="death_in_hospital").read(Request(tmp_path, EVENTS, outcome=("died",)))
    assert cohort.attributes["died"].tolist() == [0, 1]
    assert "MEDS_DEATH" not in cohort.inputs["e"].frame["code"].tolist()


@pytest.mark.parametrize(("follow_up", "events"), [(None, [1, 0]), ("end_of_data", [1, 0, 0])])
def test_a_record_that_stops_early_is_no_negative(tmp_path, follow_up, events):
    rows = [(subject, "2020-01-01 09:00", "VISIT") for subject in (1, 3, 5)]
    rows += [(1, "2020-02-01 09:00", "ICD//I214"), (3, "2022-01-01", "VISIT"), (5, "2020-03-01", "VISIT")]
    source = Meds(task={"first_event": {"codes": "ICD//I21*"}}, follow_up=follow_up)
    cohort = source.read(Request(save(tmp_path, frame(rows)), EVENTS, outcome=("event",)))
    assert cohort.attributes["event"].tolist() == events
    with pytest.raises(kmm.KmmError, match="no event has the code ICD//I21"):
        Meds(task={"first_event": {"codes": "ICD//I21"}}).read(Request(tmp_path, EVENTS))


@pytest.mark.parametrize(("task", "column"), [("death_in_hospital", "died"), ("length_of_stay", "days_left")])
def test_the_same_patients_get_the_same_labels_in_omop(tmp_path, task, column):
    save(tmp_path, invented_meds.invent(persons=12))
    invented_omop.write(tmp_path, persons=12)
    ours, theirs = (source(task=task).read(Request(tmp_path, {}, outcome=(column,))) for source in (Meds, Omop))
    ours, theirs = (one.samples.join(one.attributes).sort_values(["patient", "time"]) for one in (ours, theirs))
    assert ours[column].sum() > 0
    np.testing.assert_array_equal(*(one[["patient", "time", column]] for one in (ours, theirs)))


def test_the_public_demo_gives_the_readmissions_of_mimic(real_data):
    table = {"t": kmm.Table(columns=["MEDS_AGE", "GENDER", "Weight (Lbs)"])}
    cohort = Meds(task="readmission").read(Request(real_data / "mimic-iv-demo-meds", table, outcome=("readmitted",)))
    assert (len(cohort), cohort.attributes["readmitted"].sum()) == (260, 53)
    table = cohort.inputs["t"].frame
    assert table[["MEDS_AGE", "GENDER"]].notna().all(axis=None)
    assert 120 < table["Weight (Lbs)"].median() < 220


def test_a_task_reads_times_with_a_zone_by_their_own_clock(tmp_path):
    rows = [
        (1, "2020-03-01 08:00", "HOSPITAL_ADMISSION"),
        (1, "2020-03-01", "YESTERDAY"),
        (1, "2020-03-02", "TODAY"),
        (1, "2020-03-04 10:00", "HOSPITAL_DISCHARGE"),
    ]
    events = frame(rows)
    save(tmp_path, events.assign(time=events["time"].dt.tz_localize("America/New_York")))
    cohort = Meds(task="death_in_hospital").read(Request(tmp_path, EVENTS, outcome=("died",)))
    assert cohort.samples["time"].tolist() == [pd.Timestamp("2020-03-02 08:00")]
    assert cohort.inputs["e"].frame["code"].tolist() == ["YESTERDAY", "HOSPITAL_ADMISSION"]
