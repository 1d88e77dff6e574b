import time

import pytest

import kmm
from invented_cohorts import small_recipe, visits
from kmm.base import registry

# A learner that signs each fit with its process, and misbehaves as the files in $SIGNS ask.
PLUGIN = """
from __future__ import annotations

import os
import time
from pathlib import Path
from typing import Literal

import kmm
from kmm_baselines import Logistic


@kmm.register("signing")
class Signing(Logistic):
    def __init__(self, way: Literal["plain", "splines"] = "plain") -> None:
        super().__init__(splines=way == "splines")

    def fit(self, features, labels, outcome, splits):
        signs = Path(os.environ["SIGNS"])
        (signs / f"fit-{os.getpid()}").touch()
        print("chatter")
        while (signs / "hang").exists() or (len(labels) == 200 and (signs / "hang-final").exists()):
            (signs / f"hanging-{os.getpid()}").touch()
            time.sleep(0.05)
        if (signs / "refuse").exists():
            raise kmm.KmmError("signing: one problem.", "signing: another.")
        if (signs / "crash").exists():
            raise KeyError(features.cohort.samples["patient"][0])
        return super().fit(features, labels, outcome, splits)
"""


class Signs:
    def __init__(self, folder):
        self.folder = folder

    def __truediv__(self, name):
        return self.folder / name

    def pids(self, what):
        return {int(path.name.partition("-")[2]) for path in self.folder.glob(f"{what}-*")}

    def clear(self):
        for path in self.folder.iterdir():
            path.unlink()

    def until(self, condition):
        end = time.monotonic() + 400
        while not condition():
            assert time.monotonic() < end
            time.sleep(0.02)


@pytest.fixture(scope="module")
def place(tmp_path_factory):
    """A folder with the data, the plugin's file and a recipe that names the plugin."""
    folder = tmp_path_factory.mktemp("place")
    data = visits(200)
    data.assign(patient="Private" + data["patient"]).to_csv(folder / "visits.csv", index=False)
    (folder / "signing.py").write_text(PLUGIN)
    changes = {"data__samples": "visits.csv", "inputs__note": None, "learners": ["signing"], "evaluate": {"folds": 3}}
    small_recipe(**changes).save(folder / "recipe.yaml")
    (folder / "signs").mkdir()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SIGNS", str(folder / "signs"))
        yield folder


@pytest.fixture(scope="module")
def alone(place):
    registry.load_file(place / "signing.py")
    yield kmm.run(place / "recipe.yaml", out=place / "alone", jobs=1).folder
    del registry._classes["signing"]
    registry.loaded_files.clear()


@pytest.fixture
def signs(place):
    signs = Signs(place / "signs")
    signs.clear()
    return signs


@pytest.fixture
def same_results():
    def check(first, second):
        for name in ("predictions.csv", "metrics.json", "model.kmm"):
            assert (first / name).read_bytes() == (second / name).read_bytes()

    return check
