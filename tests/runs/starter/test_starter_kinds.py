"""Outcomes beyond one event. `start` reads the file with the recipe, so the labels are those that a run would have."""

import numpy as np
import pyreadstat
import pytest
import yaml

import kmm
from kmm.cli.main import main

ROWS = 200


def repeated(*values):
    return np.resize(np.array(values, object), ROWS)


def test_named_classes_are_settled_and_their_grouping_is_left_out(start, frame):
    names = repeated("Naevus", "melanoma", "keratosis", "unknown", "carcinoma")
    started = start(frame[["age"]].assign(lesion=names, bad=np.isin(names, ["melanoma", "carcinoma"])), "lesion")
    assert started.recipe["outcome"]["kind"] == "multiclass" and started.inputs == ["age"]
    assert started.labels.event.tolist() == [3, 2, 1, 0] * 40


@pytest.mark.parametrize("values", [(1, 2, 3, 4), ("mild", "moderate", "severe"), ("I", "II", "III"), ("A", "B", "C")])
def test_levels_that_may_have_an_order_are_asked_about(start, frame, values):
    with pytest.raises(kmm.KmmError, match=r"--positive.*--kind multiclass.*ordered levels"):
        start(frame.assign(died=repeated(*values)))
    assert start(frame.assign(died=repeated(*values)), kind="multiclass").labels.event.max() == len(values) - 1


@pytest.mark.parametrize(
    ("values", "answers", "order"),
    [
        ((10, 2, 1, 99), {"kind": "ordinal"}, [1, 2, 10]),
        (("3 Bad", "2 Fair", "1 Good"), {"kind": "ordinal"}, ["1 Good", "2 Fair", "3 Bad"]),
        (("Severe", "Mild", "Absent"), {"order": ["absent", "mild", "severe"]}, ["Absent", "Mild", "Severe"]),
    ],
)
def test_the_order_comes_from_numbers_or_from_the_answer(start, frame, values, answers, order):
    started = start(frame.assign(died=repeated(*values)), **answers)
    assert started.recipe["outcome"]["order"] == order and started.labels.event[:4].tolist() == [2, 1, 0, 2]


def test_labelled_codes_give_their_order(frame, tmp_path):
    labels = {"pain": {1: "Slight", 2: "Bad", 3: "Unbearable"}}
    table = frame.assign(pain=repeated(3, 1, 2).astype(float))
    pyreadstat.write_sav(table, tmp_path / "trial.sav", variable_value_labels=labels)
    recipe = kmm.Recipe.from_yaml(kmm.init(tmp_path / "trial.sav", "pain", kind="ordinal"))
    assert kmm.cohort(recipe).samples["label"].tolist()[:3] == ["Unbearable", "Slight", "Bad"]


def test_an_amount_loses_its_codes_for_missing_and_its_copies(start, frame, rng):
    stay = rng.lognormal(2, 1, ROWS).round() + 1
    table = frame[["age"]].assign(stay=np.r_[-1, -1, np.nan, stay[3:]], hours=24 * stay, long=stay > 14)
    started = start(table, "stay")
    assert started.labels.amount.tolist() == stay[3:].tolist() and started.inputs == ["age"]


def test_several_labels_keep_their_gaps(start, frame):
    table = frame[["age"]].assign(a=repeated("yes", "no", None, "no"), b=repeated(0, 1, 1, 0, 0, 9))
    started = start(table.assign(copy=table["a"]), ["a", "b"], positive=1)
    assert len(started.labels) == ROWS and started.inputs == ["age"]
    np.testing.assert_array_equal(started.labels.values[:6].T, [[1, 0, np.nan, 0, 1, 0], [0, 1, 1, 0, 0, np.nan]])


@pytest.fixture
def followed(frame, rng):
    return frame[["age"]].assign(followup_months=rng.integers(1, 120, ROWS))


