"""Parts for encoders and fusions that respect masks, and `keras` and its `ops`, imported without their chatter."""

from kmm.model.layers import (
    Attention,
    Dense,
    DenseStack,
    Entry,
    Pooling,
    TokenDropout,
    keras,
    masked,
    ops,
    pool,
    product,
    steps_before_last,
)

__all__ = [
    "Attention", "Dense", "DenseStack", "Entry", "Pooling", "TokenDropout", "keras", "masked", "ops", "pool", "product",
    "steps_before_last",
]  # fmt: skip
