"""kmm's steps on TensorFlow, against Keras's own."""

import numpy as np
import pytest
import tensorflow as tf

from kmm.network import devices
from kmm.network.base_devices import TrainingBatch
from kmm.network.on_tensorflow.adam import FusedAdam
from kmm.toolkit.layers import keras


class DenseAdam(keras.optimizers.Adam):
    """Given a sparse gradient, Keras squares a repeated word's parts before adding them up, which is not Adam."""

    def update_step(self, gradient, variable, learning_rate):
        super().update_step(tf.convert_to_tensor(gradient), variable, learning_rate)


def state(model):
    return model.variables + model.optimizer.variables


def network(adam):
    words = keras.Input((None,), dtype="int32", name="words")
    start = keras.initializers.RandomNormal(seed=0)
    vectors = keras.ops.mean(keras.layers.Embedding(9, 4, embeddings_initializer=start)(words), axis=1)
    model = keras.Model({"words": words}, keras.layers.Dense(1, kernel_initializer=start)(vectors))
    model.compile(adam(0.02, weight_decay=0.1, use_ema=True), "mse", jit_compile=False)
    model.optimizer.build(model.trainable_variables)
    return model


def batches(count, seed=0):
    """Words repeat within a batch, and no two batches have one shape."""
    random = np.random.default_rng(seed)
    for rows in range(2, 2 + count):
        words = random.integers(9, size=(rows, rows + 1), dtype=np.int32)
        targets = random.normal(size=(rows, 1)).astype(np.float32)
        yield TrainingBatch({"words": words}, targets, np.ones(rows, np.float32))


def assert_same_state(ours, theirs):
    for actual, expected in zip(state(ours), state(theirs), strict=True):
        np.testing.assert_allclose(actual.numpy(), expected.numpy(), rtol=1e-4, atol=1e-6, err_msg=actual.path)


@pytest.mark.parametrize("size", ["tiny", "small", "large"])
def test_each_batch_is_taken_once_and_in_order_with_adams_update(size, monkeypatch):
    monkeypatch.setattr("kmm.network.on_tensorflow.traced._BYTES_AT_ONCE", 300)  # so that an epoch takes several calls
    ours, theirs = network(FusedAdam), network(DenseAdam)
    train = devices.current().trainer(ours)
    for epoch, count in enumerate((7, 1, 4)):
        for model in (ours, theirs):  # what is set between epochs must reach the very next step
            model.optimizer.learning_rate.assign(0.02 / (1 + epoch))
        loss = train(batches(count, epoch), 0, size)
        theirs.reset_metrics()
        expected = [theirs.train_step(tf.nest.map_structure(tf.constant, (*batch,))) for batch in batches(count, epoch)]
        assert loss == pytest.approx(float(expected[-1]["loss"]), rel=1e-4)
        assert_same_state(ours, theirs)


@pytest.mark.parametrize("size", ["tiny", "small"])
def test_a_failed_epoch_leaves_no_batch_for_the_next(size):
    ours, theirs = network(FusedAdam), network(DenseAdam)
    train, spoiled = devices.current().trainer(ours), list(batches(4))
    spoiled[1].inputs["words"][0, 0] = 99
    with pytest.raises(tf.errors.InvalidArgumentError):
        train(spoiled, 0, size)
    for own, other in zip(state(ours), state(theirs), strict=True):
        own.assign(other)
    train(batches(3, 1), 0, size)
    for batch in batches(3, 1):
        theirs.train_on_batch(*batch)
    assert_same_state(ours, theirs)
