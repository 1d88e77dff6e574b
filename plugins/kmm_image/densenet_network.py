"""KerasHub's DenseNet with published weights, made to compute what PyTorch's does."""

import itertools
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

import kmm
from kmm.toolkit.layers import keras, ops
from kmm.toolkit.pretrained import Checkpoint, Tensors, convert
from kmm_image.pooled_network import PooledNetwork, named_blocks

_STEM = "features.conv0.weight"
_LUMINANCE = np.array([0.299, 0.587, 0.114], np.float32)


def densenet_width(checkpoint: Checkpoint) -> int:
    return len(_open(checkpoint)["features.norm5.weight"])


class DenseNetNetwork(PooledNetwork):
    """KerasHub's stem pads after the image only, where PyTorch's pads both sides, so the stem is applied here."""

    def __init__(
        self, checkpoint: Checkpoint, mean: Sequence[float], std: Sequence[float], final_relu: bool, dtype: Any
    ) -> None:
        super().__init__(mean, std, densenet_width(checkpoint), dtype)
        tensors = _open(checkpoint)
        arrays = {name: tensors[name] for name in tensors} | {_STEM: _in_colour(tensors[_STEM])}
        depths = [_depth(tensors, stack) for stack in (1, 2, 3, 4)]
        options = {"stackwise_num_repeats": depths, "data_format": "channels_last"}
        backbone = convert(checkpoint.name, {"architecture": "densenet121"}, arrays, self.dtype_policy, **options)
        layers = {layer.name: layer for layer in backbone.layers}
        self.stem = keras.layers.Conv2D.from_config(layers["conv1_conv"].get_config() | {"padding": "valid"})
        self.stem.build((None, None, None, 3))
        self.stem.set_weights(layers["conv1_conv"].get_weights())
        self.stem_norm = layers["conv1_bn"]
        self.stacks = keras.Model(layers["pool1"].output, layers["relu" if final_relu else "bn"].output, name="stacks")

    def features(self, normalised: Any) -> Any:
        maps = ops.relu(self.stem_norm(self.stem(_pad(normalised, 3)), training=False))
        maps = ops.max_pool(_pad(maps, 1), 3, 2, data_format="channels_last")
        return ops.mean(self.stacks(maps, training=False), axis=(1, 2))

    def blocks(self) -> list[list[Any]]:
        return named_blocks(self.stacks)


def _open(checkpoint: Checkpoint) -> Tensors:
    """Early torchvision wrote `norm.1` for `norm1`."""
    # A MoCo checkpoint holds two networks, of which the query encoder is the one that was trained.
    return checkpoint.tensors(_STEM, lambda name: re.sub(r"\.(norm|conv)\.([12])\.", r".\1\2.", name), "encoder_q")


def _pad(maps: Any, margin: int) -> Any:
    return ops.pad(maps, [(0, 0), (margin, margin), (margin, margin), (0, 0)])


def _depth(tensors: Tensors, stack: int) -> int:
    name = f"features.denseblock{stack}.denselayer{{}}.conv1.weight"
    return next(depth for depth in itertools.count(1) if name.format(depth + 1) not in tensors)


def _in_colour(stem: np.ndarray) -> np.ndarray:
    """A stem for grey images is spread over the colours, so that it sees their luminance."""
    if stem.shape not in ((64, 1, 7, 7), (64, 3, 7, 7)):
        raise kmm.KmmError("densenet needs weights with the usual 7 x 7 stem of 64 filters, such as DenseNet-121's.")
    return stem * _LUMINANCE[:, None, None] if stem.shape[1] == 1 else stem
