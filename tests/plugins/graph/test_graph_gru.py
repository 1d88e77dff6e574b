import numpy as np
import pytest
from scipy.special import expit

from by_hand import numpy, randomise
from graph_examples import batch_of, demographics, dense_weights, fitted, invented
from kmm_graph.graph_gru import GraphGRU


def slow_states(layer, sequences, weights):
    """Run the recurrence on the dense adjacency matrix of all samples, of which only the training ones send."""
    weights = np.pad(weights, [(0, 0), (0, len(sequences) - weights.shape[1])])
    state, states = np.zeros((len(sequences), layer.width)), [[] for _ in sequences]

    def sage(part, inputs, adjacency):
        own, neighbours = np.split(part.kernel.numpy(), 2, axis=1)
        return inputs @ own + (adjacency @ inputs / adjacency.sum(1, keepdims=True)) @ neighbours + part.bias.numpy()

    for back in range(max(map(len, sequences)), 0, -1):
        real = np.array([len(steps) >= back for steps in sequences])
        values = np.array([steps[-back] if len(steps) >= back else np.zeros(3) for steps in sequences])
        adjacency = weights * real + np.eye(len(sequences))
        reset, update = np.split(expit(sage(layer.gates, np.hstack([values, state]), adjacency)), 2, axis=1)
        candidate = np.tanh(sage(layer.candidate, np.hstack([values, reset * state]), adjacency))
        state = (update * state + (1 - update) * candidate) * real[:, None]
        for i in np.flatnonzero(real):
            states[i].append(state[i])
    return [np.reshape(steps, (-1, layer.width)) for steps in states]


@pytest.mark.portable
def test_equals_the_recurrence_on_the_dense_graph():
    cohort, sequences = invented(30)
    sequences[28:] = np.ones((1, 3)), np.ones((6, 3))  # Shorter and longer than the training samples' longest.
    rule = {"top_share": 0.3, "weighted": True}
    graph = fitted(cohort.take(np.arange(22)), sequences[:22], "whole_graph", features=["age", "sex"], **rule)
    layer, batch = GraphGRU(width=4), batch_of(graph, cohort, sequences)
    layer(**batch)
    randomise(layer)
    expected = slow_states(layer, sequences, dense_weights(*demographics(cohort), 22, **rule))
    np.testing.assert_allclose(numpy(layer(**batch)[0])[batch["mask"]], np.concatenate(expected), atol=1e-5)
    alone = batch_of(graph, cohort.take([28]), sequences[28:29])
    np.testing.assert_allclose(numpy(layer(**alone)[0])[0], expected[28], atol=1e-5)
