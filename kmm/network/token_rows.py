"""A batch's tokens as the rows of one matrix, for the work that treats each token alone."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from kmm.network.encoder import keras

ops = keras.ops


def masked(tokens: Any, mask: Any) -> Any:
    """Return the tokens with zeros under the mask, whatever lay there.

    Args:
        tokens: `(batch, length, width)`.
        mask: `(batch, length)`, true for the real tokens.

    Example:
        >>> ops.convert_to_numpy(masked(ops.array([[[1.0], [float("nan")]]]), ops.array([[True, False]]))).tolist()
        [[[1.0], [0.0]]]
    """
    return ops.where(mask[..., None], tokens, ops.zeros((), tokens.dtype))


class Rows:
    """Moves between `(batch, length, width)` and `(rows, width)`. Get one from `rows_of`.

    Every real token has a row. Padding may have rows too, which start as zeros and must never reach a real token.
    Here all of it has, so that no shape depends on the mask's values.

    Args:
        mask: `(batch, length)`, true for the real tokens.

    Example:
        >>> tuple(Rows(ops.ones((2, 5), "bool")).pack(ops.ones((2, 5, 3))).shape)
        (10, 3)
    """

    def __init__(self, mask: Any) -> None:
        self.mask = mask
        self.batch, self.length = ops.shape(mask)

    def pack(self, tokens: Any) -> Any:
        """Return the rows of these tokens."""
        return ops.reshape(masked(tokens, self.mask), (-1, tokens.shape[-1]))

    def unpack(self, rows: Any) -> Any:
        """Return the tokens of these rows, with anything under the mask."""
        return ops.reshape(rows, (self.batch, self.length, rows.shape[-1]))

    def split_heads(self, rows: Any, heads: int) -> Any:
        """Return `(batch, heads, length, width / heads)`."""
        return ops.transpose(ops.reshape(rows, (self.batch, self.length, heads, rows.shape[-1] // heads)), (0, 2, 1, 3))

    def join_heads(self, parts: Any) -> Any:
        """Undo `split_heads`."""
        return ops.reshape(ops.transpose(parts, (0, 2, 1, 3)), (-1, parts.shape[1] * parts.shape[3]))

    def scaled(self, rows: Any, factors: Any) -> Any:
        """Multiply each row by its sample's `factors`, which are `(batch, 1, width)` or `(batch, 1, 1)`."""
        return ops.reshape(self.unpack(rows) * factors, (-1, rows.shape[-1]))

    def looked_up(self, table: Any, numbers: Any, weights: Any) -> Any:
        """Return each sample's sum of the rows of `table` with these `(batch, length)` numbers, times their weights."""
        return ops.sum(ops.take(table, numbers, axis=0) * weights[..., None], axis=1)

    def normalised(self, rows: Any, norm: Any) -> Any:
        """Return the rows after `norm`, a `LayerNormalization` with a scale and a centre."""
        return norm(rows)

    def attended(self, queries: Any, keys: Any, values: Any) -> Any:
        """Return what `queries` hear from these tokens' real `keys` and `values`. All three are split into heads."""
        return ops.matmul(self._shares(ops.matmul(queries, ops.transpose(keys, (0, 1, 3, 2)))), values)

    def _shares(self, scores: Any) -> Any:
        open_scores = ops.cast(scores, "float32") + (ops.cast(self.mask, "float32")[:, None, None] - 1) * 1e30
        # Keras warns of a softmax over one value, which a pooled input rightly has.
        shares = ops.exp(open_scores - open_scores) if scores.shape[-1] == 1 else ops.softmax(open_scores)
        return ops.cast(shares, scores.dtype)


_layout: ContextVar[type[Rows]] = ContextVar("layout", default=Rows)


def rows_of(mask: Any) -> Rows:
    """Return the quickest `Rows` for this mask on the devices at work.

    Args:
        mask: `(batch, length)`, true for the real tokens.

    Example:
        >>> rows = rows_of(ops.array([[True, True]]))
        >>> ops.convert_to_numpy(rows.unpack(2 * rows.pack(ops.array([[[1.0], [3.0]]])))).tolist()
        [[[2.0], [6.0]]]
    """
    return _layout.get()(mask)


@contextmanager
def laid_out(layout: type[Rows]) -> Iterator[None]:
    """Make `rows_of` use `layout` in this thread."""
    before = _layout.set(layout)
    try:
        yield
    finally:
        _layout.reset(before)
