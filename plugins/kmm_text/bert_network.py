"""KerasHub's BERT with published weights, reduced to what the [CLS] vector needs."""

from typing import Any

import numpy as np

from kmm.toolkit.layers import keras, ops
from kmm.toolkit.pretrained import Tensors, import_quietly
from kmm_text.bert_files import PADDING, BertFiles

_OLD_NAMES = {"gamma": "weight", "beta": "bias"}


class BertNetwork(keras.layers.Layer):
    """Turns `(chunks, length)` word pieces into each chunk's last hidden state at [CLS].

    It calls the backbone's layers itself, for two reasons. The last block need only compute the first position. And
    KerasHub approximates GELU, which moves the vectors by more than 1e-3.
    """

    def __init__(self, files: BertFiles, **kwargs: Any) -> None:
        super().__init__(name="network", **kwargs)
        config = files.config
        tensors = files.checkpoint.tensors("embeddings.word_embeddings.weight", _modern_name)
        backbone = import_quietly("keras_hub").models.BertBackbone(
            vocabulary_size=config["vocab_size"],
            num_layers=config["num_hidden_layers"],
            num_heads=config["num_attention_heads"],
            hidden_dim=config["hidden_size"],
            intermediate_dim=config["intermediate_size"],
            dropout=config.get("hidden_dropout_prob", 0.1),
            max_sequence_length=config["max_position_embeddings"],
            num_segments=config.get("type_vocab_size", 2),
            dtype=self.dtype_policy,
        )
        # The pooler is left behind: nothing would train it, and many checkpoints lack it.
        self.pieces, self.positions = backbone.token_embedding, backbone.position_embedding
        self.segments, self.norm = backbone.segment_embedding, backbone.embeddings_layer_norm
        self.dropout, self.blocks = backbone.embeddings_dropout, list(backbone.transformer_layers)
        for block in self.blocks:
            block._feedforward_intermediate_dense.activation = keras.activations.gelu
        self._load(tensors)
        self.built = True

    def call(self, pieces: Any, training: bool | None = None) -> Any:
        visible = ops.expand_dims(ops.not_equal(pieces, PADDING), 1)
        states = self.pieces(ops.maximum(pieces, 0))
        states = states + self.positions(states) + self.segments(ops.zeros_like(pieces[:, :1]))
        states = self.dropout(self.norm(states), training=training)
        for block in self.blocks:
            wanted = states[:, :1] if block is self.blocks[-1] else states
            attended = block._self_attention_layer(wanted, states, attention_mask=visible, training=training)
            states = block._self_attention_layer_norm(
                wanted + block._self_attention_dropout(attended, training=training)
            )
            change = block._feedforward_output_dense(block._feedforward_intermediate_dense(states))
            states = block._feedforward_layer_norm(states + block._feedforward_dropout(change, training=training))
        return states[:, 0]

    def compute_output_shape(self, shape: Any) -> tuple[Any, int]:
        return shape[0], self.pieces.output_dim

    def _load(self, tensors: Tensors) -> None:
        tensors.assign(self.pieces.embeddings, "embeddings.word_embeddings.weight")
        tensors.assign(self.positions.position_embeddings, "embeddings.position_embeddings.weight")
        tensors.assign(self.segments.embeddings, "embeddings.token_type_embeddings.weight")
        layers = {"embeddings.LayerNorm": self.norm}
        for number, block in enumerate(self.blocks):
            attention = block._self_attention_layer
            parts = {
                "attention.self.query": attention.query_dense,
                "attention.self.key": attention.key_dense,
                "attention.self.value": attention.value_dense,
                "attention.output.dense": attention.output_dense,
                "attention.output.LayerNorm": block._self_attention_layer_norm,
                "intermediate.dense": block._feedforward_intermediate_dense,
                "output.dense": block._feedforward_output_dense,
                "output.LayerNorm": block._feedforward_layer_norm,
            }
            layers |= {f"encoder.layer.{number}.{name}": layer for name, layer in parts.items()}
        for name, layer in layers.items():
            weight, bias = layer.weights
            tensors.assign(weight, f"{name}.weight", np.transpose)
            tensors.assign(bias, f"{name}.bias")


def _modern_name(name: str) -> str:
    layer, dot, leaf = name.rpartition(".")
    return layer + dot + _OLD_NAMES.get(leaf, leaf)
