"""MuST's fusion transformer."""

from collections.abc import Mapping
from typing import Any

import kmm
from kmm.toolkit.layers import Attention, DenseStack, Entry, ops, pool
from kmm.toolkit.settings import Rate, Size


@kmm.register("transformer")
class Transformer(kmm.Fusion):
    """All inputs' tokens attend to each other, and are max-pooled into dense layers (MuST, section 2.3).

    Each input is projected to `width` if need be, and gets its own modality and position embeddings.

    Args:
        width: The tokens' common width.
        heads: Attention heads; they must divide `width`.
        feed_forward: The size of each layer's hidden part; by default four times `width`.
        units: The size of each ReLU layer after pooling.
        dropout: The rate in the transformer and after each dense layer.
        layers: Transformer layers.
        positions: Tell it the order of each input's tokens. Otherwise it knows only which input a token is from.
        normalise: Layer-normalise each input's tokens as they enter, so that no input's are longer than another's.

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
        layers: Size = 1,
        positions: bool = True,
        normalise: bool = False,
    ) -> None:
        super().__init__()
        self.width, self.positions, self.normalise = width, positions, normalise
        self.attention = Attention(width, heads, feed_forward, dropout, name="attention")
        # Saved models hold the first layer's weights under its attribute's name, so it stays out of this list.
        self.further = [Attention(width, heads, feed_forward, dropout, name=f"attention_{i}") for i in range(1, layers)]
        self.head = DenseStack(units, dropout, name="head")

    def build(self, input_shape: Mapping[str, Any]) -> None:
        self.entries = [
            Entry(self.width, f"entry_{i}", self.positions, self.normalise) for i in range(len(input_shape))
        ]

    def call(self, tokens: Mapping[str, Any], masks: Mapping[str, Any], training: bool = False) -> Any:
        names = sorted(tokens)
        entered = [entry(tokens[name], masks[name]) for entry, name in zip(self.entries, names, strict=True)]
        mask = ops.concatenate([masks[name] for name in names], axis=1)
        fused = ops.concatenate(entered, axis=1)
        for block in (self.attention, *self.further):
            fused = block(fused, mask, training=training)
        return self.head(pool(fused, mask, "max"), training=training)
