"""DenseNet as an encoder of films."""

from functools import cached_property
from typing import Any

import kmm
from kmm.toolkit.pretrained import Checkpoint, Trainable
from kmm.toolkit.settings import Positive
from kmm_image.densenet_network import DenseNetNetwork, densenet_width
from kmm_image.image_encoder import CORPORA, ImageEncoder
from kmm_image.pixels import Crop, Interpolation, Pixels, Side


@kmm.register("densenet")
class DenseNet(ImageEncoder):
    """A published DenseNet-121 (Huang et al. 2017). Each image gives one token: its 1,024 pooled features.

    It takes chest-film weights without a config.json too, given `mean` and `std`: with a prefix such as `module.`, a
    one-channel stem, or a MoCo checkpoint's query encoder. The MuST paper's preprocessing is `size: 320, crop: 1,
    interpolation: bilinear, mean: 0.5004, std: 0.2881, final_relu: false`.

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
        trainable: Fine-tune it inside the network, instead of computing each image's vector once: `true` or
            `{last_layers: N}`.
        augment: In fine-tuning, turn, zoom, shift and light each training image a little, at random.

    Example:
        >>> import kmm
        >>> from kmm_image import DenseNet
        >>> kmm.Image(column="film", encode=[DenseNet(size=256)]).to_plain()
        {'kind': 'image', 'encode': [{'densenet': {'size': 256}}], 'column': 'film'}
    """

    def __init__(
        self,
        weights: str = "timm/densenet121.tv_in1k",
        size: Side = 224,
        crop: Crop = 0.875,
        interpolation: Interpolation = "bicubic",
        mean: float | tuple[float, float, float] | None = None,
        std: Positive | tuple[Positive, Positive, Positive] | None = None,
        final_relu: bool = True,
        trainable: Trainable = False,
        augment: bool = True,
    ) -> None:
        super().__init__(trainable, augment)
        self._weights_name, self._final_relu = weights, final_relu
        self._preparer = Pixels(size, crop, interpolation)

    @property
    def width(self) -> int:
        return densenet_width(self._files)

    def checkpoint(self) -> dict[str, str]:
        config = self._files.settings("config.json")
        kind = config.get("architecture") if "pretrained_cfg" in config else config.get("model_type")
        if kind and "dense" not in kind.lower():
            raise kmm.KmmError(f"{self._files.name} is a {kind}. Write vision_model in place of densenet.")
        return self._files.describe(CORPORA)

    @cached_property
    def _files(self) -> Checkpoint:
        return Checkpoint.find(self._weights_name, optional=["config.json"])

    def _pixels(self) -> Pixels:
        return self._preparer

    def _network(self, dtype: Any) -> DenseNetNetwork:
        config = self._files.settings("config.json")
        given = {name: value for name, value in self.given_settings().items() if value is not None}
        stated = config | config.get("pretrained_cfg", {}) | given
        if "mean" not in stated or "std" not in stated:
            raise kmm.KmmError(
                f"The weights {self._files.name} have no config.json that says how pixels were normalised in their "
                "training. Give densenet the settings mean and std."
            )
        return DenseNetNetwork(self._files, stated["mean"], stated["std"], self._final_relu, dtype)
