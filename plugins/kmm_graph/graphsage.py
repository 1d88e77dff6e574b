"""GraphSAGE as an ordinary mini-batch layer."""

from typing import Any

import kmm
from kmm.toolkit.layers import Dense, ops, product, rows_of
from kmm.toolkit.settings import Size


@kmm.register("graphsage")
class GraphSage(kmm.Encoder):
    """One GraphSAGE layer (Hamilton et al., 2017) on every step, exact over all neighbours, from their mean.

    It has Spektral's form. A linear projection of the step and of the mean, which includes the sample itself, are
    concatenated and go through a dense layer, L2 normalisation and a ReLU. It must be the first trained encoder.

    Args:
        width: The width of the projection and of the output.

    Example:
        >>> import kmm
        >>> from kmm_graph import GraphSage
        >>> kmm.Events(file="labs.csv", encode=[GraphSage(width=64)]).to_plain()
        {'kind': 'events', 'encode': [{'graphsage': {'width': 64}}], 'file': 'labs.csv'}
    """

    needs = ("neighbour_mean",)

    def __init__(self, width: Size = 256) -> None:
        super().__init__()
        self.width = width
        self.projection = Dense(width, use_bias=False, name="projection")
        self.combine = Dense(width, name="combine")

    def build(self, input_shape: Any) -> None:
        self.projection.build(input_shape)
        self.combine.build((None, 2 * self.width))

    def call(self, tokens: Any, mask: Any, neighbour_mean: Any) -> tuple[Any, Any]:
        rows = rows_of(mask)
        parts = [rows.pack(tokens), rows.pack(neighbour_mean)]
        if tokens.shape[-1] <= self.width:
            # Multiplying two linear maps together first is exact, and cheaper when the input is narrow.
            projection, halves = ops.cast(self.projection.kernel, self.compute_dtype), self.combine.kernel
            folded = ops.concatenate([ops.matmul(projection, half) for half in ops.split(halves, 2)])
            combined = product(ops.concatenate(parts, axis=-1), folded, self.combine.bias)
        else:
            combined = self.combine(ops.concatenate([self.projection(part) for part in parts], axis=-1))
        combined = ops.cast(combined, "float32")
        squared_norm = ops.maximum(ops.sum(ops.square(combined), axis=-1, keepdims=True), 1e-12)
        return rows.unpack(ops.cast(ops.relu(combined * ops.rsqrt(squared_norm)), self.compute_dtype)), mask
