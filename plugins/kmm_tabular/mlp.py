"""Dense layers on each token."""

from typing import Any

import kmm
from kmm.toolkit.layers import DenseStack, masked, ops
from kmm.toolkit.settings import Rate, Size


@kmm.register("mlp")
class MLP(kmm.Encoder):
    """Passes each token through the same ReLU layers.

    Args:
        units: The width of each layer.
        dropout: The share of each layer's output that is dropped in training.

    Example:
        >>> import kmm
        >>> from kmm_tabular import MLP
        >>> kmm.Table(columns=["age"], encode=[MLP(units=32)]).to_plain()
        {'kind': 'table', 'encode': [{'mlp': {'units': 32}}], 'columns': ['age']}
    """

    def __init__(self, units: tuple[Size, ...] | Size = (64, 64), dropout: Rate = 0.0) -> None:
        super().__init__()
        self.stack = DenseStack([units] if isinstance(units, int) else units, dropout, name="stack")

    def call(self, tokens: Any, mask: Any, training: bool = False) -> tuple[Any, Any]:
        flat = self.stack(ops.reshape(masked(tokens, mask), (-1, tokens.shape[-1])), training=training)
        return ops.reshape(flat, (*ops.shape(tokens)[:2], flat.shape[-1])), mask
