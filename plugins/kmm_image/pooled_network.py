"""What the networks of all image encoders do alike."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from kmm.toolkit.layers import keras, ops


class PooledNetwork(keras.layers.Layer):
    """Turns `(images, side, side, 3)` pixels from 0 to 255 into `(images, width)` features.

    Batch normalisation always uses the published statistics: an image's features never depend on its batch.
    """

    def __init__(self, mean: Sequence[float], std: Sequence[float], width: int, dtype: Any) -> None:
        super().__init__(name="network", dtype=dtype)
        self.mean, self.std, self.width = 255 * np.array(mean, np.float32), 255 * np.array(std, np.float32), width
        self.built = True

    def call(self, pixels: Any) -> Any:
        return self.features(ops.divide(ops.subtract(ops.cast(pixels, "float32"), self.mean), self.std))

    def compute_output_shape(self, shape: Any) -> tuple[Any, int]:
        return shape[0], self.width

    def features(self, normalised: Any) -> Any:
        raise NotImplementedError

    def blocks(self) -> list[list[Any]]:
        """The layers of each block, from the input to the output."""
        raise NotImplementedError

    def attentions(self) -> list[Any]:
        """Each block's `MultiHeadAttention`, if it has one."""
        return []


def named_blocks(model: Any) -> list[list[Any]]:
    """Group the layers of one of KerasHub's convolutional networks. Those between blocks join the block before."""
    blocks, name = defaultdict(list), ""
    for layer in model.layers:
        name = match[0] if (match := re.match(r"stack\d+_block\d+", layer.name)) else name
        blocks[name].append(layer)
    return [layers for name, layers in blocks.items() if name]
