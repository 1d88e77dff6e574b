"""From a sequence of tokens to one."""

from typing import Any

import kmm
from kmm.toolkit import layers
from kmm.toolkit.layers import ops


@kmm.register("pool")
class Pool(kmm.Encoder):
    """Pools the real steps into one token.

    Args:
        how: Their mean, each feature's maximum, or the last step.

    Example:
        >>> import kmm
        >>> from kmm_temporal import Pool
        >>> kmm.Events(file="labs.csv", encode=[Pool(how="max")]).to_plain()
        {'kind': 'events', 'encode': [{'pool': {'how': 'max'}}], 'file': 'labs.csv'}
    """

    def __init__(self, how: layers.Pooling = "mean") -> None:
        super().__init__()
        self.how = how

    def call(self, tokens: Any, mask: Any) -> tuple[Any, Any]:
        return layers.pool(tokens, mask, self.how)[:, None], ops.any(mask, axis=1, keepdims=True)
