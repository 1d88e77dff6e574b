import numpy as np
import pytest

from kmm.toolkit.layers import ops
from kmm.toolkit.settings import create

pytestmark = pytest.mark.portable
MASK = np.ones((1, 1), bool)


def test_mlp_by_hand():
    layer, tokens = create({"mlp": {"units": 2}}), np.array([[[1, 2]]], "f4")
    layer(tokens, mask=MASK)
    layer.set_weights([np.array([[1, 1], [1, -1]]), np.array([0.5, 0])])
    assert ops.convert_to_numpy(layer(tokens, mask=MASK)[0]).tolist() == [[[3.5, 0]]]


@pytest.mark.parametrize(
    ("numbers", "categories", "expected"),
    [([1.5, 1], [1, 0], [1.5, 1, 10, 1, 2]), ([-6, 0], [], [-6, 0, -10]), ([], [0, 1], [0, 3])],
)
def test_column_embedding_by_hand(numbers, categories, expected):
    """One number and its indicator: the piece below the median rises by 10, and the one above it by 20."""
    sizes = {"levels": [2] * len(categories), "values": len(numbers) // 2}
    layer = create({"column_embedding": {"width": 1, "pieces": 2}}).bind("columns", sizes)
    arrays = np.array([[numbers]], "f4"), np.array([[categories]], "i4")
    layer(*arrays, mask=MASK)
    values = {"rises": np.array([[[10], [20]]]), "vectors": np.arange(4)[:, None]}
    layer.set_weights([values[weight.name] for weight in layer.weights])
    assert ops.convert_to_numpy(layer(*arrays, mask=MASK)[0])[0, 0] == pytest.approx(expected)
