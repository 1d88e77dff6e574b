"""A short sequence as its present and its past."""

from typing import Any

import kmm
from kmm.toolkit import layers
from kmm.toolkit.layers import ops


@kmm.register("summary")
class Summary(kmm.Encoder):
    """Makes one token of the newest step, the mean of the earlier ones and the logarithm of the number of steps.

    Example:
        >>> import kmm
        >>> from kmm_temporal import Summary
        >>> kmm.Events(file="labs.csv", encode=[Summary()]).to_plain()
        {'kind': 'events', 'encode': ['summary'], 'file': 'labs.csv'}
    """

    def __init__(self) -> None:
        super().__init__()

    def call(self, tokens: Any, mask: Any) -> tuple[Any, Any]:
        earlier = ops.logical_and(mask, layers.steps_before_last(mask) > 0)
        count = ops.sum(ops.cast(earlier, tokens.dtype), axis=1, keepdims=True)
        parts = [layers.pool(tokens, mask, "last"), layers.pool(tokens, earlier), ops.log1p(count)]
        return ops.concatenate(parts, axis=-1)[:, None], mask[:, :1]
