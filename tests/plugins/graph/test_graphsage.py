import numpy as np
import pytest

from by_hand import numpy
from graph_examples import batch_of, cohort_of, fitted
from kmm_graph.graphsage import GraphSage


@pytest.mark.portable
@pytest.mark.parametrize("features", [1, 3], ids=["folded", "unfolded"])
def test_four_nodes_one_of_them_isolated(features):
    # The edges are a-b and b-c. Only b has an earlier step.
    cohort = cohort_of(list("abcd"), age=[0.0, 1, 2, 9])
    sequences = [np.outer(steps, np.eye(features)[0]) for steps in ([2], [7, 4], [12], [-3])]
    batch = batch_of(fitted(cohort, sequences, "neighbour_mean", features="age", top_share=0.3), cohort, sequences)
    batch["tokens"][~batch["mask"]] = np.nan
    layer = GraphSage(width=2)
    layer(**batch)
    # The projection doubles x. The outputs are then x + 1 and the mean.
    layer.set_weights([np.full((features, 2), 2), np.array([[0.5, 0], [0, 0], [0, 0], [0, 0.5]]), np.array([1, 0])])
    expected = np.array([[3, 3], [8, 7], [5, 6], [13, 8], [-2, -3]])
    expected = np.maximum(expected / np.linalg.norm(expected, axis=1, keepdims=True), 0)
    np.testing.assert_allclose(numpy(layer(**batch)[0])[batch["mask"]], expected, atol=1e-6)
