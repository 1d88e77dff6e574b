"""BERT with published weights, reduced to what the [CLS] vector needs."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from kmm.toolkit.layers import keras, ops
from kmm.toolkit.pretrained import Tensors
from kmm_text.bert_files import PADDING, BertFiles

_OLD_NAMES = {"gamma": "weight", "beta": "bias"}
_EPSILON = 1e-12


class BertNetwork(keras.layers.Layer):
    """Turns `(chunks, length)` word pieces into each chunk's last hidden state at [CLS].

    It is made of the layers of KerasHub's backbone, but is not that backbone, for two reasons. The last block need only
    compute the first position. And KerasHub approximates GELU, which moves the vectors by more than 1e-3.

    Weights start as zeros, since drawing random ones would take seconds. Models of format 1 hold them by position, so
    the order in which the layers are made must stay.
    """

    def __init__(self, files: BertFiles, **kwargs: Any) -> None:
        import keras_hub  # it takes seconds, and cached vectors have no need of it

        super().__init__(name="network", **kwargs)
        config, policy = files.config, self.dtype_policy
        width, longest = config["hidden_size"], config["max_position_embeddings"]
        self.pieces = keras.layers.Embedding(config["vocab_size"], width, "zeros", dtype=policy, name="pieces")
        self.positions = keras_hub.layers.PositionEmbedding(longest, "zeros", dtype=policy, name="positions")
        segments = config.get("type_vocab_size", 2)
        self.segments = keras.layers.Embedding(segments, width, "zeros", dtype=policy, name="segments")
        self.norm = keras.layers.LayerNormalization(epsilon=_EPSILON, dtype=policy, name="norm")
        self.dropout = keras.layers.Dropout(_dropout_rate(config), dtype=policy, name="dropout")
        for layer in (self.pieces, self.positions, self.segments, self.norm):
            layer.build((None, None, width))
        self.blocks = [_Block(config, policy, f"block_{number}") for number in range(config["num_hidden_layers"])]
        self._load(files.checkpoint.tensors("embeddings.word_embeddings.weight", _modern_name))
        self.built = True

    def call(self, pieces: Any, training: bool | None = None) -> Any:
        visible = ops.expand_dims(ops.not_equal(pieces, PADDING), 1)
        states = self.pieces(ops.maximum(pieces, 0))
        states = states + self.positions(states) + self.segments(ops.zeros_like(pieces[:, :1]))
        states = self.dropout(self.norm(states), training=training)
        *earlier, last = self.blocks
        for block in earlier:
            states = block(states, states, visible, training=training)
        return last(states[:, :1], states, visible, training=training)[:, 0]

    def compute_output_shape(self, shape: Any) -> tuple[Any, int]:
        return shape[0], self.pieces.output_dim

    def _load(self, tensors: Tensors) -> None:
        tensors.assign(self.pieces.embeddings, "embeddings.word_embeddings.weight")
        tensors.assign(self.positions.position_embeddings, "embeddings.position_embeddings.weight")
        tensors.assign(self.segments.embeddings, "embeddings.token_type_embeddings.weight")
        layers = {"embeddings.LayerNorm": self.norm}
        for number, block in enumerate(self.blocks):
            layers |= {f"encoder.layer.{number}.{name}": layer for name, layer in block.by_published_name().items()}
        for name, layer in layers.items():
            weight, bias = layer.weights
            tensors.assign(weight, f"{name}.weight", np.transpose)
            tensors.assign(bias, f"{name}.bias")


class _Block(keras.layers.Layer):
    """A post-norm transformer block, which computes only the `wanted` positions of `states`."""

    def __init__(self, config: Mapping[str, Any], policy: Any, name: str) -> None:
        super().__init__(dtype=policy, name=name)
        width, hidden, heads = config["hidden_size"], config["intermediate_size"], config["num_attention_heads"]
        empty = {"kernel_initializer": "zeros", "dtype": policy}
        self.attention = keras.layers.MultiHeadAttention(
            heads, width // heads, dropout=_dropout_rate(config), name="attention", **empty
        )
        self.attention_norm = keras.layers.LayerNormalization(epsilon=_EPSILON, dtype=policy, name="attention_norm")
        self.output_norm = keras.layers.LayerNormalization(epsilon=_EPSILON, dtype=policy, name="output_norm")
        self.widen = keras.layers.Dense(hidden, "gelu", name="widen", **empty)
        self.narrow = keras.layers.Dense(width, name="narrow", **empty)
        self.dropout = keras.layers.Dropout(_dropout_rate(config), dtype=policy, name="dropout")
        shape = (None, None, width)
        self.attention.build(shape, shape)
        for layer in (self.attention_norm, self.output_norm, self.widen):
            layer.build(shape)
        self.narrow.build((None, None, hidden))
        self.built = True

    def call(self, wanted: Any, states: Any, visible: Any, training: bool | None = None) -> Any:
        attended = self.attention(wanted, states, attention_mask=visible, training=training)
        states = self.attention_norm(wanted + self.dropout(attended, training=training))
        return self.output_norm(states + self.dropout(self.narrow(self.widen(states)), training=training))

    def by_published_name(self) -> dict[str, keras.Layer]:
        return {
            "attention.self.query": self.attention.query_dense,
            "attention.self.key": self.attention.key_dense,
            "attention.self.value": self.attention.value_dense,
            "attention.output.dense": self.attention.output_dense,
            "attention.output.LayerNorm": self.attention_norm,
            "intermediate.dense": self.widen,
            "output.dense": self.narrow,
            "output.LayerNorm": self.output_norm,
        }


def _dropout_rate(config: Mapping[str, Any]) -> float:
    return config.get("hidden_dropout_prob", 0.1)


def _modern_name(name: str) -> str:
    layer, dot, leaf = name.rpartition(".")
    return layer + dot + _OLD_NAMES.get(leaf, leaf)
