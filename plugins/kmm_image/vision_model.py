"""Any published image model as an encoder of films and photographs."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

import kmm
from kmm.toolkit.pretrained import Trainable
from kmm_image.densenet_network import DenseNetNetwork
from kmm_image.image_encoder import CORPORA, ImageEncoder
from kmm_image.on_torch import OnTorch
from kmm_image.pixels import Crop, Pixels, Side
from kmm_image.resnet_network import ResNetNetwork
from kmm_image.vision_files import VisionFiles
from kmm_image.vit_network import ViTNetwork


@kmm.register("vision_model")
class VisionModel(ImageEncoder):
    """A published image model. Each image is prepared as the model's own files say, and gives one token.

    ViT, DINOv2, ResNet and DenseNet run on Keras. Others run frozen on timm or transformers, if that is installed.

    The token is the state at [CLS], or the mean of a convolutional network's last maps. Most models cut off an image's
    edges; `crop: 1` keeps all of its shorter side. Batch normalisation keeps its published statistics, so a risk never
    depends on its batch.

    Args:
        weights: A name on the Hugging Face Hub, which may end in `@REVISION`, or a folder.
        size: The side of the square that the network sees, in pixels. By default, the model's own.
        crop: The share of the image's side that the square covers, around the centre. By default, the model's own.
        trainable: Fine-tune it inside the network, instead of computing each image's vector once: `true`,
            `{last_layers: N}` or, for ViT and DINOv2, `{lora: RANK}`.
        augment: In fine-tuning, turn, zoom, shift and light each training image a little, at random. That is up to 10
            degrees, 5% of shift and 10% otherwise. It is never mirrored, since the side of the body matters.

    Example:
        >>> import kmm
        >>> from kmm_image import VisionModel
        >>> kmm.Image(column="photo", encode=[VisionModel("timm/resnet18.a1_in1k")]).to_plain()["encode"]
        [{'vision_model': {'weights': 'timm/resnet18.a1_in1k'}}]
    """

    def __init__(
        self,
        weights: str = "facebook/dinov2-small",
        size: Side | None = None,
        crop: Crop | None = None,
        trainable: Trainable = False,
        augment: bool = True,
    ) -> None:
        super().__init__(trainable, augment)
        self._files = VisionFiles(weights, size, crop)
        self._on_torch = OnTorch(self._files)

    @property
    def width(self) -> int:
        return self._files.width if self._files.family else self._on_torch.width

    def checkpoint(self) -> dict[str, str]:
        if self._files.family or self.trainable:
            self._pixels()
        else:
            self._on_torch.check()
        return self._files.checkpoint.describe(CORPORA)

    def extract(self, items: Sequence[str]) -> Iterator[np.ndarray]:
        return super().extract(items) if self._files.family else self._on_torch.extract(items)

    def for_export(self) -> kmm.Extractor:
        if not self._files.family:
            raise kmm.KmmError(f"{self._files.checkpoint.name} runs on PyTorch, not on Keras.")
        return super().for_export()

    def _pixels(self) -> Pixels:
        if not self._files.family:
            raise kmm.KmmError(
                f"{self._files.checkpoint.name} cannot be fine-tuned, since it does not run on Keras. Leave trainable "
                "out, or choose a standard ViT, DINOv2, ResNet or DenseNet."
            )
        return self._files.pixels

    def _network(self, dtype: Any) -> Any:
        files = self._files
        self._pixels()
        if files.family == "densenet":
            return DenseNetNetwork(files.checkpoint, files.mean, files.std, final_relu=True, dtype=dtype)
        return ResNetNetwork(files, dtype) if files.family == "resnet" else ViTNetwork(files, dtype)
