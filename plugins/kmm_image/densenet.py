"""DenseNet as an encoder of films."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

import kmm
from kmm.toolkit.files import progress
from kmm.toolkit.layers import keras, masked, ops
from kmm.toolkit.pretrained import Checkpoint, FrozenModel
from kmm.toolkit.settings import Component, Positive
from kmm_image.densenet_network import DenseNetNetwork, open_tensors
from kmm_image.pixels import Crop, Interpolation, Pixels, Side

_DEFAULT = "timm/densenet121.tv_in1k"
_CORPORA = {_DEFAULT: "ImageNet-1k photographs, with no chest films"}
_PIXELS_IN_A_BATCH = 8 * 224 * 224


@kmm.register("densenet")
class DenseNet(kmm.Pretrained):
    """A published DenseNet-121 (Huang et al. 2017). Each image gives one token: its 1,024 pooled features.

    Args:
        weights: A name on the Hugging Face Hub, or a folder or file of weights under timm's or torchvision's names.
            The default was trained on ImageNet, not on chest films.
        size: The side of the square that the network sees, in pixels.
        crop: The share of the image's shorter side that the square covers, around the centre.
        interpolation: How the image is resized.
        mean: What is subtracted from pixels that run from 0 to 1: one number, or one for each colour. By default,
            that in the weights' config.json.
        std: What they are then divided by, likewise.
        final_relu: Pool after the last ReLU, as timm does, and not before it.
        trainable: Fine-tune it inside the network, instead of computing each image's vector once.

    Example:
        >>> import kmm
        >>> from kmm_image import DenseNet
        >>> kmm.Image(column="film", encode=[DenseNet(size=256)]).to_plain()
        {'kind': 'image', 'encode': [{'densenet': {'size': 256}}], 'column': 'film'}
    """

    reads, accepts = "image", "pixels"

    def __init__(
        self,
        weights: str = _DEFAULT,
        size: Side = 224,
        crop: Crop = 0.875,
        interpolation: Interpolation = "bicubic",
        mean: float | tuple[float, float, float] | None = None,
        std: Positive | tuple[Positive, Positive, Positive] | None = None,
        final_relu: bool = True,
        trainable: bool = False,
    ) -> None:
        super().__init__(trainable=trainable)
        self._weights_name, self._final_relu = weights, final_relu
        self._pixels = Pixels(size, crop, interpolation)
        self._checkpoint: Checkpoint | None = None
        self._frozen = FrozenModel(self._model)

    @property
    def width(self) -> int:
        return len(open_tensors(self._files())["features.norm5.weight"])

    def checkpoint(self) -> dict[str, str]:
        return self._files().describe(_CORPORA)

    def preparers(self) -> Sequence[Component]:
        return [Component.of(self._pixels)]

    def check(self, paths: Sequence[str]) -> None:
        for _ in progress(self._pixels.squares(paths), "reading images", len(paths), "image"):
            pass

    def extract(self, items: Sequence[str]) -> Iterator[np.ndarray]:
        for vector in self._frozen.outputs(self._pixels.squares(items), _PIXELS_IN_A_BATCH // self._pixels.size**2):
            yield vector[None]

    def build(self, input_shape: Any) -> None:
        self.network = self._network(self.dtype_policy)
        self.network.trainable = self.trainable

    def call(self, pixels: Any, mask: Any) -> tuple[Any, Any]:
        batch, steps = ops.shape(mask)
        vectors = self.network(ops.reshape(pixels, (-1, *pixels.shape[2:])))
        return masked(ops.reshape(vectors, (batch, steps, vectors.shape[-1])), mask), mask

    def compute_output_spec(self, pixels: Any, mask: Any) -> tuple[Any, Any]:
        return keras.KerasTensor((*mask.shape, self.width), self.compute_dtype), keras.KerasTensor(mask.shape, "bool")

    def _files(self) -> Checkpoint:
        self._checkpoint = self._checkpoint or Checkpoint.find(self._weights_name, optional=["config.json"])
        return self._checkpoint

    def _network(self, dtype: Any) -> DenseNetNetwork:
        config = self._files().settings("config.json")
        given = {name: value for name, value in self.given_settings().items() if value is not None}
        stated = config | config.get("pretrained_cfg", {}) | given
        if "mean" not in stated or "std" not in stated:
            raise kmm.KmmError(
                f"The weights {self._weights_name} have no config.json that says how pixels were normalised in their "
                "training. Give densenet the settings mean and std."
            )
        tensors = open_tensors(self._files())
        return DenseNetNetwork(tensors, stated["mean"], stated["std"], self._final_relu, dtype=dtype)

    def _model(self) -> Any:
        pixels = keras.Input((self._pixels.size, self._pixels.size, 3), dtype="uint8")
        return keras.Model(pixels, self._network("float32")(pixels))
