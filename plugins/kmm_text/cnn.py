"""A convolution over words."""

from typing import Any

import kmm
from kmm.toolkit.layers import TokenDropout, keras, masked, pool
from kmm.toolkit.settings import Rate, Size


@kmm.register("cnn")
class CNN(kmm.Encoder):
    """Slides ReLU filters over the tokens, and keeps each filter's highest response as one token.

    Args:
        filters: How many filters there are.
        size: How many adjacent tokens a filter sees. Beyond either end it sees zeros.
        dropout: The share of the tokens' features that is dropped in training.

    Example:
        >>> import kmm
        >>> from kmm_text import CNN
        >>> kmm.Text(column="note", encode=[CNN(size=3)]).to_plain()
        {'kind': 'text', 'encode': [{'cnn': {'size': 3}}], 'column': ['note']}
    """

    def __init__(self, filters: Size = 128, size: Size = 5, dropout: Rate = 0.0) -> None:
        super().__init__()
        self.dropout = TokenDropout(dropout, name="dropout")
        self.convolution = keras.layers.Conv1D(filters, size, padding="same", activation="relu", name="convolution")

    def call(self, tokens: Any, mask: Any, training: bool = False) -> tuple[Any, Any]:
        responses = self.convolution(self.dropout(masked(tokens, mask), training=training))
        return pool(responses, mask, "max")[:, None], mask[:, :1]
