"""An irregular series as one token."""

from typing import Any

import numpy as np

import kmm
from kmm.toolkit import layers
from kmm.toolkit.layers import ops
from kmm.toolkit.settings import Rate, Size


@kmm.register("decay_attention")
class DecayAttention(kmm.Encoder):
    """Finds patterns in each step, and pools each over time by attention that fades, at its own rate, with age.

    The one token that it returns holds those, the patterns' plain means, and the steps' newest, mean and trend. It has
    no loop over time, so it is fast on a CPU. Age is counted in steps; on `bins`, a step also says how long ago it was.

    Args:
        width: The number of patterns.
        dropout: The share of the steps' features that is dropped in training.

    Example:
        >>> import kmm
        >>> from kmm_temporal import DecayAttention
        >>> kmm.Events(file="vitals.csv", encode=[DecayAttention(width=128)]).to_plain()
        {'kind': 'events', 'encode': [{'decay_attention': {'width': 128}}], 'file': 'vitals.csv'}
    """

    def __init__(self, width: Size = 64, dropout: Rate = 0.2) -> None:
        super().__init__()
        self.dropout = layers.TokenDropout(dropout, name="dropout")
        self.patterns = layers.Dense(width, "relu", name="patterns")
        self.interest = layers.Dense(width, use_bias=False, kernel_initializer="zeros", name="interest")
        # The weights start at zero and multiply these rates, since `train.l2` would draw the rates themselves together.
        self.rates = np.geomspace(0.02, 1, width, dtype=np.float32)
        self.haste = self.add_weight((width,), "zeros", name="haste")

    def call(self, tokens: Any, mask: Any, training: bool = False) -> tuple[Any, Any]:
        tokens = self.dropout(layers.masked(tokens, mask), training=training)
        patterns = self.patterns(tokens)
        real = ops.cast(mask, "float32")
        age = ops.cast(layers.steps_before_last(mask), "float32")
        count = ops.maximum(ops.sum(real, axis=1, keepdims=True), 1.0)
        mean = real / count
        # The weights that give the newest step, the mean, and half of the rise along a straight line.
        plain = ops.stack([real * ops.cast(ops.equal(age, 0), "float32"), mean, mean * (3 - (6 * age + 3) / count)], 1)
        plain = ops.cast(plain, tokens.dtype)
        parts = [
            self._attended(patterns, age, mask),
            ops.matmul(plain[:, 1:2], patterns)[:, 0],
            ops.reshape(ops.matmul(plain, tokens), (-1, 3 * tokens.shape[-1])),
        ]
        return layers.masked(ops.concatenate(parts, axis=-1)[:, None], mask[:, :1]), mask[:, :1]

    def _attended(self, patterns: Any, age: Any, mask: Any) -> Any:
        rates = ops.multiply(ops.exp(ops.cast(self.haste, "float32")), self.rates)
        logits = ops.cast(self.interest(patterns), "float32") - ops.where(mask, age, 1e6)[..., None] * rates
        # `ops.softmax` would warn whenever a batch has one step.
        weights = ops.exp(logits - ops.stop_gradient(ops.max(logits, axis=1, keepdims=True)))
        total = ops.sum(ops.cast(patterns, "float32") * weights, axis=1)
        return ops.cast(total / ops.sum(weights, axis=1), patterns.dtype)
