"""The vectors inside a trained network: what each input brings to the fusion, and what the fusion makes of them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from kmm.network import devices
from kmm.network.base_devices import PlacedWeights
from kmm.network.encoder import keras
from kmm.network.layers import pool
from kmm.network.network import Inputs, Network


class _Mean(keras.layers.Layer):
    def call(self, tokens: Any, real: Any) -> Any:
        return pool(keras.ops.cast(tokens, "float32"), real)

    def compute_output_spec(self, tokens: Any, real: Any) -> Any:
        return keras.KerasTensor((tokens.shape[0], tokens.shape[-1]))


class Embedder:
    """A second model on a network's layers. It gives the fused vector, and the mean of each input's real tokens."""

    def __init__(self, network: Network) -> None:
        self.network, fusion, names = network, network.model.get_layer("fusion"), sorted(network.layout)
        tokens, masks = fusion.input[: len(names)], fusion.input[len(names) :]  # Keras lists them in the order of names
        with devices.BUILDING, network.devices.scope():
            parts = {"fused": fusion.output}
            parts |= {f"input_{name}": _Mean()(*pair) for name, *pair in zip(names, tokens, masks, strict=True)}
            model = keras.Model(network.model.input, keras.ops.concatenate(list(parts.values()), axis=-1))
        self._widths = {name: part.shape[-1] for name, part in parts.items()}
        self._predict = network.devices.predictor(model)
        positions = {id(weight): position for position, weight in enumerate(network.model.weights)}
        self._used = [positions[id(weight)] for weight in model.weights]

    def __call__(self, bags: Sequence[PlacedWeights], inputs: Inputs, samples: int) -> dict[str, np.ndarray]:
        """Return each `(samples, bags * width)` vector by name.

        The bags' vectors stand side by side. Each bag has axes of its own, so their mean would mean nothing.
        """
        values = np.empty((samples, len(bags), sum(self._widths.values())), np.float32)
        for rows, arrays in self.network.batches(inputs, np.arange(samples)):
            for bag, weights in enumerate(bags):
                values[rows, bag] = self._predict(arrays, [weights[used] for used in self._used])[: len(rows)]
        parts = np.split(values, np.cumsum(list(self._widths.values()))[:-1], axis=-1)
        return {name: part.reshape(samples, -1) for name, part in zip(self._widths, parts, strict=True)}
