"""What the encoders of images share."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

import kmm
from kmm.toolkit.files import progress
from kmm.toolkit.layers import keras, masked, ops
from kmm.toolkit.pretrained import FrozenModel, Trainable, train_only
from kmm.toolkit.settings import Component
from kmm_image.augmentation import augmented
from kmm_image.onnx_image import OnnxImage
from kmm_image.pixels import Pixels

_PHOTOGRAPHS = "ImageNet photographs, with no medical images"
CORPORA = {
    "timm/densenet121.tv_in1k": "ImageNet-1k photographs, with no chest films",
    "timm/resnet18.a1_in1k": _PHOTOGRAPHS,
    "timm/resnet50.a1_in1k": _PHOTOGRAPHS,
    "microsoft/resnet-50": _PHOTOGRAPHS,
    "google/vit-base-patch16-224": _PHOTOGRAPHS,
    "facebook/dinov2-small": "142 million pictures from the web and from public collections",
}


class ImageEncoder(kmm.Pretrained):
    """One token for each image. A subclass gives `width`, `checkpoint`, `_pixels` and `_network`."""

    reads, accepts = "image", "pixels"

    def __init__(self, trainable: Trainable, augment: bool) -> None:
        super().__init__(trainable=trainable is not False)
        self._augment = augment
        self._frozen = FrozenModel(self._model)

    def preparers(self) -> Sequence[Component]:
        return [Component.of(self._pixels())]

    def check(self, paths: Sequence[str]) -> None:
        for _ in progress(Pixels(size=32).squares(paths), "reading images", len(paths), "image"):
            pass

    def extract(self, items: Sequence[str]) -> Iterator[np.ndarray]:
        return self._pixels().vectors(items, self._frozen)

    def for_export(self) -> kmm.Extractor:
        return OnnxImage.replacing(self, self._frozen.to_onnx(), pixels=self._pixels().all_settings())

    def build(self, input_shape: Any) -> None:
        self.network = self._network(self.dtype_policy)
        self.seeds = keras.random.SeedGenerator()
        train_only(self.all_settings()["trainable"], self.network, self.network.blocks(), self.network.attentions())

    def call(self, pixels: Any, mask: Any, training: bool | None = None) -> tuple[Any, Any]:
        batch, steps = ops.shape(mask)
        images = ops.reshape(pixels, (-1, *pixels.shape[2:]))
        vectors = self.network(augmented(images, self.seeds) if training and self._augment else images)
        return masked(ops.reshape(vectors, (batch, steps, vectors.shape[-1])), mask), mask

    def compute_output_spec(self, pixels: Any, mask: Any, training: bool | None = None) -> tuple[Any, Any]:
        return keras.KerasTensor((*mask.shape, self.width), self.compute_dtype), keras.KerasTensor(mask.shape, "bool")

    def _pixels(self) -> Pixels:
        raise NotImplementedError

    def _network(self, dtype: Any) -> Any:
        """Return a `PooledNetwork`."""
        raise NotImplementedError

    def _model(self) -> Any:
        size = self._pixels().size
        pixels = keras.Input((size, size, 3), dtype="uint8")
        return keras.Model(pixels, self._network("float32")(pixels))