@pytest.mark.parametrize(
    ("values", "answers", "competing"),
    [
        ((1, 2, 0), {}, [False, True, False]),
        (("relapse", "died of other causes", "alive", "lost to follow-up"), {}, [False, True, False, False]),
        (("dead", "lost", "alive"), {}, None),
        ((1, 2, 3), {"competing": 3}, [False, False, True]),
        ((1, 2, 0), {"competing": "none"}, None),
    ],
)
def test_competing_events_are_written_where_they_are_plain_or_named(start, followed, values, answers, competing):
    started = start(followed.assign(died=repeated(*values)), positive=values[0], **answers)
    found = started.labels.competing
    assert (found if found is None else found[: len(values)].tolist()) == competing
    assert started.recipe["data"]["time_unit"] == "months"


@pytest.mark.parametrize("values", [(1, 2, 3), ("D", "C", "CL"), ("dead", "alive", "transferred")])
def test_other_further_values_are_asked_about(start, followed, values):
    with pytest.raises(kmm.KmmError, match="--competing none"):
        start(followed.assign(died=repeated(*values)), positive=values[0])


def test_named_classes_beside_a_follow_up_are_no_multiclass_outcome(start, followed):
    table = followed.assign(died=repeated("alive", "stroke", "bleeding"))
    with pytest.raises(kmm.KmmError, match="which value is the event"):
        start(table)
    assert start(table, kind="multiclass").inputs == ["age"]


def test_a_delayed_entry_is_asked_about_and_an_age_at_entry_is_not(start, frame, rng):
    entry = rng.integers(0, 2000, ROWS)
    table = frame.rename(columns={"age": "age_at_entry"}).assign(futime=entry + rng.integers(1, 900, ROWS))
    assert start(table).labels.entry is None
    with pytest.raises(kmm.KmmError, match=r"'entry' \(.*--entry none"):
        start(table.assign(entry=entry))
    started = start(table.assign(entry=entry), entry="entry")
    assert started.labels.entry.tolist() == entry.tolist() and started.inputs == ["age_at_entry"]
    with pytest.raises(kmm.KmmError, match="entry is not before the end"):
        start(table.assign(entry=entry[::-1]), entry="entry")


@pytest.mark.parametrize(
    ("name", "values", "answers", "message"),
    [
        ("survival_days", np.arange(ROWS) % 90, {}, "is this a follow-up time"),
        ("icd9", 400 + np.arange(ROWS) % 30, {}, "amounts or codes"),
        ("y", repeated("mild", "severe", "absent"), {"kind": "ordinal"}, "in what order"),
        ("y", repeated("mild", "severe", "absent"), {"order": ["mild", "severe"]}, "each value"),
        ("y", ["a private remark", *repeated("ab", "cd", "ef")[1:]], {"kind": "multiclass"}, "fewer than 5 rows"),
        ("y", repeated(1, 2, 3), {"kind": "ordinal", "positive": 1}, "--kind ordinal and --positive describe"),
        ("y", repeated(1, 2, 3), {"kind": "levels"}, "should be one of"),
        ("y", repeated(0, 1), {"kind": "multilabel"}, "Repeat --outcome"),
        ("y", repeated(0, 1), {"kind": "survival"}, "--follow-up COLUMN"),
    ],
)
def test_what_is_open_or_at_odds_gets_a_message(start, frame, name, values, answers, message):
    with pytest.raises(kmm.KmmError, match=message) as error:
        start(frame[["age"]].assign(**{name: values}), name, **answers)
    assert "private" not in str(error.value)


def test_the_command_takes_an_order_and_several_outcomes(frame, tmp_path, capsys):
    frame.assign(grade=repeated("low", "high", "mid"), bled=repeated(0, 1)).to_csv(tmp_path / "a.csv")
    for answers, key, wanted in (
        ("--outcome grade --order low mid high", "order", ["low", "mid", "high"]),
        ("--outcome died --outcome bled", "columns", ["died", "bled"]),
    ):
        main(["init", str(tmp_path / "a.csv"), *answers.split()])
        assert yaml.safe_load(capsys.readouterr().out)["outcome"][key] == wanted
