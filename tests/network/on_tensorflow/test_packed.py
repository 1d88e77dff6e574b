"""Leaving out the padding must give the padded layers' results, and the gradients that TensorFlow derives for those."""

import gc
import weakref

import numpy as np
import pytest
import tensorflow as tf

import by_hand
from kmm.network.on_tensorflow.packed import PackedRows
from kmm.network.token_rows import Rows, laid_out
from kmm.toolkit.layers import keras
from kmm_fusion.co_attention import CoAttention
from kmm_fusion.transformer import Transformer
from kmm_graph.graphsage import GraphSage
from kmm_temporal.transformer import TemporalTransformer

SIZES = {"width": 8, "heads": 2, "dropout": 0.3}
LAYERS = {
    "graphsage": lambda: GraphSage(width=8),
    "narrowing graphsage": lambda: GraphSage(width=3),
    "steps": lambda: TemporalTransformer(**SIZES, layers=2),
    "cls": lambda: TemporalTransformer(**SIZES, output="cls"),
    "transformer": lambda: Transformer(**SIZES),
    "co_attention": lambda: CoAttention(**SIZES),
}
# Rows come in multiples of 64: no padding, no real token, and a multiple with and without padding are the edges.
LENGTHS = [[3, 3], [1], [0, 0, 0], [8] * 8, [16, 0, 16, 16, 16, 0], [16] * 4 + [1], [5, 1, 0, 9] * 12]


def real_outputs(layer, tokens, masks):
    if layer.role == "fusion":
        return layer(dict(zip("ab", tokens, strict=True)), dict(zip("ab", masks, strict=True)), training=True)
    named = {"neighbour_mean": tokens[0] * 2} if layer.needs else {"training": True}
    encoded, mask = layer(tokens[0], mask=masks[0], **named)
    return tf.boolean_mask(tf.ensure_shape(encoded, (None, None, None)), tf.ensure_shape(mask, (None, None)))


def example(lengths):
    """Two inputs with NaN under their masks, and at least one step of padding if they have no real one."""
    pairs = [by_hand.padded([*order, 1], 6, seed) for seed, order in enumerate((lengths, lengths[::-1]))]
    return [[array[:-1] for array in arrays] for arrays in zip(*pairs, strict=True)]


def traced(layer, layout):
    def results(tokens, masks):
        with laid_out(layout), tf.GradientTape() as tape:
            tape.watch(tokens)
            outputs = tf.cast(real_outputs(layer, tokens, masks), tf.float32)
            loss = tf.reduce_sum(tf.sin(outputs))
        sources = [*tokens, *(weight.value for weight in layer.trainable_weights)]
        return [outputs, *tape.gradient(loss, sources, unconnected_gradients="zero")]

    specs = [tf.TensorSpec((None, None, 6))] * 2, [tf.TensorSpec((None, None), tf.bool)] * 2
    return tf.function(results, input_signature=specs, autograph=False)


def compare(name, cases, tolerance):
    layer = LAYERS[name]()
    real_outputs(layer, *example([2, 1]))
    by_hand.randomise(layer)
    start = [variable.numpy() for variable in layer.variables]
    graphs = traced(layer, Rows), traced(layer, PackedRows)
    for lengths in cases:
        results = []
        for graph in graphs:
            for variable, value in zip(layer.variables, start, strict=True):  # the same dropout on both sides
                variable.assign(value)
            results.append(graph(*example(lengths)))
        for padded, packed in zip(*results, strict=True):
            assert np.isfinite(packed).all(), lengths
            assert np.linalg.norm(packed - padded) <= tolerance * max(1, np.linalg.norm(padded)), lengths


@pytest.mark.parametrize("name", LAYERS)
def test_results_and_gradients_equal_the_padded_ones(name):
    random = np.random.default_rng(0)
    compare(name, LENGTHS + [random.integers(12, size=size).tolist() for size in range(1, 40, 4)], 1e-4)


def test_they_are_close_in_mixed_precision():
    keras.config.set_dtype_policy("mixed_bfloat16")
    try:
        compare("steps", LENGTHS[-1:], 0.1)
    finally:
        keras.config.set_dtype_policy("float32")


@pytest.mark.parametrize("layout", [Rows, PackedRows])
def test_looked_up_rows_are_summed_by_their_weights_and_a_repeated_one_gets_both_gradients(layout):
    table = tf.Variable([[1.0, 10.0], [2.0, 20.0], [3.0, 30.0]])
    numbers, weights = tf.constant([[2, 0, 2], [1, 0, 0]]), tf.constant([[1.0, 0.5, 2.0], [4.0, 0.0, 0.0]])
    with tf.GradientTape() as tape:
        sums = layout(weights > 0).looked_up(table, numbers, weights)
    assert sums.numpy().tolist() == [[9.5, 95], [8, 80]]
    assert tf.convert_to_tensor(tape.gradient(sums, table)).numpy().tolist() == [[0.5, 0.5], [4, 4], [3, 3]]


def test_little_padding_is_kept():
    mask = np.arange(50) < np.arange(40)[:, None] % 5
    rows = PackedRows(mask).pack(np.ones((40, 50, 2), np.float32)).numpy()
    assert rows.tolist() == [[1, 1]] * 80 + [[0, 0]] * 48


def test_padding_starts_as_zeros_in_every_layer():
    mask, fewer = tf.constant([[True, True], [True, False]]), tf.constant([[True, False], [True, False]])
    rows = tf.constant([[1.0], [2.0], [3.0], [9.0]])
    tokens = PackedRows(mask).unpack(rows)
    assert PackedRows(mask).pack(tokens).numpy().tolist() == [[1], [2], [3], [0]]
    assert PackedRows(fewer).pack(tokens).numpy().tolist() == [[1], [3], [0], [0]]


def test_a_traced_step_leaves_nothing_behind():
    layer = LAYERS["transformer"]()
    real_outputs(layer, *example([2, 1]))
    graph = weakref.ref(traced(layer, PackedRows).get_concrete_function().graph)
    layer = weakref.ref(layer)
    for _ in range(3):  # each collection lets go of more
        gc.collect()
    assert graph() is None
    assert layer() is None


@pytest.mark.parametrize("name", LAYERS)
def test_a_sample_that_overflows_spoils_no_other(name):
    layer = LAYERS[name]()
    real_outputs(layer, *example([2, 1]))
    by_hand.randomise(layer)
    graph = traced(layer, PackedRows)
    # The row that all padding shares is the first sample's, then the last one's.
    for spoilt, lengths in ((0, [3, 80, 79]), (2, [5, 3, 2])):
        tokens, masks = example(lengths)
        sound = np.isfinite(graph(tokens, masks)[0]).all(axis=1)
        for array in tokens:
            array[spoilt] = np.inf
        own = lengths[spoilt] if len(sound) > len(lengths) else 1
        assert sound.all()
        assert (~np.isfinite(graph(tokens, masks)[0]).all(axis=1)).sum() <= own
