"""The graph GRU of STGNN."""

from typing import Any

import kmm
from kmm.toolkit.layers import keras, masked, ops, steps_before_last
from kmm.toolkit.settings import Size


@kmm.register("graph_gru")
class GraphGRU(kmm.Encoder):
    """A GRU whose two linear maps are GraphSAGE layers (Tang et al., 2023). It returns every step's state.

    Each map is `own @ z + neighbours @ mean(z) + bias`, where the mean includes the sample and is not normalised.
    States travel one edge further at each step, so the whole training graph is run with every batch. The batch's
    samples listen to it and never send. Steps are aligned at the last, and a node is silent before its first.

    Args:
        width: The size of the state.

    Example:
        >>> import kmm
        >>> from kmm_graph import GraphGRU
        >>> kmm.Events(file="labs.csv", encode=[GraphGRU(width=64)]).to_plain()
        {'kind': 'events', 'encode': [{'graph_gru': {'width': 64}}], 'file': 'labs.csv'}
    """

    needs = ("whole_graph",)
    whole_graph = True

    def __init__(self, width: Size = 256) -> None:
        super().__init__()
        self.width = width
        # On TensorFlow, XLA cannot differentiate ops.scan.
        self.supports_jit = keras.backend.backend() != "tensorflow"

    def build(self, input_shape: Any) -> None:
        self.gates = _Sage(input_shape[-1], self.width, 2 * self.width, name="gates")
        self.candidate = _Sage(input_shape[-1], self.width, self.width, name="candidate")

    def compute_output_spec(self, tokens: Any, mask: Any, **graph: Any) -> tuple[Any, Any]:
        states = keras.KerasTensor((*tokens.shape[:2], self.width), self.compute_dtype)
        return states, keras.KerasTensor(mask.shape, mask.dtype)

    def call(
        self,
        tokens: Any,
        mask: Any,
        receiver: Any,
        node_values: Any,
        nodes: Any,
        lags: Any,
        rows: Any,
        links: Any,
        link_weights: Any,
        own_links: Any,
        own_link_weights: Any,
    ) -> tuple[Any, Any]:
        batch, length = ops.shape(mask)
        nodes, node_count = nodes[0], ops.shape(nodes)[1]
        # From here on the nodes and the batch's samples are rows of the same arrays, the nodes first.
        values = ops.concatenate([node_values[0], ops.reshape(masked(tokens, mask), (-1, tokens.shape[-1]))])
        lengths = ops.sum(ops.cast(mask, "int32"), axis=1)
        lasts = ops.concatenate([nodes[:, 0], ops.shape(node_values)[1] + ops.arange(batch) * length + lengths - 1])
        lengths = ops.concatenate([nodes[:, 1], lengths])
        receivers = ops.concatenate([ops.arange(node_count), receiver[:, 0]])

        def heard(messages: Any) -> Any:
            """Return each row's weighted sum of its neighbours' messages. The edges join groups, not nodes."""
            groups = ops.segment_sum(messages, nodes[:, 2], node_count)
            everyone = _along(links[0], link_weights[0], groups, ops.shape(rows)[1])
            own = _along(own_links[0], own_link_weights[0], messages, ops.shape(rows)[1])
            return ops.take(everyone, ops.take(rows[0], receivers), axis=0) - ops.take(own, receivers, axis=0)

        def step(state: Any, lag: Any) -> tuple[Any, Any]:
            real = lag < lengths
            sending = ops.cast(real[:node_count, None], "float32")
            size = heard(sending) + 1

            def mean(messages: Any) -> Any:
                messages = ops.cast(messages, "float32")
                return ops.cast((messages + heard(messages[:node_count] * sending)) / size, self.compute_dtype)

            step_values = ops.take(values, ops.maximum(lasts - lag, 0), axis=0)
            reset, update = ops.split(ops.sigmoid(self.gates.transform(step_values, state, mean)), 2, axis=-1)
            candidate = ops.tanh(self.candidate.transform(step_values, reset * state, mean))
            state = masked(update * state + (1 - update) * candidate, real)
            return state, state

        longest = ops.shape(lags)[1]
        fixed = isinstance(length, int) and isinstance(longest, int)
        steps = max(length, longest) if fixed else ops.maximum(length, longest)
        start = ops.zeros((ops.shape(lengths)[0], self.width), self.compute_dtype)
        _, states = ops.scan(step, start, steps - 1 - ops.arange(steps))
        wanted = (steps - 1 - steps_before_last(mask)) * batch + ops.arange(batch)[:, None]
        return ops.take(ops.reshape(states[:, node_count:], (-1, self.width)), wanted, axis=0), mask


class _Sage(keras.layers.Layer):
    """One GraphSAGE map of `[values, state]`. The kernel's columns are the own half, then the neighbours' half."""

    def __init__(self, values: int, state: int, units: int, name: str) -> None:
        super().__init__(name=name)
        # Glorot's rule with a gain of √2 for each half.
        limit = (12 / (values + state + units)) ** 0.5
        self.kernel = self.add_weight(
            (values + state, 2 * units), keras.initializers.RandomUniform(-limit, limit), name="kernel"
        )
        self.bias = self.add_weight((units,), "zeros", name="bias")
        self.built = True

    def transform(self, values: Any, state: Any, mean: Any) -> Any:
        kernel, width = ops.cast(self.kernel, state.dtype), values.shape[-1]
        # Two products, so that no gradient is computed for the values.
        own, sent = ops.split(ops.matmul(values, kernel[:width]) + ops.matmul(state, kernel[width:]), 2, axis=-1)
        return own + mean(sent) + ops.cast(self.bias, state.dtype)


def _along(links: Any, weights: Any, messages: Any, receivers: Any) -> Any:
    """Sum the weighted messages along `(receiver, sender)` links."""
    sent = ops.take(messages, links[:, 1], axis=0) * ops.cast(weights, "float32")[:, None]
    return ops.segment_sum(sent, links[:, 0], receivers)
