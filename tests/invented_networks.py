"""A stranger's encoder, and published weights small enough to invent."""

import json
import string

import numpy as np
from safetensors.numpy import save_file

import kmm
from kmm.network.weight_names import weight_names
from kmm.toolkit.layers import keras, ops


class Stranger(kmm.Encoder):
    """It names nothing, and holds its parts in every way. Each weight is filled with a number of its own."""

    def __init__(self, backwards: bool = False):
        super().__init__()

        def dense(number):
            return keras.layers.Dense(4, use_bias=False, kernel_initializer=keras.initializers.Constant(number))

        def weight(number):
            return self.add_weight((4,), keras.initializers.Constant(number))

        sides = {"right": 5, "left": 6} if backwards else {"left": 6, "right": 5}
        parts = {
            "hidden": lambda: dense(1),
            "_gate": lambda: dense(2),
            "stack": lambda: [dense(3), dense(4)],
            "by_side": lambda: {side: dense(number) for side, number in sides.items()},
            "tower": lambda: keras.Sequential([dense(7), dense(8)]),
            "scale": lambda: weight(9),
            "_shift": lambda: weight(10),
            "attention": lambda: keras.layers.MultiHeadAttention(1, 4, use_bias=False, kernel_initializer="ones"),
        }
        for attribute in reversed(parts) if backwards else parts:
            setattr(self, attribute, parts[attribute]())
        weight(11)

    def call(self, tokens, mask):
        for layer in (self.hidden, self._gate, *self.stack, *self.by_side.values(), self.tower):
            tokens = layer(tokens)
        return self.attention(tokens, tokens) * self.scale + self._shift, mask


def names_of(encoder, shape=(4,), dtype="float32"):
    """Return the first value of each of the encoder's weights, by name."""
    inputs = [keras.Input((None, *shape), dtype=dtype), keras.Input((None,), dtype="bool")]
    model = keras.Model(inputs, encoder.bind("encoder", {})(inputs[0], mask=inputs[1])[0])
    pairs = zip(weight_names(model), model.weights, strict=True)
    return {name.removeprefix("encoder/"): float(ops.convert_to_numpy(weight).flat[0]) for name, weight in pairs}


def tiny_bert(folder):
    """Write a BERT of two blocks that reads single letters, and return its folder's name."""
    vocabulary = ["[UNK]", "[CLS]", "[SEP]", *string.ascii_lowercase, *(f"##{c}" for c in string.ascii_lowercase)]
    config = {
        "vocab_size": len(vocabulary), "num_hidden_layers": 2, "num_attention_heads": 2, "hidden_size": 8,
        "intermediate_size": 8, "max_position_embeddings": 16,
    }  # fmt: skip
    tables = {"word": len(vocabulary), "position": 16, "token_type": 2}
    shapes = {f"embeddings.{table}_embeddings.weight": (rows, 8) for table, rows in tables.items()}
    layers = ["embeddings.LayerNorm"]
    for number in (0, 1):
        parts = "attention.self.query attention.self.key attention.self.value attention.output.dense"
        parts += " attention.output.LayerNorm intermediate.dense output.dense output.LayerNorm"
        layers += [f"encoder.layer.{number}.{part}" for part in parts.split()]
    for layer in layers:
        shapes |= {f"{layer}.weight": (8,) if layer.endswith("Norm") else (8, 8), f"{layer}.bias": (8,)}
    (folder / "vocab.txt").write_text("\n".join(vocabulary))
    return _publish(folder, config, shapes, -1, 1)


def tiny_densenet(folder):
    """Write a DenseNet with one layer in each stack, and return its folder's name."""
    shapes, width = {"features.conv0.weight": (64, 3, 7, 7)}, 64
    norms = {"norm0": 64}
    for stack in (1, 2, 3, 4):
        layer = f"denseblock{stack}.denselayer1"
        shapes[f"features.{layer}.conv1.weight"] = (128, width, 1, 1)
        shapes[f"features.{layer}.conv2.weight"] = (32, 128, 3, 3)
        norms |= {f"{layer}.norm1": width, f"{layer}.norm2": 128}
        width += 32
        if stack < 4:
            shapes[f"features.transition{stack}.conv.weight"] = (width // 2, width, 1, 1)
            norms[f"transition{stack}.norm"] = width
            width //= 2
    for norm, size in (norms | {"norm5": width}).items():
        shapes |= {f"features.{norm}.{leaf}": (size,) for leaf in ("weight", "bias", "running_mean", "running_var")}
    return _publish(folder, {"mean": [0.5] * 3, "std": [0.25] * 3}, shapes, 0.001, 0.05)


def _publish(folder, config, shapes, low, high):
    random = np.random.default_rng(0)
    tensors = {name: random.uniform(low, high, shape).astype(np.float32) for name, shape in shapes.items()}
    save_file(tensors, folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps(config))
    return str(folder)
