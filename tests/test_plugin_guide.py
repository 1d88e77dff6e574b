"""The guide's outcome and learners, as loose files, train, report, save and predict in processes of their own."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax

from invented_cohorts import command, finish, start

EXAMPLES = Path(__file__).parents[1] / "docs/examples"
FILES = ("classes.py", "ridge.py", "forest.py")
PLUGINS = [f"--plugin={name}" for name in FILES]
CLASSES = ["died", "home", "ward"]
RECIPE = """
data: {samples: stays.csv, id: stay}
outcome: {kind: classes, column: went}
inputs:
  clinical: {kind: table, columns: [frailty, lactate]}
train: {epochs: 4, bags: 2}
evaluate: {holdout: 0.3, explain: false}
"""


@pytest.fixture
def folder(tmp_path):
    for name in FILES:
        shutil.copy(EXAMPLES / name, tmp_path)
    (tmp_path / "recipe.yaml").write_text(RECIPE)
    return tmp_path


@pytest.mark.parametrize("learners", ["[ridge]", "[network, ridge, {forest: {trees: 20}}]"])
def test_three_classes_get_their_true_chances(folder, learners):
    random = np.random.default_rng(0)
    frailty, lactate = random.normal(size=(2, 2000)).round(3)
    scores = np.column_stack([1.5 * lactate - 1, np.zeros(2000), 1.5 * frailty - 0.5])
    went = np.array(CLASSES)[(scores + random.gumbel(size=scores.shape)).argmax(axis=1)]
    stays = pd.DataFrame({"stay": range(2000), "frailty": frailty, "lactate": lactate, "went": went})
    stays.to_csv(folder / "stays.csv", index=False)
    stays.drop(columns="went").to_csv(folder / "new.csv", index=False)

    command("run", "recipe.yaml", "--out=run", f"--set=learners={learners}", *PLUGINS, cwd=folder)
    command("predict", "run", "--data=new.csv", "--out=chances.csv", *PLUGINS, cwd=folder)

    columns = [f"p_{name}" for name in CLASSES]
    chances = pd.read_csv(folder / "chances.csv", index_col="id")[columns]
    held_out = pd.read_csv(folder / "run/predictions.csv", index_col="id")[columns]
    np.testing.assert_allclose(chances.loc[held_out.index], held_out, atol=1e-5)
    assert np.abs(chances.to_numpy() - softmax(scores, axis=1)).mean() < 0.04
    assert sorted(json.loads((folder / "run/metrics.json").read_text())["views"]) == CLASSES
    report = (folder / "run/report.html").read_text(encoding="utf-8")
    assert all(name in report for name in CLASSES)


def test_each_learner_passes_the_checks_for_two_classes_and_for_three(folder):
    script = """
import kmm, classes, forest, ridge
for outcome in (None, {"kind": "classes", "column": "grade"}):
    for learner in (ridge.Ridge(), forest.Forest(trees=10)):
        kmm.testing.check_learner(learner, outcome)
        print("passed")
"""
    assert finish(start("-c", script, cwd=folder))[0].count("passed") == 4
