"""A bag of words and pairs of words."""

from typing import Any

import kmm
from kmm.toolkit.layers import keras, ops, rows_of
from kmm.toolkit.settings import Positive, Rate, Size


@kmm.register("bag")
class Bag(kmm.Encoder):
    """Sums a learned vector for each term, weighted by its TF-IDF, into one token.

    Args:
        width: The length of the vectors.
        dropout: The share of a text's terms that is dropped in training.
        scale: A factor on the sum. Below 1, the text is learned more slowly than the other inputs, and penalised more.

    Example:
        >>> import kmm
        >>> from kmm_text import Bag
        >>> kmm.Text(column="note", encode=[Bag(width=16)]).to_plain()
        {'kind': 'text', 'encode': [{'bag': {'width': 16}}], 'column': ['note']}
    """

    accepts = "terms"

    def __init__(self, width: Size = 32, dropout: Rate = 0.0, scale: Positive = 1.0) -> None:
        super().__init__()
        self.width, self.scale = width, scale
        self.dropout = keras.layers.Dropout(dropout, name="dropout")

    def preparers(self) -> tuple[str, ...]:
        return ("ngrams",)

    def build(self, input_shape: Any) -> None:
        # Most terms are rare, and would keep a large random start as noise.
        start = keras.initializers.RandomNormal(stddev=0.01)
        self.vectors = self.add_weight((self.sizes["vocabulary"], self.width), start, name="vectors")

    def call(self, terms: Any, weights: Any, mask: Any, training: bool = False) -> tuple[Any, Any]:
        weights = self.dropout(ops.where(mask, weights, ops.zeros((), weights.dtype)), training=training)
        total = rows_of(mask).looked_up(self.vectors, ops.where(mask, terms, 0), weights)
        return total[:, None] * self.scale, mask[:, :1]
