"""Parts for encoders and fusions that respect masks, and `keras` and its `ops`, imported without their chatter."""

from kmm.network.layers import (
    Attention,
    Dense,
    DenseStack,
    Entry,
    Pooling,
    TokenDropout,
    gelu,
    keras,
    ops,
    pool,
    product,
    steps_before_last,
)
from kmm.network.scanning import scan
from kmm.network.token_rows import Rows, masked, rows_of

__all__ = [
    "Attention",
    "Dense",
    "DenseStack",
    "Entry",
    "Pooling",
    "Rows",
    "TokenDropout",
    "gelu",
    "keras",
    "masked",
    "ops",
    "pool",
    "product",
    "rows_of",
    "scan",
    "steps_before_last",
]  # fmt: skip
