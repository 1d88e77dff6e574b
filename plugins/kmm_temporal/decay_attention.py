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

    The one token that it returns holds those, the patterns' plain means, the newest step and the mean of the steps.
    It has no loop over time, so it is fast on a CPU. On `bins`, a step says how old it is, and each of its values.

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
        age = ops.cast(layers.steps_before_last(mask), "float32")[..., None]
        rates = ops.exp(ops.cast(self.haste, "float32")) * self.rates
        logits = ops.cast(self.interest(patterns), "float32") - age * rates
        logits = ops.where(mask[..., None], logits, -1e9)
        # `ops.softmax` would warn whenever a batch has one step.
        weights = ops.exp(logits - ops.stop_gradient(ops.max(logits, axis=1, keepdims=True)))
        attended = ops.sum(ops.cast(patterns, "float32") * weights, axis=1) / ops.sum(weights, axis=1)
        attended = layers.masked(ops.cast(attended, patterns.dtype), mask[:, 0])
        parts = [attended, layers.pool(patterns, mask), layers.pool(tokens, mask, "last"), layers.pool(tokens, mask)]
        return ops.concatenate(parts, axis=-1)[:, None], mask[:, :1]
