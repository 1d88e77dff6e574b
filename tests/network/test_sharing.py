"""Scoring changes nothing, so a model can be shared by threads, copied, and sent to other processes."""

import copy
import pickle
import random
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sklearn.model_selection import cross_val_predict

import kmm
from invented_cohorts import finish, fitted, small_recipe, start, visits
from invented_networks import tiny_bert
from kmm.network import devices
from kmm.network.network import Network
from kmm.runs.checking import check
from kmm.toolkit.layers import keras

NEW = visits(24, seed=1)


def recipe_of(kind, folder):
    changes = {"train__epochs": 1}
    if kind == "bags":
        return small_recipe(**changes, train__bags=3, learners=["network", "logistic", "lightgbm"])
    if kind == "graph":
        return small_recipe(**changes, graph={"features": ["marker"]}, inputs__clinical__encode=["graphsage"])
    bert = {"weights": tiny_bert(folder), "length": 16, "trainable": kind == "fine-tuned"}
    return small_recipe(**changes, inputs__note__encode=[{"bert": bert}])


@pytest.fixture(scope="module", params=["bags", "graph", "frozen", "fine-tuned"])
def model(request, tmp_path_factory):
    return fitted(recipe_of(request.param, tmp_path_factory.mktemp("bert")), visits(150))[0]


def risks(model, rows=slice(None)):
    return model.predict(NEW[rows])["risk"].to_numpy()


@pytest.mark.portable
def test_threads_share_a_pickled_model_from_its_first_prediction_and_cache_nothing_of_a_patient(
    model, tmp_path, monkeypatch
):
    expected = risks(model)
    assert np.ptp(expected) > 1e-4
    monkeypatch.setenv("KMM_CACHE", str(tmp_path / "cache"))
    shared, together = pickle.loads(pickle.dumps(model)), threading.Barrier(4)  # it has built nothing yet

    def predict(part):
        together.wait()
        return [risks(shared, slice(part, None, 4)) for _ in range(4)]

    with ThreadPoolExecutor(4) as threads:
        for part, repeats in enumerate(threads.map(predict, range(4))):
            np.testing.assert_allclose(repeats, [expected[part::4]] * 4, atol=1e-6)
    assert {area.name for area in tmp_path.glob("cache/*")} <= {"kmm-weights"}  # published ones, converted


def test_networks_built_at_once_keep_their_own_seeds_and_precisions():
    recipe, layout = check(small_recipe(), visits(150)).recipe, {}
    for name, array in (("clinical", ["tokens", [3], "float32"]), ("note", ["words", [], "int32"])):
        layout[name] = {"arrays": [array], "named": [], "sizes": {"vocabulary": 9}}
    networks = [Network(recipe, layout, mixed) for mixed in (False, True)]

    def build(seed):
        model = networks[seed % 2].fresh(seed)
        return model.get_layer("fusion").compute_dtype, [weight.tolist() for weight in model.get_weights()]

    generator, expected = random.getstate(), [build(seed) for seed in range(4)]
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(build, range(4))) == expected
    assert [dtype for dtype, _ in expected] == ["float32", "bfloat16"] * 2
    assert random.getstate() == generator
    assert keras.config.dtype_policy().name == "float32"


def test_a_deep_copy_is_a_model_of_its_own(model):
    expected, other = risks(model), copy.deepcopy(model)
    other.blend.network.learner.state["offset"] += 1
    assert np.abs(risks(other) - expected).max() > 1e-6
    other.blend.network.learner.state["offset"] -= 1
    assert risks(other).tolist() == risks(model).tolist() == expected.tolist()


@pytest.mark.portable
def test_a_predictor_uses_the_weights_that_it_is_given_and_leaves_the_models_own():
    given = keras.Input((2,))
    network = keras.Model(given, keras.layers.Dense(1, kernel_initializer="ones")(given))
    predict, inputs = devices.current().predictor(network), np.array([[1, 2]], np.float32)
    weights = devices.current().place([np.array([[10], [100]], np.float32), np.array([5], np.float32)])
    assert predict(inputs, weights).tolist() == [[215]]
    assert predict(inputs, ()).tolist() == [[3]]


def test_a_run_in_one_thread_does_not_choose_another_threads_devices():
    usual = devices.current()
    with ThreadPoolExecutor(1) as thread, devices.without_keras() as own:
        assert thread.submit(devices.current).result() is usual
        assert devices.current() is own
    assert devices.current() is usual


def test_a_classifier_is_fitted_in_other_processes_and_copied():
    frame = visits(150).drop(columns="risk")
    X, y = frame.drop(columns="event"), frame["event"]
    halves = [(np.arange(100), np.arange(100, 150)), (np.arange(100, 150), np.arange(100))]
    classifier = kmm.Classifier(small_recipe(train__epochs=1))
    elsewhere = cross_val_predict(classifier, X, y, cv=halves, method="predict_proba", n_jobs=2)
    expected = classifier.fit(X[:100], y[:100]).predict_proba(X[100:])
    np.testing.assert_allclose(elsewhere[100:], expected, atol=1e-4)
    for other in (pickle.loads(pickle.dumps(classifier)), copy.deepcopy(classifier)):
        assert other.predict_proba(X[100:]).tolist() == expected.tolist()


def test_jax_keeps_compiled_steps_during_a_run_and_not_after_it(tmp_path):
    pytest.importorskip("jax")
    code = """
import jax, numpy as np
from kmm.base import cache
from kmm.base.process import quieten_tensorflow
from kmm.network import devices
quieten_tensorflow()
def kept_after_compiling(size):
    devices.current()
    jax.jit(lambda values: values * 2)(np.ones(size))
    return len(list(cache.root().rglob("*-cache")))
print(kept_after_compiling(1))
with devices.use():
    print(kept_after_compiling(2))
print(kept_after_compiling(3))
"""
    assert finish(start("-c", code, KERAS_BACKEND="jax", KMM_CACHE=str(tmp_path)))[0].split() == ["0", "1", "1"]
