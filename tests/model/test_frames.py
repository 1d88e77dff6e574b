"""A mapping of DataFrames gives what the same tables give as files."""

import numpy as np
import pandas as pd
import pytest

import invented_meds
import invented_omop
import kmm
from invented_cohorts import visits

RECIPE = kmm.Recipe(
    data={"samples": "visits.csv", "id": "visit", "patient": "patient", "join": "wards.csv"},
    outcome={"column": "event"},
    inputs={
        "clinical": kmm.Table(columns=["noise", "ward"]),
        "labs": kmm.Events(file="exports/results.csv"),
        "note": kmm.Text(file="notes.csv", column="note"),
    },
    learners=["logistic"],
    evaluate=kmm.Evaluate(split="side", baselines=False, explain=False),
)


@pytest.fixture(scope="module")
def frames():
    table = visits(200)
    return {
        "samples": table[["visit", "patient", "noise", "event", "side"]],
        "join": table[["visit", "ward"]],
        "labs": table[["visit"]].assign(code="marker", value=table["marker"]),
        "note": table[["visit", "note"]],
    }


@pytest.fixture(scope="module")
def folder(frames, tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")
    (folder / "exports").mkdir()
    for frame, file in zip(frames.values(), ["visits", "wards", "exports/results", "notes"], strict=True):
        frame.to_csv(folder / f"{file}.csv", index=False)
    return folder


@pytest.fixture(scope="module")
def model(frames, tmp_path_factory):
    return kmm.run(RECIPE, frames, tmp_path_factory.mktemp("run")).model


def assert_alike(cohort, other):
    pd.testing.assert_frame_equal(cohort.samples[["id", "label"]], other.samples[["id", "label"]])
    for name, records in cohort.inputs.items():
        assert len(records.frame)
        np.testing.assert_array_equal(records.offsets, other.inputs[name].offsets)
        pd.testing.assert_frame_equal(records.frame, other.inputs[name].frame)


@pytest.mark.parametrize(
    "keys",
    [
        ["samples", "join", "labs", "note"],
        ["visits.csv", "wards.csv", "exports/results.csv", "notes.csv"],
        ["visits", "wards", "results", "Notes.parquet"],
    ],
)
def test_a_table_goes_by_its_input_or_its_file(frames, folder, keys):
    assert_alike(kmm.cohort(RECIPE, dict(zip(keys, frames.values(), strict=True))), kmm.cohort(RECIPE, folder))


def test_training_reads_from_disk_what_the_mapping_lacks(frames, folder):
    cohort = kmm.cohort(RECIPE.override({"data.folder": str(folder)}), {"labs": frames["labs"][:50]})
    assert [len(cohort), len(cohort.inputs["labs"].frame)] == [200, 50]


def test_an_input_with_a_frame_needs_no_file(frames, folder):
    cohort = kmm.cohort(RECIPE.override({"inputs.labs.file": None}), frames)
    assert_alike(cohort, kmm.cohort(RECIPE, folder))
    assert cohort.settled["inputs.labs.file"] == "labs.csv"


def test_a_model_predicts_and_explains_as_from_files(model, frames, folder):
    pd.testing.assert_frame_equal(model.predict(frames), model.predict(folder))
    pd.testing.assert_frame_equal(kmm.explain(model, frames, "v00003"), kmm.explain(model, folder, "v00003"))


def test_a_model_opens_no_file_beside_a_mapping(model, frames, folder, monkeypatch):
    monkeypatch.chdir(folder)
    counts = model.predict({name: frames[name] for name in ("samples", "join", "note")}).attrs["counts"]
    assert counts["labs: samples without it, since the data lack it altogether"] == 200
    with pytest.raises(kmm.KmmError, match="no table of samples"):
        model.predict({"labs": frames["labs"]})


def test_each_frame_is_part_of_an_evaluations_identity(model, frames, tmp_path):
    kmm.evaluate(model, frames, tmp_path)
    with pytest.raises(kmm.KmmError, match="data set"):
        kmm.evaluate(model, frames | {"labs": frames["labs"][1:]}, tmp_path)


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"lab": pd.DataFrame()}, "no table that this recipe reads. Did you mean 'labs'"),
        ({"labs": "labs.csv"}, "should be a pandas DataFrame, not str"),
        ({"results": pd.DataFrame()}, "second DataFrame"),
        ({"labs": pd.DataFrame({"visit": ["v00001"], "code": "marker", "value": "1.2.3"})}, "table labs, row 1"),
    ],
)
def test_a_mistake_names_its_table(model, frames, change, expected):
    with pytest.raises(kmm.KmmError, match=expected):
        model.predict(frames | change)


def records_recipe(source, task="readmission", **settings):
    inputs = {"ehr": kmm.Events(), "note": kmm.Text()}
    return kmm.Recipe(
        data={"source": source, "task": task, **settings}, outcome={"column": "readmitted"}, inputs=inputs
    )


def test_omop_takes_its_tables_by_name(tmp_path):
    tables, recipe = invented_omop.invent(persons=8), records_recipe("omop")
    from_files = kmm.cohort(recipe, invented_omop.save(tmp_path, tables))
    tables["note"] = tables["note"].astype({"note_text": "category"})
    assert_alike(kmm.cohort(recipe, tables), from_files)


def test_meds_takes_its_events_and_labels(tmp_path):
    events, recipe = invented_meds.invent(persons=8), records_recipe("meds")
    assert_alike(kmm.cohort(recipe, {"data": events}), kmm.cohort(recipe, invented_meds.save(tmp_path, events)))

    labels = pd.DataFrame(
        {"subject_id": [1, 2], "prediction_time": pd.Timestamp("2021"), "boolean_value": [True, False]}
    )
    (tmp_path / "labels").mkdir()
    labels.to_parquet(tmp_path / "labels" / "0.parquet")
    recipe = records_recipe("meds", task=None).override({"outcome.column": "label"})
    assert_alike(kmm.cohort(recipe, {"data": events, "labels": labels}), kmm.cohort(recipe, tmp_path))


def test_a_source_of_files_is_refused_by_name():
    with pytest.raises(kmm.KmmError, match="mimic_iv reads only files"):
        kmm.cohort(records_recipe("mimic_iv"), {"admissions": pd.DataFrame()})
