"""Parts for encoders and fusions. Tokens are `(batch, length, width)`; a mask marks the real ones."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from kmm.base.errors import KmmError
from kmm.network.encoder import keras
from kmm.network.token_rows import Rows, masked, rows_of

ops = keras.ops
Pooling = Literal["mean", "max", "last"]


def steps_before_last(mask: Any) -> Any:
    """Return each real token's distance from its sample's last, and 0 for padding.

    Args:
        mask: `(batch, length)`, true for the real tokens.

    Example:
        >>> ops.convert_to_numpy(steps_before_last(ops.array([[True, True, True, False]]))).tolist()
        [[2, 1, 0, 0]]
    """
    real = ops.cast(mask, "int32")
    return ops.sum(real, axis=1, keepdims=True) - ops.cumsum(real, axis=1)


def pool(tokens: Any, mask: Any, how: Pooling = "mean") -> Any:
    """Return one `(batch, width)` vector from the real tokens, or zeros where there are none.

    Args:
        tokens: `(batch, length, width)`.
        mask: `(batch, length)`, true for the real tokens.
        how: `mean`, `max` or `last`.

    Example:
        >>> tokens, mask = ops.array([[[1.0], [3.0], [9.0]]]), ops.array([[True, True, False]])
        >>> ops.convert_to_numpy(pool(tokens, mask, "mean")).tolist()
        [[2.0]]
    """
    if how == "max":
        highest = ops.max(ops.where(mask[..., None], tokens, ops.full((), -np.inf, tokens.dtype)), axis=1)
        return masked(highest, ops.any(mask, axis=1))
    if how == "last":
        mask = ops.logical_and(mask, ops.equal(steps_before_last(mask), 0))
    count = ops.maximum(ops.sum(ops.cast(mask, "float32"), axis=1, keepdims=True), 1.0)
    return ops.cast(ops.sum(ops.cast(masked(tokens, mask), "float32"), axis=1) / count, tokens.dtype)


def product(tokens: Any, matrix: Any, bias: Any = None) -> Any:
    """Return `tokens @ matrix + bias` as one flat product, whose gradient is far cheaper than a batched one's.

    Args:
        tokens: `(..., width)`.
        matrix: `(width, units)`.
        bias: `(units,)`, if there is one.

    Example:
        >>> ops.convert_to_numpy(product(ops.ones((1, 2, 3)), ops.ones((3, 1)), ops.array([0.5]))).tolist()
        [[[3.5], [3.5]]]
    """
    if len(tokens.shape) > 2:
        flat = product(ops.reshape(tokens, (-1, tokens.shape[-1])), matrix, bias)
        return ops.reshape(flat, (*ops.shape(tokens)[:-1], matrix.shape[-1]))
    rows = ops.matmul(tokens, matrix)
    # The extra axis stops TensorFlow from merging the two, for which it would compile a kernel for each number of rows.
    return rows if bias is None else ops.squeeze(ops.add(ops.expand_dims(rows, 0), bias), 0)


def gelu(values: Any) -> Any:
    """Return the exact GELU, by the error function. On TensorFlow, Keras's own takes as long as a dense layer.

    Args:
        values: Any tensor.

    Example:
        >>> round(float(gelu(ops.array(1.0))), 4)
        0.8413
    """
    return values * (0.5 + 0.5 * ops.erf(values * 0.5**0.5))


class Dense(keras.layers.Dense):
    """A dense layer on tokens, computed as one flat product.

    Args:
        units: The width of the output.
        activation: A Keras activation or its name. Other keywords go to `keras.layers.Dense` too.

    Example:
        >>> tuple(Dense(8, "relu")(ops.ones((2, 5, 3))).shape)
        (2, 5, 8)
    """

    def __init__(self, units: int, activation: Any = None, **kwargs: Any) -> None:
        super().__init__(units, activation, **kwargs)

    def call(self, inputs: Any) -> Any:
        return self.activation(product(inputs, self.kernel, self.bias))


class TokenDropout(keras.layers.Dropout):
    """Dropout that draws once for all of a sample's tokens, since random numbers are dear on a CPU.

    Args:
        rate: The share of the features that is dropped in training. Other keywords go to `keras.layers.Dropout`.

    Example:
        >>> dropped = TokenDropout(0.5)(ops.ones((1, 2, 6)), training=True)
        >>> bool(ops.all(dropped[:, 0] == dropped[:, 1]))
        True
    """

    def __init__(self, rate: float, **kwargs: Any) -> None:
        super().__init__(rate, **kwargs)

    def call(self, inputs: Any, training: bool = False) -> Any:
        if not (training and self.rate):
            return inputs
        return inputs * super().call(ops.ones_like(inputs[:, :1]), training=True)


class _Composite(keras.layers.Layer):
    def build(self, input_shape: Any) -> None:
        """The sublayers build themselves. Saying so spares Keras a trial run."""


class DenseStack(_Composite):
    """ReLU layers on `(batch, width)`, each followed by dropout. With no `units`, only the dropout.

    Args:
        units: The width of each layer.
        dropout: The share of each layer's output that is dropped in training.
        name: The layer's name.

    Example:
        >>> tuple(DenseStack([8, 4], 0.1, name="head")(ops.ones((2, 3))).shape)
        (2, 4)
    """

    def __init__(self, units: Sequence[int], dropout: float, name: str) -> None:
        super().__init__(name=name)
        self.dense = [keras.layers.Dense(size, "relu", name=f"dense_{i}") for i, size in enumerate(units)]
        self.dropout = keras.layers.Dropout(dropout, name="dropout")

    def call(self, vector: Any, training: bool = False) -> Any:
        for dense in self.dense:
            vector = self.dropout(dense(vector), training=training)
        return vector if self.dense else self.dropout(vector, training=training)


class Entry(keras.layers.Layer):
    """Readies tokens for attention: projects them if their width is not `width`, and adds their positions.

    A position is a learned function of sinusoids of the distance from the last real token, so any length will do.
    That function's constant term tells one input's tokens from another's.

    Args:
        width: The width of the tokens that it returns.
        name: The layer's name.
        ordered: Without this, all tokens get the same position, which only marks their input.
        normalise: Layer-normalise the projected tokens, so that their length does not depend on their encoder.

    Example:
        >>> tuple(Entry(8, name="entry")(ops.ones((2, 5, 3)), ops.ones((2, 5), "bool")).shape)
        (2, 5, 8)
    """

    FREQUENCIES = np.geomspace(2, 1e-3, 16, dtype=np.float32)

    def __init__(self, width: int, name: str, ordered: bool = True, normalise: bool = False) -> None:
        super().__init__(name=name)
        self.ordered = ordered
        self.norm = keras.layers.LayerNormalization(epsilon=1e-5, name="norm") if normalise else None
        small = keras.initializers.RandomNormal(stddev=0.02)
        self.positions = Dense(width, kernel_initializer=small, name="positions")

    def build(self, input_shape: Any) -> None:
        width = self.positions.units
        self.projection = None if input_shape[-1] == width else Dense(width, use_bias=False, name="projection")

    def call(self, tokens: Any, tokens_mask: Any) -> Any:
        rows = rows_of(tokens_mask)
        entered = rows.pack(tokens) if self.projection is None else self.projection(rows.pack(tokens))
        if self.norm is not None:
            entered = rows.normalised(entered, self.norm)
        distances = rows.pack(steps_before_last(tokens_mask)[..., None])
        if not self.ordered:
            distances = ops.zeros_like(distances)
        angles = ops.multiply(ops.cast(distances, "float32"), self.FREQUENCIES)
        return rows.unpack(entered + self.positions(ops.concatenate([ops.sin(angles), ops.cos(angles)], axis=-1)))


class Attention(_Composite):
    """A pre-norm transformer block: multi-head attention, then a ReLU feed-forward layer, each with a residual.

    The tokens attend to themselves, or to `context` if it is given. An absent context contributes nothing.

    Args:
        width: The width of the tokens that it takes and returns.
        heads: How many attention heads share that width.
        feed_forward: The size of the hidden layer; with `None`, four times `width`.
        dropout: The rate on each residual branch.
        name: The layer's name.

    Raises:
        KmmError: If `heads` does not divide `width`.

    Example:
        >>> block = Attention(8, heads=2, feed_forward=None, dropout=0.1, name="attention")
        >>> tuple(block(ops.ones((2, 5, 8)), ops.ones((2, 5), "bool")).shape)
        (2, 5, 8)
    """

    def __init__(self, width: int, heads: int, feed_forward: int | None, dropout: float, name: str) -> None:
        super().__init__(name=name)
        if width % heads:
            raise KmmError(f"A width of {width} cannot be shared among {heads} heads. Make width a multiple of heads.")
        self.heads, self.head_width = heads, width // heads
        self.attention_norm = keras.layers.LayerNormalization(epsilon=1e-5, name="attention_norm")
        self.query = Dense(width, name="query")
        # A bias on the keys would cancel in the softmax, and one on the values would repeat the next layer's.
        self.key = Dense(width, use_bias=False, name="key")
        self.value = Dense(width, use_bias=False, name="value")
        self.merge = Dense(width, name="merge")
        self.feed_forward_norm = keras.layers.LayerNormalization(epsilon=1e-5, name="feed_forward_norm")
        self.widen = Dense(feed_forward or 4 * width, "relu", name="widen")
        self.narrow = Dense(width, name="narrow")
        self.dropout = keras.layers.Dropout(dropout, name="dropout")

    def call(
        self, tokens: Any, tokens_mask: Any, context: Any = None, context_mask: Any = None, training: bool = False
    ) -> Any:
        rows = rows_of(tokens_mask)
        state = rows.pack(tokens)
        normed = rows.normalised(state, self.attention_norm)
        if context is None:
            attended = self._attend(rows, normed, rows, normed)
        else:
            others = rows_of(context_mask)
            attended = self._attend(rows, normed, others, others.normalised(others.pack(context), self.attention_norm))
            attended = rows.scaled(attended, ops.cast(ops.any(context_mask, axis=1)[:, None, None], attended.dtype))
        state = state + self._dropped(rows, attended, training)
        fed = self.narrow(self.widen(rows.normalised(state, self.feed_forward_norm)))
        return rows.unpack(state + self._dropped(rows, fed, training))

    def _attend(self, rows: Rows, asking: Any, others: Rows, context: Any) -> Any:
        queries = rows.split_heads(self.query(asking) * self.head_width**-0.5, self.heads)
        keys, values = (others.split_heads(dense(context), self.heads) for dense in (self.key, self.value))
        return self.merge(rows.join_heads(others.attended(queries, keys, values)))

    def _dropped(self, rows: Rows, branch: Any, training: bool) -> Any:
        """As `TokenDropout`, on rows: one draw serves all of a sample's tokens."""
        if not (training and self.dropout.rate):
            return branch
        ones = ops.ones((rows.batch, 1, branch.shape[-1]), branch.dtype)
        return rows.scaled(branch, self.dropout(ones, training=True))
