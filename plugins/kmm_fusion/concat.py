"""Late fusion: one vector for each input, side by side."""

from collections.abc import Mapping
from typing import Any

import kmm
from kmm.toolkit import layers
from kmm.toolkit.layers import ops
from kmm.toolkit.settings import Rate, Size


@kmm.register("concat")
class Concat(kmm.Fusion):
    """Pools each input's tokens, concatenates the results and applies dense layers. An absent input gives zeros.

    Args:
        units: The size of each ReLU layer. With `[]`, the score is linear in the pooled inputs.
        dropout: The rate after each layer, or on the concatenation if there is none.
        pool: How an input's tokens become one vector.

    Example:
        >>> import kmm
        >>> from kmm_fusion import Concat
        >>> kmm.Recipe.load("smart").override({"fusion": Concat(dropout=0.2)}).to_dict()["fusion"]
        {'concat': {'units': [64, 64], 'dropout': 0.2}}
    """

    def __init__(self, units: tuple[Size, ...] = (64, 64), dropout: Rate = 0.0, pool: layers.Pooling = "mean") -> None:
        super().__init__()
        self.pool = pool
        self.head = layers.DenseStack(units, dropout, name="head")

    def call(self, tokens: Mapping[str, Any], masks: Mapping[str, Any], training: bool = False) -> Any:
        pooled = [layers.pool(tokens[name], masks[name], self.pool) for name in sorted(tokens)]
        return self.head(ops.concatenate(pooled, axis=-1), training=training)
