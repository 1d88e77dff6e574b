"""GraphSAGE on Spektral's own layer."""

from importlib.util import find_spec
from typing import Any, Literal

import kmm
from kmm.toolkit.layers import Dense, keras, masked, ops
from kmm.toolkit.settings import Size

_MOST_NEIGHBOURS = 1024


@kmm.register("spektral_graphsage")
class SpektralGraphSage(kmm.Encoder):
    """A linear projection and Spektral's `GraphSageConv` on every step, over a fixed sample of neighbours.

    It runs on TensorFlow only and takes no kernel weights. With the mean and all neighbours it equals `graphsage`,
    which is quicker.

    Args:
        width: The width of the projection and of the output.
        neighbours: How many neighbours are drawn for each sample, at most 1,024.
        aggregate: How the sample's and its neighbours' values are combined.

    Example:
        >>> import kmm
        >>> kmm.Events(file="labs.csv", encode=[{"spektral_graphsage": {"neighbours": 8}}]).to_plain()
        {'kind': 'events', 'encode': [{'spektral_graphsage': {'neighbours': 8}}], 'file': 'labs.csv'}
    """

    backends = ("tensorflow",)
    portable = "graphsage"

    def __init__(
        self, width: Size = 256, neighbours: Size = 16, aggregate: Literal["mean", "sum", "max", "min"] = "mean"
    ) -> None:
        super().__init__()
        if find_spec("spektral") is None:
            raise kmm.KmmError(
                "spektral_graphsage needs Spektral, which is not installed. kmm leaves it out on Apple silicon, where "
                "it asks for the discontinued tensorflow-macos. Use graphsage, or install it without that: "
                "pip install lxml networkx requests && pip install --no-deps spektral==1.3.1"
            )
        if neighbours > _MOST_NEIGHBOURS:
            raise kmm.KmmError(
                f"spektral_graphsage.neighbours is {neighbours}, and the limit is {_MOST_NEIGHBOURS}. "
                "To average all of them, use graphsage."
            )
        self.width, self.aggregate = width, aggregate
        self.needs = (f"neighbours:{neighbours}",)
        self.projection = Dense(width, use_bias=False, name="projection")
        # XLA has no kernel for the sparse adjacency matrix.
        self.supports_jit = False

    def build(self, input_shape: Any) -> None:
        if keras.backend.backend() not in self.backends:
            raise kmm.KmmError(f"spektral_graphsage needs TensorFlow. On {keras.backend.backend()}, use graphsage.")
        from spektral.layers import GraphSageConv

        self.projection.build(input_shape)
        self.convolution = GraphSageConv(self.width, self.aggregate, "relu", name="convolution", dtype="float32")
        self.convolution.build([(None, self.width), (None, None)])

    def call(self, tokens: Any, mask: Any, neighbours: Any, real_neighbours: Any) -> tuple[Any, Any]:
        import tensorflow as tf

        # Each step is a node, which its real neighbours follow as nodes that only send.
        centres = tf.reshape(masked(tokens, mask), (-1, tokens.shape[-1]))
        real = tf.where(tf.reshape(mask[..., None] & (real_neighbours > 0), (-1, neighbours.shape[2])))
        senders = tf.gather_nd(tf.reshape(neighbours, (-1, *neighbours.shape[2:])), real)
        nodes = ops.cast(self.projection(tf.concat([centres, senders], axis=0)), "float32")
        first_sender, count = tf.shape(centres, tf.int64)[0], tf.shape(nodes, tf.int64)[0]
        edges = tf.stack([tf.range(first_sender, count), real[:, 0]], axis=1)
        adjacency = tf.SparseTensor(edges, tf.ones_like(real[:, 0], tf.float32), tf.stack([count, count]))
        convolved = self.convolution([nodes, adjacency])[:first_sender]
        return ops.cast(ops.reshape(convolved, (*ops.shape(mask), self.width)), self.compute_dtype), mask
