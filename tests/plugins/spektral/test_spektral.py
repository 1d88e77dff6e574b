import sys
from importlib.util import find_spec

import numpy as np
import pytest

import kmm
from by_hand import numpy, randomise
from graph_examples import batch_of, cohort_of, fitted, invented
from kmm.toolkit.layers import keras
from kmm_graph.graphsage import GraphSage
from kmm_spektral.graphsage import SpektralGraphSage

TENSORFLOW = keras.backend.backend() == "tensorflow"
on_tensorflow = pytest.mark.skipif(
    not (TENSORFLOW and find_spec("spektral")), reason="this needs Spektral, on TensorFlow"
)


def encoded(layer, cohort, sequences, weights=None):
    graph = fitted(cohort, sequences, *layer.needs, features=list(cohort.attributes), top_share=0.2)
    batch = batch_of(graph, cohort, sequences)
    layer(**batch)
    layer.set_weights(weights) if weights else randomise(layer)
    return numpy(layer(**batch)[0])[batch["mask"]]


@on_tensorflow
@pytest.mark.parametrize("width", [2, 8])
def test_agrees_with_graphsage_given_the_same_weights_and_neighbours(width):
    ours, theirs = GraphSage(width), SpektralGraphSage(width, neighbours=60)
    expected = encoded(ours, *invented())
    np.testing.assert_allclose(encoded(theirs, *invented(), ours.get_weights()), expected, atol=1e-5)
    assert type(theirs.convolution).__module__.startswith("spektral.")


@on_tensorflow
def test_the_maximum_ignores_missing_neighbours():
    cohort, sequences = cohort_of(list("abc"), age=[0.0, 0, 9]), [np.array([[value]]) for value in (-4, -3, -1)]
    weights = [np.ones((1, 2)), -np.eye(4)[:, [0, 3]], np.zeros(2)]
    found = encoded(SpektralGraphSage(2, aggregate="max"), cohort, sequences, weights)
    np.testing.assert_allclose(found, [[0.8, 0.6], [0.5**0.5] * 2, [0.5**0.5] * 2], atol=1e-6)


@pytest.mark.portable
@pytest.mark.skipif(TENSORFLOW or not find_spec("spektral"), reason="this needs Spektral, on another backend")
def test_other_backends_are_told_the_portable_encoder():
    with pytest.raises(kmm.KmmError, match="use graphsage"):
        SpektralGraphSage().build((None, None, 3))


def test_a_machine_without_spektral_is_told_why_and_what_to_do(monkeypatch):
    monkeypatch.setitem(sys.modules, "spektral", None)
    with pytest.raises(kmm.KmmError, match=r"Apple silicon.*Use graphsage.*--no-deps spektral"):
        kmm.validate("must/spektral")
