"""A saved model keeps no path to data, and scores what it is given."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import kmm
from invented_cohorts import fitted, small_recipe
from kmm.base import registry
from kmm.base.archive import read_state, write_state
from kmm.model.sourcing import as_saved
from kmm.toolkit.settings import Folder, Location

NOW = pd.Timestamp("2020-01-01 12:00")


def write_site(root, subjects):
    """A MEDS data set in which the text of a culture is the outcome."""
    infected = subjects % 3 == 0
    tables = {
        "data/0": {"time": NOW, "code": "CULTURE", "text_value": np.where(infected, "growth", "sterile")},
        "tasks/sepsis/0": {"prediction_time": NOW, "boolean_value": infected},
        "tasks/other/0": {"prediction_time": NOW, "boolean_value": ~infected},
    }
    for name, columns in tables.items():
        (root / name).parent.mkdir(parents=True)
        pd.DataFrame({"subject_id": subjects, **columns}).to_parquet(root / f"{name}.parquet")


@pytest.fixture(scope="module")
def sites(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sites")
    write_site(folder / "here", np.arange(150))
    write_site(folder / "there", np.arange(1000, 1060))
    paths = {"root": str(folder / "here"), "labels": str(folder / "here/tasks/sepsis")}
    recipe = kmm.Recipe(
        data={"source": "meds", **paths},
        outcome={"column": "label"},
        inputs={"events": kmm.Events()},
        train=small_recipe().train,
        evaluate={"holdout": 0.3, "baselines": False, "explain": False},
    )
    fitted(recipe, None)[0].save(folder / "model.kmm")
    state = read_state(folder / "model.kmm", "")
    state["recipe"]["data"] |= paths
    write_state(folder / "with-paths.kmm", state)
    del state["recipe"]["data"]["edition"]
    write_state(folder / "first-edition.kmm", state)
    return folder


@pytest.mark.parametrize("name", ["model.kmm", "with-paths.kmm"])
def test_the_data_given_are_the_data_scored(sites, name):
    model, data = kmm.load(sites / name), sites / "there"
    risks = model.predict(data)["risk"].to_numpy()
    infected = np.arange(1000, 1060) % 3 == 0
    assert risks[infected].min() > risks[~infected].max()
    assert model.outcome.labels(model.read(data, "evaluate")).event.tolist() == infected.tolist()
    assert kmm.explain(model, data, 0)["risk"][0] == pytest.approx(risks[0], abs=1e-6)


def test_the_file_holds_no_path_and_its_edition(sites):
    assert sites.name.encode() not in (sites / "model.kmm").read_bytes()
    assert [kmm.load(sites / name).recipe.data["edition"] for name in ("model.kmm", "first-edition.kmm")] == [2, 1]


def test_a_path_given_on_loading_is_followed(sites):
    model = kmm.load(sites / "model.kmm", overrides={"data.root": str(sites / "there")})
    assert len(model.predict(sites)) == 60


@pytest.mark.parametrize("site", ["/srv/site", "~/site", "../site", "C:\\site", "\\\\server\\share\\site"])
def test_every_path_of_the_shipped_sources_is_cut_loose_but_not_that_of_weights(site):
    stays = {"admitted": "in", "discharged": "out"}
    changes = {
        "data__samples": f"{site}/visits.csv",
        "data__join": f"{site}/more.csv",
        "data__readmission": stays | {"file": f"{site}/returns.csv", "end": "2024-12-31"},
        "data__edition": 2,
        "inputs__note__file": f"{site}/notes.csv",
        "inputs__note__encode": [{"bert": {"weights": "/models/bert"}}],
        "inputs__film": {"kind": "image", "pattern": f"{site}/{{}}.jpg"},
    }
    saved = as_saved(small_recipe(**changes))
    assert "site" not in saved.to_yaml()
    assert (saved.data["join"], saved.data["readmission"]) == ("more.csv", stays | {"file": "returns.csv"})
    assert saved.inputs["note"].encode[0].settings["weights"] == "/models/bert"

    places = {"source": "mimic_iv", "notes": f"{site}/note-2.2", "films": "cxr", "drug_map": f"{site}/drugs.csv"}
    places |= {"edition": 2, "health_record": "timed"}
    saved = as_saved(kmm.Recipe.from_dict(small_recipe().to_dict() | {"data": places}))
    assert saved.data == places | {"notes": ".", "drug_map": "drugs.csv"}


def test_a_pattern_keeps_its_folders_below_the_samples():
    film = {"kind": "image", "pattern": "/srv/site/jpg/{}.jpg"}
    saved = as_saved(small_recipe(data__samples="/srv/site/visits.csv", inputs__film=film))
    assert saved.inputs["film"].pattern == "jpg/{}.jpg"


def test_another_packages_source_loses_its_paths_whether_or_not_it_marks_them(tmp_path, monkeypatch):
    monkeypatch.setattr(registry, "_classes", dict(registry._classes))

    @kmm.register("warehouse")
    class Warehouse(kmm.Source):
        def __init__(
            self, root: Folder, extracts: Mapping[str, list[Location]], typed: Path, unmarked: str, route: str
        ) -> None:
            pass

    data = {
        "source": "warehouse",
        "root": "/srv/site",
        "extracts": {"labs": ["/srv/site/a.csv", "labs/b.csv"]},
        "typed": "/srv/site/c.csv",
        "unmarked": str(tmp_path),
        "route": "/fhir/Patient",
    }
    saved = as_saved(kmm.Recipe.from_dict(small_recipe().to_dict() | {"data": data})).to_dict()["data"]
    assert saved == data | {
        "root": ".",
        "extracts": {"labs": ["a.csv", "labs/b.csv"]},
        "typed": "c.csv",
        "unmarked": ".",
    }
