import shutil

import numpy as np
import pandas as pd
import pytest

import kmm
from kmm.toolkit.sources import Request
from kmm_tables.meds import Meds

EVENTS = {"e": kmm.Events(last=3)}
NOW = pd.Timestamp("2020-01-01 12:00")
SECOND = pd.Timedelta(seconds=1)


@pytest.fixture
def root(tmp_path):
    events = ["subject_id", "time", "code", "numeric_value"]
    labels = ["subject_id", "prediction_time", "boolean_value"]
    tables = {
        "data/train/0": (
            events,
            [
                (1, None, "GENDER//F", None),
                (1, pd.Timestamp("1980-01-01 12:00"), "MEDS_BIRTH", None),
                (1, pd.Timestamp("2019-12-01"), "LAB//K", 3.0),
                (1, NOW, "LAB//K", 4.0),
                (1, NOW + SECOND, "MEDS_DEATH", None),
                (9, NOW, "LAB//K", 5.0),
            ],
        ),
        "data/held_out/0": (events, [(2, pd.Timestamp("2019-12-31"), "LAB//Na", 140.0)]),
        "tasks/death/0": (labels, [(2, NOW, False), (3, NOW, False)]),
        "tasks/death/1": (labels, [(1, NOW, True)]),
        "metadata/subject_splits": (["subject_id", "split"], [(1, "tuning"), (2, "held_out")]),
    }
    for name, (columns, rows) in tables.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        pd.DataFrame(rows, columns=columns).to_parquet(tmp_path / f"{name}.parquet")
    return tmp_path


def test_shards_labels_and_splits(root):
    cohort = Meds().read(Request(root, EVENTS, attributes=("split",), outcome=("label",)))
    assert cohort.samples[["id", "patient"]].to_numpy().tolist() == [["0", "2"], ["2", "1"]]
    assert cohort.attributes.to_dict("list") == {"split": ["test", "validation"], "label": [0, 1]}
    events = cohort.inputs["e"]
    assert events.lengths.tolist() == [1, 3]
    assert events.frame["code"].tolist() == ["LAB//Na", "GENDER//F", "MEDS_AGE", "LAB//K"]
    np.testing.assert_array_equal(events.frame[["day", "value"]], [[1, 140], [np.nan] * 2, [np.nan, 40], [0, 4]])
    assert (cohort.flow[0].samples, cohort.late, len(cohort.files)) == (1, {"e": 1}, 5)
    assert sorted(cohort.counts.values()) == [1, 1]


def test_new_samples_need_only_a_subject_and_a_time(root):
    samples = pd.DataFrame({"subject_id": [1, 7], "prediction_time": [NOW - SECOND, NOW]})
    cohort = Meds().read(Request(root, EVENTS, samples, outcome=("label",), purpose="predict"))
    assert cohort.inputs["e"].lengths.tolist() == [2, 0]


def test_a_misspelt_task_and_another_kind_of_input_are_refused(root):
    with pytest.raises(kmm.KmmError, match="Did you mean 'tasks/death'"):
        Meds(labels="tasks/daeth").read(Request(root, EVENTS))
    with pytest.raises(kmm.KmmError, match="has no image"):
        Meds().read(Request(root, {"n": kmm.Image()}))


def write_labels(root, names, subjects):
    for hours, (name, subject) in enumerate(zip(names, subjects, strict=True)):
        path = root / "labels" / f"{name}.parquet"
        path.parent.mkdir(parents=True, exist_ok=True)
        pd.DataFrame({"subject_id": [subject], "prediction_time": NOW + pd.Timedelta(hours=hours)}).to_parquet(path)


@pytest.mark.parametrize("labels", [None, "labels", "labels/mortality"])
@pytest.mark.parametrize("names", [("icu/0", "ward/0"), ("icu/train/0", "ward/train/0"), ("first_24h", "first_48h")])
def test_nested_tasks_are_never_merged(root, labels, names):
    shutil.rmtree(root / "tasks")
    write_labels(root, [f"mortality/{name}" for name in names], [1, 1])
    with pytest.raises(kmm.KmmError, match=r"tasks.*data\.labels"):
        Meds(labels=labels).read(Request(root, EVENTS))


@pytest.mark.parametrize("labels", [None, "labels/mortality/icu", "icu"])
def test_a_tasks_folders_of_splits_are_its_shards(root, labels):
    shutil.rmtree(root / "tasks")
    write_labels(root, ["mortality/icu/held_out/0", "mortality/icu/train/0"], [2, 1])
    assert Meds(labels=labels).read(Request(root, EVENTS)).samples["patient"].tolist() == ["2", "1"]


@pytest.mark.parametrize(
    ("edition", "codes"),
    [(2, ["MEDS_AGE", "CULTURE", "CULTURE//no growth", "LAB//K", "NOTE"]), (1, ["CULTURE", "LAB//K", "NOTE"])],
)
def test_text_values_become_events_and_any_birth_code_gives_the_age(root, edition, codes):
    rows = [
        (1, pd.Timestamp("1980-01-01 12:00"), "MEDS_BIRTH//year", None, None),
        (1, NOW, "CULTURE", None, "No growth "),
        (1, NOW, "LAB//K", 4.0, "4.0"),
        (1, NOW, "NOTE", None, "word " * 100),
        (1, NOW + SECOND, "CULTURE", None, "E. coli"),
    ]
    columns = ["subject_id", "time", "code", "numeric_value", "text_value"]
    pd.DataFrame(rows, columns=columns).to_parquet(root / "data/train/0.parquet")
    cohort = Meds(edition=edition).read(Request(root, EVENTS)).take(np.array([2]))
    assert cohort.inputs["e"].frame["code"].tolist() == codes
    if edition == 2:
        assert cohort.inputs["e"].frame["value"].dropna().tolist() == [40, 4]
        assert [count for what, count in cohort.counts.items() if "text values" in what] == [1, 1]


def test_new_data_need_not_have_the_training_folders_name(root):
    assert len(Meds(root="site").read(Request(root, EVENTS, purpose="predict"))) == 3
    with pytest.raises(kmm.KmmError, match="site has no data"):
        Meds(root="site").read(Request(root, EVENTS))


def test_a_root_that_contradicts_the_data_is_refused(root, tmp_path_factory):
    other = shutil.copytree(root, tmp_path_factory.mktemp("other") / "meds")
    with pytest.raises(kmm.KmmError, match="another data set"):
        Meds(root=str(root)).read(Request(other, EVENTS))


def test_the_public_demo(real_data):
    cohort = Meds().read(Request(real_data / "mimic-iv-demo-meds", EVENTS, attributes=("split",), outcome=("label",)))
    assert (len(cohort), cohort.attributes["label"].sum()) == (74, 9)
    assert set(cohort.inputs["e"].frame["day"].dropna()) == {0, 1, 2}
