"""MuST's temporal transformer."""

from typing import Any, Literal

import kmm
from kmm.toolkit.layers import Attention, Entry, ops
from kmm.toolkit.settings import Rate, Size


@kmm.register("temporal_transformer")
class TemporalTransformer(kmm.Encoder):
    """A pre-norm transformer over days or films, with positions counted back from the last (MuST, section 2.2).

    Args:
        width: The tokens' width. An input of another width is projected.
        heads: Attention heads; they must divide `width`.
        feed_forward: The size of each layer's hidden part; by default four times `width`.
        layers: Transformer layers.
        dropout: The rate on each residual branch.
        output: `steps` returns every step; `cls` returns one learned token that has attended to them.

    Example:
        >>> import kmm
        >>> from kmm_temporal import TemporalTransformer
        >>> kmm.Events(file="labs.csv", encode=[TemporalTransformer(width=64)]).to_plain()
        {'kind': 'events', 'encode': [{'temporal_transformer': {'width': 64}}], 'file': 'labs.csv'}
    """

    def __init__(
        self,
        width: Size = 256,
        heads: Size = 4,
        feed_forward: Size | None = None,
        layers: Size = 1,
        dropout: Rate = 0.1,
        output: Literal["steps", "cls"] = "steps",
    ) -> None:
        super().__init__()
        self.entry = Entry(width, name="entry")
        self.blocks = [Attention(width, heads, feed_forward, dropout, name=f"attention_{i}") for i in range(layers)]
        self.summary = self.add_weight((1, 1, width), "random_normal", name="cls") if output == "cls" else None

    def call(self, tokens: Any, mask: Any, training: bool = False) -> tuple[Any, Any]:
        tokens = self.entry(tokens, mask)
        if self.summary is None:
            for block in self.blocks:
                tokens = block(tokens, mask, training=training)
            return tokens, mask

        present = ops.any(mask, axis=1, keepdims=True)
        tokens = ops.concatenate([ops.add(ops.zeros_like(tokens[:, :1]), self.summary), tokens], axis=1)
        mask = ops.concatenate([present, mask], axis=1)
        *earlier, last = self.blocks
        for block in earlier:
            tokens = block(tokens, mask, training=training)
        # Only the first token's result is wanted, so only it asks.
        return last(tokens[:, :1], present, tokens, mask, training=training), present
