"""A BERT, RoBERTa or DistilBERT, with the weights that KerasHub's converter finds."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from kmm.toolkit.layers import Dense, Rows, gelu, keras, ops, pool, product, rows_of
from kmm.toolkit.pretrained import convert, converted_once
from kmm_text.language_files import PADDING, LanguageFiles

_OLD_NAMES = {"gamma": "weight", "beta": "bias"}


class LanguageNetwork(keras.layers.Layer):
    """Turns `(chunks, length)` word pieces into one vector for each chunk.

    It has the weights of KerasHub's backbone, in the same order, but is not that backbone. KerasHub approximates BERT's
    GELU and ignores `layer_norm_eps`. It also computes padding, and every position of the last block.

    Weights start as zeros, since drawing random ones would take seconds. Models of format 1 hold them by position, so
    the order in which the layers are made must stay.
    """

    def __init__(self, files: LanguageFiles, **kwargs: Any) -> None:
        import keras_hub  # it takes seconds, and cached vectors have no need of it

        super().__init__(name="network", **kwargs)
        config, policy, width = files.config, self.dtype_policy, files.hidden
        tensors = converted_once(files.checkpoint, partial(_converted, files), LanguageNetwork)
        self.pooling, self.sentences, self.width = files.pooling, files.sentences, files.width
        self.pieces = keras.layers.Embedding(config["vocab_size"], width, "zeros", dtype=policy, name="pieces")
        self.positions = keras_hub.layers.PositionEmbedding(len(tensors["1"]), "zeros", dtype=policy, name="positions")
        self.segments = None
        if files.converter == "bert":
            self.segments = keras.layers.Embedding(len(tensors["2"]), width, "zeros", dtype=policy, name="segments")
        self.norm = _norm(config, policy, "norm")
        self.dropout = _dropout(config, policy)
        for layer in filter(None, (self.pieces, self.positions, self.segments)):
            layer.build((None, None, width))
        self.blocks = [_Block(config, policy, f"block_{number}") for number in range(config["num_hidden_layers"])]
        for number, weight in enumerate(self.weights):
            tensors.assign(weight, str(number))
        # A piece's row would change only if a training note held it, and so would tell of a rare word.
        self.pieces.trainable = False
        self.built = True

    def call(self, pieces: Any, training: bool | None = None) -> Any:
        real = ops.not_equal(pieces, PADDING)
        states = self.pieces(ops.maximum(pieces, 0))
        states = states + self.positions(states)
        if self.segments is not None:
            states = states + self.segments(ops.zeros_like(pieces[:, :1]))
        rows = rows_of(real)
        states = self.dropout(rows.normalised(rows.pack(states), self.norm), training=training)
        *earlier, last = self.blocks
        for block in earlier:
            states = block.attend(rows, states, rows, states, training)
        if self.pooling == "cls":
            first = rows_of(real[:, :1])
            vectors = first.unpack(last.attend(first, first.pack(rows.unpack(states)[:, :1]), rows, states, training))
            vectors = vectors[:, 0]
        else:
            vectors = pool(rows.unpack(last.attend(rows, states, rows, states, training)), real, self.pooling)
        return ops.cast(self.sentences.finished(ops.cast(vectors, "float32"), ops), vectors.dtype)

    def compute_output_shape(self, shape: Any) -> tuple[Any, int]:
        return shape[0], self.width


class _Block(keras.layers.Layer):
    """A post-norm transformer block on rows of tokens."""

    def __init__(self, config: Mapping[str, Any], policy: Any, name: str) -> None:
        super().__init__(dtype=policy, name=name)
        width, hidden, heads = config["hidden_size"], config["intermediate_size"], config["num_attention_heads"]
        empty = {"kernel_initializer": "zeros", "dtype": policy}
        self.attention = keras.layers.MultiHeadAttention(heads, width // heads, name="attention", **empty)
        self.attention_norm = _norm(config, policy, "attention_norm")
        self.output_norm = _norm(config, policy, "output_norm")
        self.widen = Dense(hidden, gelu, name="widen", **empty)
        self.narrow = Dense(width, name="narrow", **empty)
        self.dropout = _dropout(config, policy)
        self.attention.build((None, None, width), (None, None, width))
        self.widen.build((None, width))
        self.narrow.build((None, hidden))
        self.built = True

    def attend(self, asking: Rows, wanted: Any, rows: Rows, states: Any, training: bool | None) -> Any:
        """Return the new states of the `wanted` tokens, which hear all `states`."""
        attention, heads = self.attention, self.attention.num_heads
        queries = asking.split_heads(_projected(wanted, attention.query_dense) * attention.key_dim**-0.5, heads)
        keys = rows.split_heads(_projected(states, attention.key_dense), heads)
        values = rows.split_heads(_projected(states, attention.value_dense), heads)
        heard = _projected(asking.join_heads(rows.attended(queries, keys, values)), attention.output_dense)
        states = asking.normalised(wanted + self.dropout(heard, training=training), self.attention_norm)
        fed = self.narrow(self.widen(states))
        return asking.normalised(states + self.dropout(fed, training=training), self.output_norm)


def _projected(rows: Any, dense: Any) -> Any:
    width = rows.shape[-1]
    return product(rows, ops.cast(ops.reshape(dense.kernel, (width, width)), rows.dtype), ops.ravel(dense.bias))


def _norm(config: Mapping[str, Any], policy: Any, name: str) -> Any:
    norm = keras.layers.LayerNormalization(epsilon=config.get("layer_norm_eps", 1e-12), dtype=policy, name=name)
    norm.build((None, config["hidden_size"]))
    return norm


def _dropout(config: Mapping[str, Any], policy: Any) -> Any:
    return keras.layers.Dropout(config.get("hidden_dropout_prob", 0.1), dtype=policy, name="dropout")


def _converted(files: LanguageFiles) -> dict[str, np.ndarray]:
    """Return the backbone's weights by their position in a `LanguageNetwork`."""
    tensors = files.checkpoint.tensors("embeddings.word_embeddings.weight", _modern_name)
    prefix = "distilbert." if files.converter == "distilbert" else ""
    arrays = {prefix + name: tensors[name] for name in tensors}
    name, config = files.checkpoint.name, files.config | {"model_type": files.converter}
    if files.converter == "bert":
        # The converter asks for a pooler, which many models lack and none is used for.
        arrays |= {"pooler.dense.weight": np.eye(files.hidden), "pooler.dense.bias": np.zeros(files.hidden)}
        backbone = convert(name, config, arrays, num_segments=config.get("type_vocab_size", 2))
        tables = [backbone.token_embedding, backbone.position_embedding, backbone.segment_embedding]
    else:
        backbone = convert(name, config, arrays)
        tables = [backbone.token_embedding, backbone.embeddings.position_embedding]
    layers = [*tables, backbone.embeddings_layer_norm, *backbone.transformer_layers]
    return {str(number): array for number, array in enumerate(w for layer in layers for w in layer.get_weights())}


def _modern_name(name: str) -> str:
    layer, dot, leaf = name.rpartition(".")
    return layer + dot + _OLD_NAMES.get(leaf, leaf)
