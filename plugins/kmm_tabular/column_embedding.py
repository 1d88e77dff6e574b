"""A learned vector for each cell of a table's row."""

from typing import Any

import numpy as np

import kmm
from kmm.toolkit.layers import keras, masked, ops
from kmm.toolkit.settings import Size

_REACH = 3.0


@kmm.register("column_embedding")
class ColumnEmbedding(kmm.Encoder):
    """Makes one token of a row: its scaled numbers, a piecewise-linear embedding of each, and its categories' vectors.

    Args:
        width: The length of each column's vector.
        pieces: How many equal linear pieces span three standard deviations on either side of a number's median.

    Example:
        >>> import kmm
        >>> from kmm_tabular import ColumnEmbedding
        >>> kmm.Table(columns=["age"], encode=[ColumnEmbedding(width=4)]).to_plain()
        {'kind': 'table', 'encode': [{'column_embedding': {'width': 4}}], 'columns': ['age']}
    """

    accepts = "columns"

    def __init__(self, width: Size = 8, pieces: Size = 8) -> None:
        super().__init__()
        self.width, self.pieces = width, pieces

    def build(self, input_shape: Any) -> None:
        # A small start leaves rare and unseen levels near zero, and the numbers' effects nearly linear.
        def start() -> Any:
            return keras.initializers.RandomNormal(stddev=0.05)

        levels = self.sizes["levels"]
        self.values = self.sizes.get("values", input_shape[-1])
        if self.values:
            self.rises = self.add_weight((self.values, self.pieces, self.width), start(), name="rises")
        if levels:
            self.vectors = self.add_weight((sum(levels), self.width), start(), name="vectors")

    def call(self, numbers: Any, categories: Any, mask: Any) -> tuple[Any, Any]:
        parts, levels = [], self.sizes["levels"]
        if self.values:
            numbers = masked(numbers, mask)
            parts += [numbers, self._side_by_side(self._embed_numbers(numbers), self.values, mask)]
        if levels:
            rows = ops.add(masked(categories, mask), np.cumsum([0, *levels[:-1]], dtype=np.int32))
            parts.append(self._side_by_side(ops.take(self.vectors, rows, axis=0), len(levels), mask))
        return ops.concatenate(parts, axis=-1), mask

    def _embed_numbers(self, numbers: Any) -> Any:
        """Return `(samples x steps, columns x width)` values, which are zero at the median.

        The samples lie along the last axis meanwhile, since a long last axis is twice as quick.
        """
        ahead = self.pieces / 2 - np.arange(self.pieces, dtype=np.float32)[:, None]
        values = ops.transpose(ops.reshape(numbers[..., : self.values], (-1, self.values))) * (self.pieces / 2 / _REACH)
        filled = ops.clip(ops.expand_dims(values, 1) + ops.cast(ahead, values.dtype), 0, 1)
        filled = filled - ops.cast(ahead.clip(0, 1), values.dtype)
        vectors = ops.matmul(ops.transpose(self.rises, (0, 2, 1)), filled)
        return ops.transpose(ops.reshape(vectors, (self.values * self.width, -1)))

    def _side_by_side(self, vectors: Any, columns: int, mask: Any) -> Any:
        return ops.reshape(vectors, (*ops.shape(mask), columns * self.width))
