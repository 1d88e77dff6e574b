"""MuST's fusion transformer."""

from collections.abc import Mapping
from typing import Any

import kmm
from kmm.toolkit import layers
from kmm.toolkit.layers import ops
from kmm.toolkit.settings import Rate, Size


@kmm.register("transformer")
class Transformer(kmm.Fusion):
    """All inputs' tokens attend to each other in one layer, and are max-pooled into dense layers (MuST, section 2.3).

    Each input is projected to `width` if need be, and gets its own modality and position embeddings.

    Args:
        width: The tokens' common width.
        heads: Attention heads; they must divide `width`.
        feed_forward: The size of the layer's hidden part; by default four times `width`.
        units: The size of each ReLU layer after pooling.
        dropout: The rate in the transformer and after each dense layer.

    Example:
        >>> import kmm
        >>> from kmm_fusion import Transformer
        >>> kmm.Recipe.load("smart").override({"fusion": Transformer(width=64)}).to_dict()["fusion"]
        {'transformer': {'width': 64}}
    """

    def __init__(
        self,
        width: Size = 256,
        heads: Size = 4,
        feed_forward: Size | None = None,
        units: tuple[Size, ...] = (128,),
        dropout: Rate = 0.1,
    ) -> None:
        super().__init__()
        self.width = width
        self.attention = layers.Attention(width, heads, feed_forward, dropout, name="attention")
        self.head = layers.DenseStack(units, dropout, name="head")

    def build(self, input_shape: Mapping[str, Any]) -> None:
        self.entries = [layers.Entry(self.width, name=f"entry_{i}") for i in range(len(input_shape))]

    def call(self, tokens: Mapping[str, Any], masks: Mapping[str, Any], training: bool = False) -> Any:
        names = sorted(tokens)
        entered = [entry(tokens[name], masks[name]) for entry, name in zip(self.entries, names, strict=True)]
        mask = ops.concatenate([masks[name] for name in names], axis=1)
        fused = self.attention(ops.concatenate(entered, axis=1), mask, training=training)
        return self.head(layers.pool(fused, mask, "max"), training=training)
