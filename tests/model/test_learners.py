"""What a model is made of, and the features that its learners share."""

from collections import Counter

import numpy as np
import pytest

import kmm
from invented_cohorts import finish, fitted, fitted_with_baselines, small_recipe, start, visits
from kmm.features.preparation import PreparedFeatures
from kmm.runs.checking import check
from kmm_tabular import Scale
from kmm_text import Ngrams

INPUTS = {"clinical": kmm.Table(columns=["marker", "noise", "ward"]), "note": kmm.Text(column="note")}
PLAIN = kmm.Recipe(data={"id": "visit", "patient": "patient"}, outcome={"column": "event"}, inputs=INPUTS)
PLAIN = PLAIN.override({"evaluate": {"split": "side", "explain": False}})


def resolved(recipe, **changes):
    return check(recipe.override({key.replace("__", "."): value for key, value in changes.items()}), visits()).recipe


def names(recipe):
    return [learner.name for learner in recipe.learners]


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, ["network", "logistic", "lightgbm"]),
        ({"train__blend": False}, ["network"]),
        ({"evaluate__baselines": False}, ["network"]),
        ({"evaluate__baselines": ["lightgbm", {"clinical_score": {"column": "risk"}}]}, ["network", "lightgbm"]),
        ({"learners": ["logistic"]}, ["logistic"]),
        ({"learners": ["logistic", "network"], "evaluate__baselines": False}, ["logistic", "network"]),
        ({"train__blend": False, "learners": ["logistic", "lightgbm"]}, ["logistic", "lightgbm"]),
        ({"learners": ["network"], "train__blend": True}, ["network", "logistic", "lightgbm"]),
    ],
)
def test_the_learners_follow_from_the_recipe_and_are_written_into_it(changes, expected):
    recipe = resolved(PLAIN, **changes)
    assert names(recipe) == expected
    assert check(recipe, visits()).recipe == recipe


def test_naming_an_encoder_changes_neither_the_training_nor_the_learners():
    default, named = resolved(PLAIN), resolved(PLAIN, inputs__clinical__encode=["mlp"], fusion="transformer")
    assert (named.train, named.learners) == (default.train, default.learners)


@pytest.mark.parametrize("name", ["smart", "must"])
def test_the_papers_recipes_state_all_that_the_defaults_would_choose(name):
    recipe = kmm.Recipe.load(name)
    assert names(recipe) == ["network"]
    assert {"average", "input_dropout", "batch_size", "learning_rate", "l2", "bags"} <= recipe.train.model_fields_set


@pytest.mark.parametrize(
    ("learners", "expected"),
    [
        (["cox"], "learners: cox does not suit a binary outcome"),
        ([{"clinical_score": {"column": "risk"}}], "only compared with"),
        (["logistc"], "no learner named 'logistc'"),
        (["scale"], "needs the role learner"),
        ([], "at least one"),
        (["logistic", "logistic"], "none twice"),
    ],
)
def test_wrong_learners_are_refused(learners, expected):
    with pytest.raises(kmm.KmmError, match=expected):
        kmm.validate(PLAIN.override({"learners": learners}), visits())


def test_learners_and_a_contradicting_blend_are_refused():
    with pytest.raises(kmm.KmmError, match="contradicts learners"):
        kmm.Recipe(outcome={"column": "y"}, inputs=INPUTS, learners=["network", "logistic"], train={"blend": False})


@pytest.mark.parametrize(
    ("learner", "outcome"), [("logistic", {}), ("cox", {"kind": "survival", "time": "days", "horizon": 50})]
)
def test_regression_alone_runs_loads_and_explains_without_keras(tmp_path, learner, outcome):
    data = visits()
    data["days"] = np.random.default_rng(0).uniform(1, np.where(data["event"], 70, 200)).round()
    data.to_csv(tmp_path / "visits.csv", index=False)
    PLAIN.override({"learners": [learner], "outcome": outcome}).save(tmp_path / "recipe.yaml")
    script = """
import sys, kmm
kmm.validate("recipe.yaml", "visits.csv")
run = kmm.run("recipe.yaml", "visits.csv", "run")
risks = kmm.load("run").predict("visits.csv").set_index("id")["risk"]
assert abs(risks[run.predictions["id"]].to_numpy() - run.predictions["risk"]).max() < 1e-6
kmm.evaluate("run", "visits.csv", "outside"), kmm.explain("run", "visits.csv", "v00001")
print(sorted({"keras", "tensorflow", "jax", "torch"} & set(sys.modules)), run.metrics["auroc"]["value"] > 0.6)
"""
    assert finish(start("-c", script, cwd=tmp_path))[0] == "[] True\n"


