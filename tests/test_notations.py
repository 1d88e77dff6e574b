"""A row written to a file alone, in any notation, gets the risk that it has in the batch."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import kmm
from kmm.runs.checking import check_variants

COUNT = 160
NOTATIONS = {
    "as in training": {"sep": ";", "decimal": ",", "date_format": "%d/%m/%Y %H:%M", "encoding": "cp1251"},
    "plain": {"sep": ",", "decimal": ".", "date_format": "%Y-%m-%d %H:%M:%S", "encoding": "utf-8"},
    "semicolons and points": {"sep": ";", "decimal": ".", "date_format": "%d.%m.%Y %H:%M", "encoding": "utf-8-sig"},
    "tabs": {"sep": "\t", "decimal": ",", "date_format": "%d %b %Y %H:%M", "encoding": "utf-16"},
    "bars": {"sep": "|", "decimal": ".", "date_format": "%b %d, %Y %I:%M %p", "encoding": "utf-8"},
    "quoted commas": {"sep": ",", "decimal": ",", "date_format": "%d-%m-%Y %H:%M", "encoding": "cp1251"},
}
RECIPE = {
    "data": {"samples": "samples.csv", "id": "visit", "time": "seen", "encoding": "cp1251", "missing": {"sofa": -1}},
    "outcome": {"column": "event"},
    "inputs": {
        "clinical": {"kind": "table", "columns": ["creatinine", "sofa", "ward", "operated"], "dates": ["operated"]},
        "labs": {"kind": "events", "file": "labs.csv"},
    },
    "train": {"epochs": 2, "bags": 1, "blend": False, "learning_rate": 0.03},
    "evaluate": {"holdout": 0.25, "baselines": False, "explain": False},
}


def invent():
    """Numbers such as 1.234 and dates such as 01/02 abound, so that one row leaves its notation open."""
    rng = np.random.default_rng(0)
    seen = pd.Timestamp("2024-01-03 12:00") + pd.to_timedelta(rng.integers(0, 14, COUNT), "D")
    creatinine = rng.uniform(0.5, 4, COUNT).round(3)
    samples = pd.DataFrame(
        {
            "visit": np.arange(COUNT) + 100,
            "seen": seen,
            "creatinine": creatinine,
            "sofa": rng.integers(-1, 9, COUNT),
            "ward": rng.choice(["Хирургия", "Терапия", "7"], COUNT),
            "operated": seen - pd.to_timedelta(rng.integers(24, 48, COUNT), "h"),
            "event": (rng.random(COUNT) < creatinine / 5).astype(int),
        }
    )
    owners = rng.integers(0, COUNT, 2 * COUNT)
    labs = pd.DataFrame(
        {
            "visit": owners + 100,
            "time": seen[owners] + pd.to_timedelta(rng.integers(-50, 10, len(owners)) * 60 + 5, "min"),
            "code": rng.choice(["калий", "NA", "culture"], len(owners)),
            "value": rng.uniform(0.5, 9, len(owners)).round(3),
        }
    )
    return samples, labs


def write(folder, notation, **tables):
    folder.mkdir(exist_ok=True)
    for name, table in tables.items():
        path = folder / f"{name}.csv"  # the format is told from the content
        if notation == "Excel":
            with path.open("wb") as file:
                table.to_excel(file, index=False)
        elif notation in NOTATIONS:
            table.to_csv(path, index=False, **NOTATIONS[notation])
        else:
            table.to_parquet(path, index=False)
    return folder


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    samples, labs = invent()
    folder = write(tmp_path_factory.mktemp("training"), "as in training", samples=samples, labs=labs)
    return kmm.run(RECIPE, folder, folder / "run")


@pytest.mark.parametrize("notation", [*NOTATIONS, "Parquet", "Excel", "DataFrame"])
def test_a_row_alone_gets_the_risk_that_it_has_in_the_batch(run, tmp_path, monkeypatch, notation):
    samples, labs = invent()
    batch = run.model.predict(run.folder.parent)
    assert batch["risk"].nunique() > COUNT - 5
    monkeypatch.chdir(tmp_path)
    without_labs = np.flatnonzero(~samples["visit"].isin(labs["visit"]))[0]
    for row in [without_labs, *np.random.default_rng(list(notation.encode())).choice(COUNT, 6)]:
        sample = samples.iloc[[row]].drop(columns="event")
        write(tmp_path, notation, samples=sample, labs=labs[labs["visit"].isin(sample["visit"])])
        alone = run.model.predict(sample if notation == "DataFrame" else tmp_path)
        assert alone["risk"][0] == pytest.approx(batch["risk"][row], abs=1e-6)
        assert (alone["id"][0], alone["id"].dtype) == (batch["id"][row], batch["id"].dtype)


def test_the_runs_recipe_holds_what_was_settled_and_gives_the_same_run(run, caplog):
    labs = run.recipe.inputs["labs"]
    assert (labs.time, labs.value, labs.joined_by, labs.order) == ("time", "value", "id", "content")
    assert run.recipe.data["notation"]["samples"]["orders"] == ("day first",)
    kmm.run(run.folder / "recipe.yaml", out=run.folder)
    assert "already finished" in caplog.text


@pytest.mark.parametrize("older", [False, True])
@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda labs: labs.rename(columns={"value": "result"}), r"inputs\.labs\.value"),
        (lambda labs: labs.rename(columns={"time": "drawn"}), r"inputs\.labs\.time"),
        (lambda labs: labs.assign(visit=labs["visit"] + 5000), "seem not to be the samples'"),
    ],
)
def test_every_use_of_a_model_refuses_a_changed_long_file(run, tmp_path, change, message, older):
    samples, labs = invent()
    write(tmp_path, "plain", samples=samples, labs=change(labs))
    model = run.model
    if older:
        gaps = {f"inputs.labs.{setting}": None for setting in ("time", "value", "joined_by", "order", "coverage")}
        model = replace(model, recipe=model.recipe.override(gaps | {"data.edition": 1}))
    for use in (
        lambda: model.predict(tmp_path),
        lambda: kmm.evaluate(model, tmp_path, tmp_path / "out"),
        lambda: kmm.explain(model, tmp_path, "100"),
    ):
        with pytest.raises(kmm.KmmError, match=message):
            use()


def test_a_renamed_column_can_be_named_on_loading(run, tmp_path):
    samples, labs = invent()
    write(tmp_path, "plain", samples=samples, labs=labs.rename(columns={"time": "drawn", "value": "result"}))
    model = kmm.load(run.folder, overrides={"inputs.labs.time": "drawn", "inputs.labs.value": "result"})
    np.testing.assert_allclose(model.predict(tmp_path)["risk"], run.model.predict(run.folder.parent)["risk"], atol=1e-6)


def test_each_variant_and_the_classifier_get_what_was_settled_for_them(run):
    recipe = kmm.Recipe.from_dict(RECIPE).override({"data.folder": str(run.folder.parent)})
    variants = {"all": recipe, "no labs": recipe.override({"inputs.labs": None})}
    checked = check_variants(variants, None, {})
    assert checked["all"].recipe == run.recipe
    assert checked["no labs"].recipe.data["types"] == {"visit": "numbers", "seen": "dates"}
    samples = invent()[0]
    model = kmm.Classifier(recipe).fit(samples, samples["event"]).model_
    assert model.recipe.inputs["labs"].time == "time"
