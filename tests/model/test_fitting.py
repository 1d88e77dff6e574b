"""The rules that no design may break, as properties of whole fits."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import logit
from sklearn.metrics import roc_auc_score

import kmm
from invented_cohorts import fitted, small_recipe, visits
from kmm.features.preparation import PreparedFeatures
from kmm.network import devices
from kmm.network.network import Network

EVERYTHING = {
    "graph": {"features": ["ward", "noise"], "top_share": 0.1},
    "inputs__clinical__prepare": [{"mice": {"imputations": 2}}],
    "inputs__clinical__encode": [{"graphsage": {"width": 8}}],
    "train__bags": 2,
    "train__average": 1,
    "train__input_dropout": 0.2,
    "train__schedule": "cosine",
    "train__blend": True,
    "evaluate__baselines": True,
}


def saved_bytes(data, folder):
    model, _ = fitted(small_recipe(**EVERYTHING), data)
    model.save(folder / "model.kmm")
    return model, [path.read_bytes() for path in sorted(folder.iterdir())]


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    return saved_bytes(visits(), tmp_path_factory.mktemp("reference"))


@pytest.mark.portable
def test_the_planted_signal_is_learned(reference):
    new = visits(600, seed=1)
    risks = reference[0].predict(new)["risk"]
    assert roc_auc_score(new["event"], risks) > roc_auc_score(new["event"], new["risk"]) - 0.04


@pytest.mark.portable
def test_held_out_rows_and_the_order_of_rows_and_columns_change_nothing_that_is_fitted(reference, tmp_path):
    data, other = visits(), visits(seed=5)
    held, columns = data["side"] == "test", ["marker", "noise", "ward", "note", "event"]
    data.loc[held, columns] = other.assign(ward="south", marker=other["marker"] * 50, note="unheard words")[columns]
    assert saved_bytes(data.sample(frac=1, random_state=0)[data.columns[::-1]], tmp_path)[1] == reference[1]


@pytest.mark.portable
def test_a_risk_is_the_same_alone_and_in_any_batch(reference):
    new = visits(40, seed=2).drop(columns="event")
    new.loc[0, "note"], new.loc[1, ["marker", "noise", "ward"]], new.loc[2, "ward"] = None, None, "unseen"
    new.loc[3, ["marker", "noise", "ward", "note"]], new.loc[4, "marker"] = None, np.nan
    together = reference[0].predict(new).set_index("id")
    shuffled = reference[0].predict(new.sample(frac=1, random_state=0)).set_index("id")
    alone = pd.concat([reference[0].predict(new.iloc[[row]]) for row in range(6)]).set_index("id")
    assert together["risk"].between(0, 1, inclusive="neither").all()
    assert together["spread"].iloc[4] > 0
    for other in (shuffled, alone):
        assert other.to_numpy() == pytest.approx(together.loc[other.index].to_numpy(), abs=1e-5)


def test_a_whole_input_may_be_missing_from_the_file(reference):
    new = visits(5, seed=2)
    assert reference[0].predict(new.drop(columns="note")).equals(reference[0].predict(new.assign(note=None)))


def test_a_class_weight_is_corrected_for_even_without_recalibration():
    model, _ = fitted(
        small_recipe(train__positive_weight=8, train__calibrate=False, train__learning_rate=0.01), visits(1500)
    )
    new = visits(1000, seed=1)
    assert model.predict(new)["risk"].mean() == pytest.approx(new["risk"].mean(), abs=0.05)


@pytest.mark.portable
def test_mixed_precision_trains_and_the_risks_are_float32():
    with devices.use(precision="mixed"):
        model, _ = fitted(small_recipe(), visits())
    new = visits(300, seed=1)
    assert roc_auc_score(new["event"], model.predict(new)["risk"]) > 0.8
    assert {layer.compute_dtype for layer in model.network.layers} == {"float32"}


def test_an_input_that_nobody_has_is_named():
    with pytest.raises(kmm.KmmError, match=r"inputs\.note: no training sample"):
        fitted(small_recipe(), visits().assign(note=lambda data: data["note"].where(data["side"] == "test")))


def test_no_fold_starts_from_what_another_learned(tmp_path):
    """Each site is memorised by the folds that train on it, and unequal sites make each fold compile anew."""
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(450, 60))).add_prefix("x")
    recipe = kmm.Recipe(
        outcome={"column": "event"},
        inputs={"noise": kmm.Table(columns=list(data), encode=[])},
        train=kmm.Train(
            epochs=12, patience=None, average=1, learning_rate=0.02, batch_size=16, calibrate=False, bags=1, l2=0
        ),
        evaluate=kmm.Evaluate(site="site", baselines=False, explain=False),
    )
    data = data.assign(event=rng.integers(2, size=450), site=np.repeat(["a", "b", "c"], [40, 330, 80]))
    held = kmm.run(recipe, data, tmp_path).predictions.query("fold > 0")
    assert roc_auc_score(held["label"], held["risk"]) == pytest.approx(0.5, abs=0.08)


def test_the_best_epoch_can_be_kept_although_every_epoch_runs():
    """Noise is memorised, so the validation loss is lowest early. A fit that ends there is the independent answer."""
    data = visits().assign(**{f"x{n}": np.random.default_rng(n).normal(size=len(visits())) for n in range(40)})
    columns = ["marker", *(f"x{n}" for n in range(40))]

    def risks(**train):
        model, _ = fitted(small_recipe(inputs__clinical__columns=columns, train={"patience": None, **train}), data)
        return model.predict(data)["risk"].tolist()

    best = risks(epochs=12, keep="best")
    assert best != risks(epochs=12)
    assert any(best == risks(epochs=epochs) for epochs in range(1, 5))


@pytest.mark.parametrize(("lacking", "alone"), [(0, True), (10, True), (80, False)])
def test_a_blend_leaves_a_sample_without_a_usual_input_to_the_network(lacking, alone):
    data = visits().fillna({"note": "chest"})
    data.loc[data.query("side == 'train'").index[:lacking], "note"] = None
    model, test = fitted(small_recipe(train__blend=True, evaluate__baselines=["logistic"]), data)
    notes = test.inputs["note"]
    network = model.blend.network
    scored = model.score(replace(test, inputs=test.inputs | {"note": notes.where(notes.owners > 0)}), [network])
    assert np.isclose(scored.predictions["risk"], scored.members[network]["risk"])[:3].tolist() == [alone, False, False]


def test_every_sample_passes_the_last_calibration_also_without_a_usual_input():
    model, _ = fitted(small_recipe(train__blend=True, evaluate__baselines=["logistic"]), visits().fillna({"note": "x"}))
    last = model.blend.calibration
    raised = replace(model, blend=replace(model.blend, calibration=last._replace(intercept=last.intercept + 1)))
    new = visits(4, seed=1).assign(note=[None, "chest", None, "effusion"])
    assert model.predict(new).attrs["counts"]["samples without a usual input, scored by the network alone"] == 2
    assert logit(raised.predict(new)["risk"]).to_numpy() == pytest.approx(logit(model.predict(new)["risk"]) + 1)


def test_only_narrow_short_batches_count_as_small():
    layout = {"x": {"arrays": [["tokens", [16], "float32"]], "named": [], "sizes": {}}}
    inputs = {"x": kmm.Vectors(file="x.csv", encode=[{"temporal_transformer": {"width": 128}}])}
    network = Network(kmm.Recipe(outcome={"column": "event"}, inputs=inputs, fusion="concat"), layout)
    for length, size in {2: "tiny", 20: "small", 200: "large"}.items():
        prepared = kmm.Prepared(np.array([0, length]), {"tokens": np.zeros((length, 16), np.float32)})
        assert network.step_size({"x": prepared}, np.array([0]), 64) == size


def test_a_start_depends_on_the_seed_alone_and_never_on_the_weights_that_were_scored():
    model, test = fitted(small_recipe(), visits(120))
    network, seed = Network(model.recipe, model.blend.network.learner.state["layout"]), model.recipe.train.seed
    start = network.initialised(seed).get_weights()
    assert not np.array_equal(network.initialised(seed + 1).get_weights()[-2], start[-2])
    tokens = PreparedFeatures(model.preparation, test).tokens()
    network.scores([network.devices.place(model.network.get_weights())], tokens, np.arange(len(test)))
    np.testing.assert_equal(network.initialised(seed).get_weights(), start)
