"""The co-attention that MuST's Table 1 adds to MM-STGNN."""

from collections.abc import Mapping
from typing import Any

import kmm
from kmm.toolkit import layers
from kmm.toolkit.layers import ops
from kmm.toolkit.settings import Rate, Size


@kmm.register("co_attention")
class CoAttention(kmm.Fusion):
    """Two inputs attend to each other once each way, and are then pooled, concatenated and passed to dense layers.

    With more inputs, each attends to all the others' tokens. A lone input attends to itself.

    Args:
        width: The tokens' common width.
        heads: Attention heads; they must divide `width`.
        feed_forward: The size of each block's hidden part; by default four times `width`.
        pool: How an input's tokens become one vector.
        units: The size of each ReLU layer after pooling.
        dropout: The rate in the blocks and after each dense layer.

    Example:
        >>> import kmm
        >>> from kmm_fusion import CoAttention
        >>> kmm.Recipe.load("smart").override({"fusion": CoAttention(width=64)}).to_dict()["fusion"]
        {'co_attention': {'width': 64}}
    """

    def __init__(
        self,
        width: Size = 256,
        heads: Size = 4,
        feed_forward: Size | None = None,
        pool: layers.Pooling = "mean",
        units: tuple[Size, ...] = (128,),
        dropout: Rate = 0.1,
    ) -> None:
        super().__init__()
        self.width, self.heads, self.feed_forward, self.pool, self.rate = width, heads, feed_forward, pool, dropout
        # The first block is made here, so that checking a recipe refuses settings that do not fit.
        self.blocks = [self._block(0)]
        self.head = layers.DenseStack(units, dropout, name="head")

    def build(self, input_shape: Mapping[str, Any]) -> None:
        self.entries = [layers.Entry(self.width, name=f"entry_{i}") for i in range(len(input_shape))]
        self.blocks.extend([self._block(i) for i in range(1, len(input_shape))])

    def call(self, tokens: Mapping[str, Any], masks: Mapping[str, Any], training: bool = False) -> Any:
        names = sorted(tokens)
        entered = {name: entry(tokens[name], masks[name]) for entry, name in zip(self.entries, names, strict=True)}
        pooled = []
        for block, name in zip(self.blocks, names, strict=True):
            others = [other for other in names if other != name] or names
            context = ops.concatenate([entered[other] for other in others], axis=1)
            context_mask = ops.concatenate([masks[other] for other in others], axis=1)
            attended = block(entered[name], masks[name], context, context_mask, training=training)
            pooled.append(layers.pool(attended, masks[name], self.pool))
        return self.head(ops.concatenate(pooled, axis=-1), training=training)

    def _block(self, number: int) -> layers.Attention:
        return layers.Attention(self.width, self.heads, self.feed_forward, self.rate, name=f"attention_{number}")
