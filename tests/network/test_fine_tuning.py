"""What `trainable: true` changes in training: the rates, the warm-up, the clipping, the defaults and what is saved."""

import numpy as np
import pytest

import kmm
from invented_cohorts import fitted, small_recipe, visits
from invented_networks import tiny_bert
from kmm.network import devices
from kmm.network.base_devices import TrainingBatch
from kmm.network.network import read
from kmm.network.optimiser import PacedAdam
from kmm.runs.checking import check
from kmm.toolkit.layers import keras


@kmm.register("half_frozen")
class HalfFrozen(kmm.Pretrained):
    """Its published weights are all ones, and only its second layer trains."""

    reads, accepts, width = "text", "terms", 4

    def __init__(self, trainable: bool = False):
        super().__init__(trainable=trainable)
        self.fixed = keras.layers.Dense(4, use_bias=False, kernel_initializer="ones", trainable=False)
        self.tuned = keras.layers.Dense(4, use_bias=False, kernel_initializer="ones")

    def checkpoint(self):
        return {"name": "ones", "sha256": "0", "corpus": "none"}

    def preparers(self):
        return ["ngrams"]

    def call(self, terms, weights, mask):
        return self.tuned(self.fixed(weights[..., None])) / 4, mask


@pytest.mark.portable
def test_the_steps_are_adams_with_each_weights_rate_a_warm_up_a_clipped_gradient_a_penalty_and_an_average():
    given = keras.Input((2,), name="x")
    model = keras.Model({"x": given}, keras.layers.Dense(1, kernel_initializer="ones")(given))
    adam = devices.current().adam or PacedAdam
    optimizer = adam(0.1, shares=[0.2, 1.0], warmup=3, clip=2.0, penalties=[0.5, 0], averages=True)
    model.compile(optimizer, "mse", jit_compile=False)
    optimizer.build(model.trainable_variables)
    optimizer.momentum.assign(0.6)
    random = np.random.default_rng(0)
    rows = [np.float32(random.normal(size=(4, 2)) * scale) for scale in (5, 0.1, 2, 0.3, 9)]
    batches = [TrainingBatch({"x": x}, np.zeros((4, 1), np.float32), np.ones(4, np.float32)) for x in rows]
    devices.current().trainer(model)(batches, 0, "large")

    weights, mean, square, average = np.array([1.0, 1.0, 0.0]), 0, 0, 0
    for step, x in enumerate(rows, 1):
        design = np.c_[x, np.ones(4)]
        gradient = design.T @ (design @ weights) / 2
        gradient *= min(1, 2 / np.linalg.norm(gradient))
        gradient += [0.5, 0.5, 0] * weights
        mean, square = 0.9 * mean + 0.1 * gradient, 0.999 * square + 0.001 * gradient**2
        rates = np.array([0.02, 0.02, 0.1]) * min(step / 3, 1)
        weights -= rates * (mean / (1 - 0.9**step)) / np.sqrt(square / (1 - 0.999**step))
        average = weights.copy() if step == 1 else 0.6 * average + 0.4 * weights
    for variables, expected in (model.weights, weights), ([pair.average for pair in optimizer.averaged], average):
        np.testing.assert_allclose(np.hstack([part.ravel() for part in read(variables)]), expected, atol=1e-4)


@pytest.mark.portable
def test_a_published_layer_moves_at_its_own_rate_and_a_frozen_one_is_not_saved(tmp_path):
    # One step. Adam's first moves every weight by its rate, whatever its gradient, unless decay is added.
    train = {"epochs": 1, "batch_size": 200, "warmup": 0, "pretrained_rate": 0.002, "weight_decay": 0.5}
    recipe = small_recipe(inputs__note__encode=[{"half_frozen": {"trainable": True}}], train=train)
    model, _ = fitted(recipe, data := visits(100))
    stored = model.blend.network.learner.state["bags"][0]
    [tuned] = [values for name, values in stored.items() if "half_frozen" in name]
    np.testing.assert_allclose(np.abs(tuned - 1), 0.002, rtol=0.15)
    model.save(tmp_path / "model.kmm")
    np.testing.assert_allclose(kmm.load(tmp_path / "model.kmm").predict(data)["risk"], model.predict(data)["risk"])


@pytest.mark.parametrize("given", [{}, {"learning_rate": 2e-5}])
def test_the_defaults_fit_a_fine_tuned_model_once_and_gently(tmp_path, given):
    def train(trainable):
        bert = {"weights": tiny_bert(tmp_path), "length": 16, "trainable": trainable}
        note = kmm.Text(column="note", encode=[{"bert": bert}])
        recipe = kmm.Recipe(outcome={"column": "event"}, inputs={"note": note}, train=given)
        return check(recipe, visits(200)).recipe.train

    tuned, frozen = train(True), train(False)
    assert (tuned.bags, tuned.clip, frozen.bags, frozen.clip, frozen.warmup) == (1, 1, 5, None, 0)
    assert tuned.warmup > 0
    assert tuned.pretrained_rate == (2e-5 if given else 3e-4) <= tuned.learning_rate
