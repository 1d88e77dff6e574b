"""Searching settings inside each training side."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import kmm
from invented_cohorts import small_recipe, tuned_side, visits
from kmm.base.snapshots import Snapshots
from kmm.runs import tuning
from kmm.runs.checking import check
from kmm.runs.fits import fit_side
from kmm_baselines import Logistic

DATA = visits(400)
LEAVES = {"learners.lightgbm.leaves": {"low": 2, "high": 12}, "learners.lightgbm.l2": {"low": 0, "high": 9}}
COLUMNS = {"inputs.clinical.columns": [["noise"], ["marker", "ward"], ["ward"]]}


def tuned_recipe(space, trials=4, learners=("logistic",), **changes):
    tune = {"trials": trials, "space": space}
    return small_recipe(inputs__note=None, learners=list(learners), tune=tune, **changes)


def search(recipe, data, saved=None):
    return tuned_side(check(recipe, data), saved)[1]


def test_the_saved_model_holds_the_best_choice_and_the_report_lists_it(tmp_path):
    recipe = tuned_recipe(COLUMNS, evaluate={"folds": 2, "explain": True})
    run = kmm.run(recipe, DATA, tmp_path)
    assert run.provenance["tuned"] == {"inputs.clinical.columns": ["marker", "ward"]}
    model = kmm.load(tmp_path / "model.kmm")
    assert (model.recipe.inputs["clinical"].columns, model.recipe.tune) == (("marker", "ward"), None)
    assert roc_auc_score(DATA["event"], model.predict(DATA.drop(columns="noise"))["risk"]) > 0.75
    chosen = pd.read_csv(tmp_path / "tables/tuning.csv")
    assert chosen[["fit", "trials"]].to_numpy().tolist() == [["Saved model", 3], ["Fold 0", 3], ["Fold 1", 3]]
    assert run.report.read_text(encoding="utf-8").count(">[marker, ward]</td>") == 3
    assert check(run.recipe, DATA).recipe == run.recipe


@kmm.register("fragile")
class Fragile(Logistic):
    def fit(self, features, labels, outcome, splits):
        if self.splines:
            raise kmm.KmmError("It broke.")
        return super().fit(features, labels, outcome, splits)


def test_a_failed_trial_is_counted_and_passed_over_in_every_repeat(tmp_path):
    recipe = tuned_recipe({"learners.fragile.splines": [True, False]}, 2, ["fragile"], evaluate__repeats=2)
    run = kmm.run(recipe, DATA, tmp_path)
    assert pd.read_csv(tmp_path / "tables/tuning.csv")["failed"].tolist() == [1, 1]
    assert run.model.recipe.learners[0].settings == {"splines": False}
    assert "Only the random starts changed" in run.report.read_text(encoding="utf-8")
    with pytest.raises(kmm.KmmError, match=r"every trial failed.*It broke"):
        search(recipe.override({"tune.space.learners.fragile.splines": [True]}), DATA)


def test_held_out_patients_change_no_trial_and_a_killed_search_goes_on(tmp_path, monkeypatch):
    recipe = tuned_recipe(LEAVES, 5, ["lightgbm"])
    whole = search(recipe, DATA)
    assert {tuple(map(type, trial.settings.values())) for trial in whole} == {(int, float)}
    assert len({trial.loss for trial in whole}) == 5

    held, run_trial, done = DATA["side"] == "test", tuning.run_trial, []
    other = DATA.assign(event=DATA["event"].mask(held, 1 - DATA["event"]), marker=DATA["marker"].mask(held, 9.5))

    def killed_in_the_fourth(*arguments):
        done.append(arguments[2])
        if len(done) == 4:
            raise KeyboardInterrupt
        return run_trial(*arguments)

    monkeypatch.setattr(tuning, "run_trial", killed_in_the_fourth)
    with pytest.raises(KeyboardInterrupt):
        search(recipe, other, Snapshots(tmp_path))
    assert search(recipe, other, Snapshots(tmp_path)) == whole
    assert len(done) == 6


@kmm.register("guess")
class Guess(kmm.Learner):
    """Scores that are noise, and other noise for every `way`: the most that a search can be fooled by."""

    def __init__(self, way: int = 0) -> None:
        self.way = way

    def fit(self, features, labels, outcome, splits):
        self.state = {}
        return [self.score(features)[split.validation] for split in splits]

    def score(self, features):
        return np.sin(features.matrix()[:, :1] * np.random.default_rng([self.way]).uniform(1e3, 1e5))


def test_fifty_trials_find_nothing_in_noise_and_leave_the_calibration_alone():
    data = visits(2000).assign(event=np.random.default_rng(0).integers(2, size=2000))
    data["side"] = np.where(data.index < 400, "train", "test")
    recipe = tuned_recipe({"learners.guess.way": list(range(50))}, 50, ["guess"], inputs__clinical__columns=["marker"])
    checked = check(recipe, data)
    ready, trials = tuned_side(checked)
    state = fit_side(ready, 0, Snapshots(), {}).state
    assert len(trials) == 50
    risks = state["predictions"]["risk"]
    assert roc_auc_score(checked.labels.event[state["rows"]], risks) == pytest.approx(0.5, abs=0.04)
    assert risks.std() < 0.06


def test_patients_who_calibrate_the_model_take_no_part_in_the_search():
    data = DATA.assign(side=DATA["side"].mask(DATA["patient"] < "p00060", "validation"))
    other = data.assign(event=data["event"].mask(data["side"] == "validation", 1 - data["event"]))
    assert search(tuned_recipe(None), data) == search(tuned_recipe(None), other)


def test_the_default_space_suits_the_learners_and_starts_from_the_recipe():
    recipe = check(tuned_recipe(None, 30, ["network", "logistic", "lightgbm"]), DATA).recipe
    assert {place.split(".")[0] for place in recipe.tune.space} == {"train", "fusion", "learners"}
    first = search(tuned_recipe(None, 1, ["lightgbm"]), DATA)[0].settings
    assert list(first.values()) == [None] * 4


@pytest.mark.parametrize(
    ("place", "values", "cause"),
    [
        ("outcome.positive", [0, 1], "decides the labels"),
        ("data.exclude", [{"ward": ["east"]}], "decides the samples"),
        ("evaluate.folds", [2, 3], "how the model is judged"),
        ("train", [{"seed": 1}], "lucky seed"),
        ("inputs.clinical.dates", [["marker"]], "of an input only"),
        ("inputs.clinical.columns", [["risk"]], "does not list 'risk'"),
        ("train.l2", [0, 1], "only the network"),
        ("learners.logistic.spline", [True], "Did you mean 'splines'"),
        ("learners.lightgbm.leaves", [2], "no step 'lightgbm'"),
        ("learners.logistic.splines", {"low": 0, "high": 3}, "boolean"),
        ("train.l2", {"low": 0, "high": 1, "log": True}, "low must be above 0"),
        ("train.l2", {"low": 1}, "a larger high"),
        ("train.l2", 0.1, "should be"),
    ],
)
def test_a_space_is_refused_by_name_before_any_training(place, values, cause):
    with pytest.raises(kmm.KmmError, match=f"^tune.space.{place}: .*{cause}"):
        check(tuned_recipe({place: values}), DATA)
