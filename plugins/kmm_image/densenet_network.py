"""KerasHub's DenseNet with published weights, made to compute what PyTorch's does."""

import itertools
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

import kmm
from kmm.toolkit.layers import keras, ops
from kmm.toolkit.pretrained import Checkpoint, Tensors

_STEM = "features.conv0.weight"
_LUMINANCE = np.array([0.299, 0.587, 0.114], np.float32)


def open_tensors(checkpoint: Checkpoint) -> Tensors:
    """Early torchvision wrote `norm.1` for `norm1`."""
    # A MoCo checkpoint holds two networks, of which the query encoder is the one that was trained.
    return checkpoint.tensors(_STEM, lambda name: re.sub(r"\.(norm|conv)\.([12])\.", r".\1\2.", name), "encoder_q")


class DenseNetNetwork(keras.layers.Layer):
    """Turns `(images, height, width, 3)` bytes into pooled features.

    KerasHub's stem pads after the image only, where PyTorch's pads both sides, so the stem is applied here. Batch
    normalisation always uses the published statistics: an image's features never depend on its batch.
    """

    def __init__(
        self, tensors: Tensors, mean: Sequence[float], std: Sequence[float], final_relu: bool, **kwargs: Any
    ) -> None:
        import keras_hub  # it takes seconds, and cached vectors have no need of it

        super().__init__(name="network", **kwargs)
        self.mean, self.std = 255 * np.array(mean, np.float32), 255 * np.array(std, np.float32)
        depths = [_depth(tensors, stack) for stack in (1, 2, 3, 4)]
        # The backbone takes its layers' precision from the global policy only.
        policy = keras.config.dtype_policy()
        keras.config.set_dtype_policy(self.dtype_policy)
        try:
            backbone = keras_hub.models.DenseNetBackbone(depths, data_format="channels_last")
        finally:
            keras.config.set_dtype_policy(policy)
        layers = {layer.name: layer for layer in backbone.layers}
        self.stem = keras.layers.Conv2D.from_config(layers["conv1_conv"].get_config() | {"padding": "valid"})
        self.stem.build((None, None, None, 3))
        self.stem_norm = layers["conv1_bn"]
        _load(layers | {"conv1_conv": self.stem}, depths, tensors)
        self.stacks = keras.Model(layers["pool1"].output, layers["relu" if final_relu else "bn"].output, name="stacks")
        self.built = True

    def call(self, pixels: Any) -> Any:
        maps = (ops.cast(pixels, "float32") - self.mean) / self.std
        maps = ops.relu(self.stem_norm(self.stem(_pad(maps, 3)), training=False))
        maps = ops.max_pool(_pad(maps, 1), 3, 2, data_format="channels_last")
        return ops.mean(self.stacks(maps, training=False), axis=(1, 2))

    def compute_output_shape(self, shape: Any) -> tuple[Any, int]:
        return shape[0], self.stacks.output_shape[-1]


def _pad(maps: Any, margin: int) -> Any:
    return ops.pad(maps, [(0, 0), (margin, margin), (margin, margin), (0, 0)])


def _depth(tensors: Tensors, stack: int) -> int:
    name = f"features.denseblock{stack}.denselayer{{}}.conv1.weight"
    return next(depth for depth in itertools.count(1) if name.format(depth + 1) not in tensors)


def _load(layers: dict[str, Any], depths: Sequence[int], tensors: Tensors) -> None:
    if tensors[_STEM].shape not in ((64, 1, 7, 7), (64, 3, 7, 7)):
        raise kmm.KmmError("densenet needs weights with the usual 7 x 7 stem of 64 filters, such as DenseNet-121's.")
    names = {"conv1_conv": "conv0", "conv1_bn": "norm0", "bn": "norm5"}
    for stack, depth in enumerate(depths, 1):
        for ours, theirs in (("bn", "norm"), ("conv", "conv")):
            names[f"transition{stack}_{ours}"] = f"transition{stack}.{theirs}"
            for block, half in itertools.product(range(1, depth + 1), (1, 2)):
                names[f"stack{stack}_block{block}_{half}_{ours}"] = (
                    f"denseblock{stack}.denselayer{block}.{theirs}{half}"
                )
    for name, layer in layers.items():
        if isinstance(layer, keras.layers.Conv2D):
            tensors.assign(layer.kernel, f"features.{names[name]}.weight", _kernel)
        elif layer.weights:
            for variable, leaf in zip(layer.weights, ("weight", "bias", "running_mean", "running_var"), strict=True):
                tensors.assign(variable, f"features.{names[name]}.{leaf}")


def _kernel(weight: np.ndarray) -> np.ndarray:
    """Put the channels last. A stem for grey images is spread over the colours, so that it sees their luminance."""
    kernel = weight.transpose(2, 3, 1, 0)
    return kernel * _LUMINANCE[:, None] if kernel.shape[2] == 1 else kernel
