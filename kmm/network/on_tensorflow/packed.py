"""Rows without padding, for TensorFlow on a CPU, where a shape may depend on values at no cost."""

from __future__ import annotations

import weakref
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from kmm.network.token_rows import Rows

# oneDNN generates and keeps code for each number of rows that it meets in bfloat16, or with a bias.
_ROWS_MULTIPLE = 64


class PackedRows(Rows):
    """The real tokens in order, then a few tokens of padding. The padding that is left out shares the last row.

    The gradients are written out, since those that TensorFlow derives pass over the rows far more often. None reaches
    padding, so the gradient of each move is simply the move back.
    """

    def __init__(self, mask: Any) -> None:
        super().__init__(mask)
        flat = tf.cast(tf.reshape(mask, [-1]), tf.int32)
        padding, self._real = tf.dynamic_partition(tf.range(tf.size(flat)), flat, 2)
        order = tf.concat([self._real, padding], 0)
        self._token_of_row = order[: (tf.size(self._real) // _ROWS_MULTIPLE + 1) * _ROWS_MULTIPLE]
        self._row_of_token = tf.minimum(tf.math.invert_permutation(order), tf.size(self._token_of_row) - 1)
        self._sample_of_row = self._token_of_row // self.length

    def pack(self, tokens: Any) -> Any:
        width = tokens.shape[-1]
        zeros = tf.zeros([tf.size(self._token_of_row) - tf.size(self._real), width], tokens.dtype)
        return _moved(tf.reshape(tokens, [-1, width]), self._real, self._row_of_token, zeros)

    def unpack(self, rows: Any) -> Any:
        return super().unpack(_moved(rows, self._row_of_token, self._token_of_row))

    def split_heads(self, rows: Any, heads: int) -> Any:
        width = rows.shape[-1] // heads
        parts = _moved(tf.reshape(rows, [-1, width]), *self._by_head(heads))
        return tf.reshape(parts, [self.batch, heads, self.length, width])

    def join_heads(self, parts: Any) -> Any:
        _, heads, _, width = parts.shape
        rows = _moved(tf.reshape(parts, [-1, width]), *reversed(self._by_head(heads)))
        return tf.reshape(rows, [-1, heads * width])

    def scaled(self, rows: Any, factors: Any) -> Any:
        return rows * tf.gather(factors[:, 0], self._sample_of_row)

    def looked_up(self, table: Any, numbers: Any, weights: Any) -> Any:
        """As a sparse product, it needs no copy of the rows."""
        samples = tf.broadcast_to(tf.range(self.batch)[:, None], tf.shape(numbers))
        sums = tf.raw_ops.SparseTensorDenseMatMul(
            a_indices=tf.stack([tf.reshape(samples, [-1]), tf.reshape(numbers, [-1])], axis=1),
            a_values=tf.cast(tf.reshape(weights, [-1]), tf.float32),
            a_shape=tf.cast([self.batch, table.shape[0]], tf.int64),
            b=tf.cast(table, tf.float32),
        )
        return tf.cast(tf.ensure_shape(sums, [None, table.shape[1]]), weights.dtype)

    def normalised(self, rows: Any, norm: Any) -> Any:
        @_with_gradient
        def normalise(rows: Any, scale: Any, centre: Any) -> Any:
            centred = rows - tf.reduce_mean(rows, 1, keepdims=True)
            shrink = tf.math.rsqrt(tf.reduce_mean(tf.square(centred), 1, keepdims=True) + norm.epsilon)
            unit = centred * shrink

            def gradients(gradient: Any) -> Any:
                along, mean = gradient * unit, scale[:, None] / rows.shape[1]
                of_rows = (gradient * scale - unit * tf.matmul(along, mean) - tf.matmul(gradient, mean)) * shrink
                return of_rows, tf.reduce_sum(along, 0), tf.reduce_sum(gradient, 0)

            return tf.nn.bias_add(unit * scale, centre), gradients

        given = (tf.cast(tf.convert_to_tensor(part), tf.float32) for part in (rows, norm.gamma, norm.beta))
        return tf.cast(normalise(*given), rows.dtype)

    def attended(self, queries: Any, keys: Any, values: Any) -> Any:
        @_with_gradient
        def attend(queries: Any, keys: Any, values: Any) -> Any:
            shares = self._shares(tf.matmul(queries, keys, transpose_b=True))

            def gradients(gradient: Any) -> Any:
                along = tf.matmul(gradient, values, transpose_b=True) * shares
                of_scores = along - shares * tf.reduce_sum(along, -1, keepdims=True)
                of_keys = tf.matmul(of_scores, queries, transpose_a=True)
                return tf.matmul(of_scores, keys), of_keys, tf.matmul(shares, gradient, transpose_a=True)

            return tf.matmul(shares, values), gradients

        return attend(queries, keys, values)

    def _by_head(self, heads: int) -> tuple[Any, Any]:
        """Return where each part of `(batch, heads, length)` lies in `(rows, heads)`, and the reverse."""
        head = tf.range(heads)
        forth = tf.reshape(self._row_of_token, [self.batch, 1, self.length]) * heads + head[:, None]
        back = self._token_of_row[:, None] + (self._sample_of_row[:, None] * (heads - 1) + head) * self.length
        return tf.reshape(forth, [-1]), tf.reshape(back, [-1])


def _moved(rows: Any, forth: Any, back: Any, *tail: Any) -> Any:
    """Return the rows numbered in `forth`, then any `tail`. `back` says where each of `rows` lies in that."""

    @_with_gradient
    def move(rows: Any) -> Any:
        return tf.concat([tf.gather(rows, forth), *tail], 0), lambda gradient: tf.gather(gradient, back)

    return move(rows)


def _with_gradient(function: Callable[..., Any]) -> Callable[..., Any]:
    """As `tf.custom_gradient`, which keeps each gradient for good, and with it the graph and all of its weights."""

    @tf.custom_gradient
    def loosely(*arguments: Any) -> Any:
        result, gradient = function(*arguments)
        if not tf.is_symbolic_tensor(result):
            return result, gradient
        result.graph.add_to_collection("written_gradients", gradient)  # it now lives as long as the graph, no longer
        loose = weakref.proxy(gradient)
        return result, lambda of_result: loose(of_result)

    return loosely
