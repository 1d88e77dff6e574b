from typing import Any

import kmm
from kmm.toolkit.layers import keras, masked, ops
from kmm.toolkit.settings import Size


@kmm.register("attention_pool")
class AttentionPool(kmm.Encoder):
    """Pools the tokens into one, by learned weights.

    Args:
        units: The size of the layer that weighs a token.
    """

    def __init__(self, units: Size = 32) -> None:
        super().__init__()
        self.hidden = keras.layers.Dense(units, "tanh", name="hidden")
        self.weigh = keras.layers.Dense(1, "sigmoid", name="weigh")

    def call(self, tokens: Any, mask: Any) -> tuple[Any, Any]:
        tokens = masked(tokens, mask)
        weights = masked(self.weigh(self.hidden(tokens)), mask)
        pooled = ops.sum(weights * tokens, axis=1, keepdims=True) / (ops.sum(weights, axis=1, keepdims=True) + 1e-6)
        return pooled, ops.any(mask, axis=1, keepdims=True)
