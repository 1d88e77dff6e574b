import numpy as np
import pytest

import kmm
from kmm.toolkit.layers import keras, ops
from kmm.toolkit.settings import create

pytestmark = pytest.mark.portable
MASK = np.arange(5) < np.array([[5], [2], [0], [1]])
TOKENS = np.random.default_rng(0).normal(size=(4, 5, 3)).astype("f4")


@pytest.mark.parametrize(
    "component",
    [
        {"bag": {"dropout": 0.1}},
        {"cnn": {"filters": 4, "dropout": 0.1}},
        {"lstm": {"units": 3, "output": "steps"}},
        {"bilstm": {"units": 3, "dropout": 0.2, "recurrent_dropout": 0.2}},
    ],
    ids=str,
)
def test_conformance(component):
    kmm.testing.check_encoder(create(component))


@pytest.mark.parametrize("output", ["last", "steps"])
@pytest.mark.parametrize("name", ["lstm", "bilstm"])
def test_lstms_equal_keras(name, output):
    reference = keras.layers.LSTM(
        2, return_sequences=output == "steps", zero_output_for_mask=output == "steps", use_cudnn=False
    )
    reference = keras.layers.Bidirectional(reference) if name == "bilstm" else reference
    layer, random = create({name: {"units": 2, "output": output}}), np.random.default_rng(1)
    for model in (reference, layer):
        model.build(TOKENS.shape)
    weights = [random.normal(size=weight.shape) for weight in reference.weights]
    for model in (reference, layer):
        model.set_weights(weights)
    found, mask = map(ops.convert_to_numpy, layer(np.where(MASK[..., None], TOKENS, np.nan), mask=MASK))
    expected = ops.convert_to_numpy(reference(TOKENS, mask=ops.convert_to_tensor(MASK)))
    np.testing.assert_allclose(found, expected.reshape(found.shape), atol=1e-5)
    np.testing.assert_array_equal(mask, MASK if output == "steps" else MASK[:, :1])


@pytest.mark.parametrize("setting", ["dropout", "recurrent_dropout"])
def test_each_lstm_dropout_acts_only_in_training(setting):
    layer = create({"lstm": {"units": 8, setting: 0.5}})
    runs = [ops.convert_to_numpy(layer(TOKENS, mask=MASK, training=on)[0]) for on in (False, False, True, True)]
    np.testing.assert_array_equal(runs[0], runs[1])
    assert not np.allclose(runs[2], runs[0]) and not np.allclose(runs[2], runs[3])


def test_cnn_by_hand():
    layer = create({"cnn": {"filters": 1, "size": 3}})
    tokens, mask = np.array([[[1], [2], [-4], [99]]], "f4"), np.array([[True, True, True, False]])
    layer(tokens, mask=mask)
    layer.set_weights([np.array([[[1]], [[0]], [[2]]]), np.array([0.5])])
    assert ops.convert_to_numpy(layer(tokens, mask=mask)[0]).tolist() == [[[4.5]]]


def test_bag_by_hand():
    layer = create({"bag": {"width": 1, "scale": 0.5}}).bind("bag", {"vocabulary": 3})
    layer.build(None)
    layer.set_weights([np.array([[1], [10], [100]])])
    tokens, _ = layer(np.array([[2, 0, 1]], "i4"), np.array([[0.5, 2, 9]], "f4"), mask=np.array([[True, True, False]]))
    assert ops.convert_to_numpy(tokens).tolist() == [[[26]]]
