"""`evaluate.threshold` and the cohort's size, from a recipe to its report."""

import html
import json
import re
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import kmm

COLUMNS = [f"x{number}" for number in range(28)]
RANDOM = np.random.default_rng(0)
TABLE = pd.DataFrame(RANDOM.normal(size=(400, 28)).round(2), columns=COLUMNS)
TABLE["died"] = (RANDOM.random(400) < expit(TABLE["x0"] + TABLE["x1"] - 0.5)).astype(int)
RECIPE = kmm.Recipe.from_dict(
    {
        "outcome": {"column": "died"},
        "inputs": {"clinical": {"kind": "table", "columns": COLUMNS}},
        "learners": [{"logistic": {"splines": False}}],
        "train": {"bags": 1},
        "evaluate": {"folds": 2, "baselines": False, "explain": False},
    }
)


def size(changes, table=TABLE):
    return " ".join(kmm.validate(RECIPE.override(changes), table).attrs["size"])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("groups") / "run"
    kmm.run(RECIPE.override({"evaluate.threshold": [0.5, 0.2]}), TABLE, folder)
    return folder


def test_400_patients_are_too_few_for_28_predictors_before_and_after_training(folder):
    page, risk = html.unescape((folder / "report.html").read_text()), TABLE["died"].mean()
    r2 = 0.15 * (1 - (risk**risk * (1 - risk) ** (1 - risk)) ** 2)
    needed = f"ask for {np.ceil(28 / (-0.1 * np.log(1 - r2 / 0.9))):,.0f} for a regression with 28 parameters"
    for text in page, size({}):
        assert "Too few to develop it" in text
        assert needed in text
        assert "The criteria do not cover" not in text


def test_stated_thresholds_make_groups_and_the_first_flags(folder):
    groups, predictions = pd.read_csv(folder / "tables/risk_groups.csv"), pd.read_csv(folder / "predictions.csv")
    by_hand = predictions.groupby(np.digitize(predictions["risk"], [0.2, 0.5]))["label"].agg(["size", "mean"])
    assert groups[["samples", "observed"]].to_numpy() == pytest.approx(by_hand.to_numpy(), abs=1e-6)
    assert "It beats flagging everyone or nobody at" in (folder / "report.html").read_text()
    assert kmm.load(folder).threshold == 0.5


def test_a_saved_model_takes_other_stated_thresholds_only(folder):
    assert kmm.load(folder, overrides={"evaluate.threshold": [0.1, 0.3]}).threshold == 0.1
    with pytest.raises(kmm.KmmError, match="only a risk or a list"):
        kmm.load(folder, overrides={"evaluate.threshold": {"sensitivity": 0.9}})


def test_the_default_is_the_prevalence_whatever_the_seed_and_an_estimator_follows_the_recipe():
    def threshold(changes):
        return kmm.Classifier(RECIPE, changes).fit(TABLE[COLUMNS], TABLE["died"]).model_.threshold

    assert threshold({}) == threshold({"train.seed": 1}) == pytest.approx(TABLE["died"].mean())
    assert threshold({"evaluate.threshold": {"sensitivity": 0.99}}) < 0.3


@pytest.mark.parametrize("wrong", [7.5, 0, True, "10%", [], [0.1, 0.1], [[0.1]], {"sensitivity": 90}, {"ppv": 0.5}])
def test_a_threshold_that_is_no_risk_is_refused(wrong):
    with pytest.raises(kmm.KmmError, match=r"evaluate\.threshold: should"):
        RECIPE.override({"evaluate.threshold": wrong})


def test_an_amount_refuses_a_threshold():
    amount = {
        "outcome": {"kind": "regression", "column": "x0"},
        "inputs.clinical.columns": ["x1"],
        "learners": ["linear"],
    }
    with pytest.raises(kmm.KmmError, match="regression outcome predicts an amount"):
        size(amount | {"evaluate.threshold": 0.1})


def test_parameters_are_counted_and_what_no_formula_covers_is_named():
    table = TABLE.assign(
        ward=["rare", "rarer", *RANDOM.choice(["north", "south", "east"], 398)],
        note=[" ".join(RANDOM.choice(["cough", "fever", "pain", "well"], 12)) for _ in range(400)],
    )
    changes = {"inputs.clinical.columns": ["x0", "ward"], "inputs.note": {"kind": "text", "column": "note"}}
    text = size(changes | {"learners": ["logistic", "lightgbm"]}, table)
    assert re.search(r"with 4 parameters .* curved \(6 parameters", text)
    assert "do not cover LightGBM and the text input note," in text


def test_held_out_outcomes_have_no_say_before_training():
    table = TABLE.assign(side=np.repeat(["train", "test"], 200))
    other = table.assign(died=np.r_[table["died"][:200], np.arange(200) % 10 == 0])
    assert size({"evaluate.split": "side"}, table) == size({"evaluate.split": "side"}, other)


def test_a_model_from_before_the_setting_keeps_its_threshold():
    folder = Path(__file__).parents[1] / "stored" / "format-2-cox"
    saved, model = json.loads(zipfile.ZipFile(folder / "model.kmm").read("state.json")), kmm.load(folder)
    assert (model.thresholds, model.recipe.evaluate.threshold) == (saved["thresholds"], "f1")