def test_a_learner_is_the_same_alone_as_in_a_blend_or_beside_one():
    alone, test = fitted(PLAIN.override({"learners": ["logistic"]}), visits())
    fit, _ = fitted_with_baselines(PLAIN.override({"learners": ["lightgbm"]}), visits())
    [beside] = fit.baselines
    expected = alone.score(test).predictions["risk"]
    assert fit.model.score(test, [beside]).members[beside]["risk"] == pytest.approx(expected)
    with pytest.raises(kmm.KmmError, match="has no network"):
        _ = alone.network


def test_each_preparer_is_fitted_and_run_once_for_all_learners(monkeypatch):
    calls = Counter()

    def count(plugin, method):
        original = getattr(plugin, method)
        monkeypatch.setattr(plugin, method, lambda *given: calls.update([(plugin, method)]) or original(*given))

    for plugin in (Scale, Ngrams):
        count(plugin, "fit")
        count(plugin, "transform")
    model, test = fitted(PLAIN.override({"train.epochs": 1, "train.bags": 2}), visits())
    assert list(calls.values()) == [1] * 4
    model.score(test, model.blend.members)
    assert sorted(calls.values()) == [1, 1, 2, 2]


def test_the_other_learners_follow_the_recipes_own_preparers():
    recipe = small_recipe(inputs__clinical__prepare=["mice"], learners=["network", "logistic"], train__epochs=1)
    model, test = fitted(recipe, visits())
    routes = {route.input: [step.plugin_name for step in route.preparers] for route in model.preparation.rows}
    assert routes == {"clinical": ["mice", "scale"], "note": ["ngrams"]}
    matrix = PreparedFeatures(model.preparation, test).matrix()
    assert matrix.shape[0] == len(test) and np.isfinite(matrix.data).all()


def test_what_only_a_baseline_needed_is_not_saved(tmp_path):
    model, _ = fitted(small_recipe(evaluate__baselines=["logistic"], train__epochs=1), visits())
    model.save(tmp_path / "model.kmm")
    assert model.preparation.rows and not kmm.load(tmp_path).preparation.rows


@kmm.register("keeps_an_object")
class KeepsAnObject(kmm.Learner):
    def fit(self, features, labels, outcome, splits):
        self.state = {"estimator": object()}
        return [np.zeros((len(split.validation), 1)) for split in splits]


def test_a_state_that_cannot_be_saved_is_refused_after_the_first_fit():
    with pytest.raises(kmm.KmmError, match="keeps_an_object's state holds a object"):
        fitted(PLAIN.override({"learners": ["keeps_an_object"]}), visits())


@kmm.register("word_lengths")
class WordLengths(kmm.Pretrained):
    """Says whether a note has a very long word, which no preparer of terms can tell."""

    reads, width = "text", 2

    def __init__(self, trainable: bool = False):
        super().__init__(trainable=trainable)

    def checkpoint(self):
        return {"name": "none", "sha256": "0", "corpus": "none"}

    def extract(self, items):
        return (np.float32([[max(map(len, text.split())) > 20, len(text)]]) for text in items)


def test_regression_gets_a_frozen_text_encoders_vectors(tmp_path):
    data, rng = visits(), np.random.default_rng(0)
    # Each is a word that one patient has, so no vocabulary holds it.
    data["note"] = ["".join(rng.choice(list("bcdfg"), 25 if event else 12)) + " seen" for event in data["event"]]
    data.loc[::7, "note"] = "seen"
    changes = {"inputs.clinical": None, "inputs.note.encode": ["word_lengths"], "learners": ["logistic"]}
    run = kmm.run(PLAIN.override(changes), data, tmp_path)
    assert run.metrics["auroc"]["value"] > 0.9
    assert run.model.predict(data.query("side == 'test'"))["risk"].to_numpy() == pytest.approx(run.predictions["risk"])
