"""A learned vector for each word."""

from typing import Any

import kmm
from kmm.toolkit.layers import ops
from kmm.toolkit.settings import Size


@kmm.register("embedding")
class Embedding(kmm.Encoder):
    """Looks up a vector for each word, learned from a random start.

    Args:
        width: The length of the vectors.

    Example:
        >>> import kmm
        >>> from kmm_text import Embedding
        >>> kmm.Text(column="note", encode=[Embedding(width=64)]).to_plain()
        {'kind': 'text', 'encode': [{'embedding': {'width': 64}}], 'column': ['note']}
    """

    accepts = "words"

    def __init__(self, width: Size = 128) -> None:
        super().__init__()
        self.width = width

    def build(self, input_shape: Any) -> None:
        self.vectors = self.add_weight((self.sizes["vocabulary"], self.width), "random_uniform", name="vectors")

    def call(self, words: Any, mask: Any) -> tuple[Any, Any]:
        return ops.take(self.vectors, ops.where(mask, words, 0), axis=0), mask
