"""What a published image model's small files say: its architecture, and how its pictures are prepared."""

from functools import cached_property
from typing import Any

import kmm
from kmm.toolkit.pretrained import Checkpoint
from kmm_image.pixels import Interpolation, Pixels

PROCESSOR = "preprocessor_config.json"

_RESNETS = {"resnet18": 512, "resnet34": 512, "resnet26": 2048, "resnet50": 2048, "resnet101": 2048, "resnet152": 2048}
_DENSENETS = {"densenet121": 1024, "densenet169": 1664, "densenet201": 1920}
# For each type that KerasHub converts, the settings that it takes for granted.
_VIT = {"hidden_act": "gelu", "qkv_bias": True, "num_channels": 3, "auto_map": None, "quantization_config": None}
_DINO = _VIT | {"layer_norm_eps": 1e-6}
_RESNET = _VIT | {
    "hidden_act": "relu", "embedding_size": 64, "downsample_in_first_stage": False, "downsample_in_bottleneck": False,
}  # fmt: skip
_USUAL = {"vit": _VIT, "dinov2": _DINO, "dinov2_with_registers": _DINO, "resnet": _RESNET}
_STAGES = {"basic": [64, 128, 256, 512], "bottleneck": [256, 512, 1024, 2048]}
# What each of transformers' processors does where its file is silent.
_PROCESSORS: dict[str, dict[str, Any]] = {
    "ViT": {"resample": 2},
    "DeiT": {"do_center_crop": True},
    "Bit": {"do_center_crop": True},
    "ConvNext": {"crop_pct": 0.875},
}
_PROCESSOR_OF = {"vit": "ViT", "dinov2": "Bit", "dinov2_with_registers": "Bit", "resnet": "ConvNext"}
_INTERPOLATIONS: dict[int, Interpolation] = {2: "bilinear", 3: "bicubic"}
_LEAST_UNCROPPED = 384


class VisionFiles:
    """Finds the files on first use. A setting that is `None` is taken from them."""

    def __init__(self, weights: str, size: int | None, crop: float | None) -> None:
        self._weights = weights
        self.given: dict[str, Any] = {name: value for name, value in {"size": size, "crop": crop}.items() if value}

    @cached_property
    def checkpoint(self) -> Checkpoint:
        return Checkpoint.find(self._weights, ["config.json"], [PROCESSOR])

    @cached_property
    def config(self) -> dict[str, Any]:
        config = self.checkpoint.settings("config.json")
        if "vocab_size" in config:
            raise kmm.KmmError(f"{self.checkpoint.name} reads text, not images. Give it to language_model.")
        return config | config.get("pretrained_cfg", {})

    @property
    def from_timm(self) -> bool:
        return "architecture" in self.config

    @cached_property
    def family(self) -> str | None:
        """`vit`, `resnet` or `densenet` if it runs on Keras, and `None` if it needs transformers or timm."""
        config, kind = self.config, self.config.get("model_type")
        if self._preparation is None:
            return None
        if self.from_timm:
            plain = not config.get("model_args") and config["architecture"] in _RESNETS | _DENSENETS
            return config["architecture"].rstrip("0123456789") if plain else None
        if kind not in _USUAL or any(config.get(key, usual) != usual for key, usual in _USUAL[kind].items()):
            return None
        if kind == "resnet":
            return "resnet" if config.get("hidden_sizes") == _STAGES.get(config.get("layer_type", "")) else None
        return "vit" if isinstance(config.get("patch_size"), int) else None

    @property
    def width(self) -> int:
        if self.from_timm:
            return (_RESNETS | _DENSENETS)[self.config["architecture"]]
        return self.config["hidden_sizes"][-1] if self.family == "resnet" else self.config["hidden_size"]

    @cached_property
    def pixels(self) -> Pixels:
        pixels = Pixels(**(self._preparation or {}) | self.given)
        if self.family == "vit" and pixels.size % (patch := self.config["patch_size"]):
            raise kmm.KmmError(
                f"{self.checkpoint.name} cuts patches of {patch} pixels. Set size to a multiple of that."
            )
        return pixels

    @property
    def mean(self) -> Any:
        return self.config["mean"] if self.from_timm else self._normalisation("image_mean", 0.0)

    @property
    def std(self) -> Any:
        return self.config["std"] if self.from_timm else self._normalisation("image_std", 1.0)

    @cached_property
    def _processor(self) -> dict[str, Any]:
        if PROCESSOR not in self.checkpoint.companions:
            raise kmm.KmmError(
                f"{self.checkpoint.name} has no {PROCESSOR}, which says how its pictures are resized and normalised. "
                "Copy the model to a folder, with that file from the model that it was trained from."
            )
        return self.checkpoint.settings(PROCESSOR)

    def _normalisation(self, key: str, without: float) -> Any:
        """Return it for pixels that run from 0 to 1."""
        stated = self._processor[key] if self._processor.get("do_normalize", True) else without
        scale = 255 * self._processor.get("rescale_factor", 1 / 255) if self._processor.get("do_rescale", True) else 255
        return [value / scale for value in (stated if isinstance(stated, list) else [stated])]

    @cached_property
    def _preparation(self) -> dict[str, Any] | None:
        """The settings of `pixels`, or `None` if it cannot do what the model's own library does."""
        if not self.from_timm:
            return _as_transformers(self._processor, self.config.get("model_type", ""))
        config = self.config
        if missing := [key for key in ("input_size", "mean", "std") if key not in config]:
            raise kmm.KmmError(f"The config.json of {self.checkpoint.name} lacks {missing[0]}. Copy the model again.")
        (colours, height, width), how = config["input_size"], config.get("interpolation", "bicubic")
        plain = colours == 3 and height == width and config.get("crop_mode", "center") == "center"
        settings = {"size": width, "crop": config.get("crop_pct", 0.875), "interpolation": how}
        return settings if plain and how in _INTERPOLATIONS.values() and settings["crop"] <= 1 else None


def _as_transformers(stated: dict[str, Any], model_type: str) -> dict[str, Any] | None:
    kind = (
        stated.get("image_processor_type") or stated.get("feature_extractor_type") or _PROCESSOR_OF.get(model_type, "")
    )
    kind = kind.removesuffix("Fast").removesuffix("ImageProcessor").removesuffix("FeatureExtractor")
    if kind not in _PROCESSORS or not {"size", "image_mean", "image_std"} <= stated.keys():
        return None
    stated = {"resample": 3, "do_resize": True} | _PROCESSORS[kind] | stated
    resized, size = (
        _side(stated["size"]),
        _side(stated.get("crop_size") if stated.get("do_center_crop") else stated["size"]),
    )
    if not (resized and size and size <= resized and stated["do_resize"] and stated["resample"] in _INTERPOLATIONS):
        return None
    by_shorter = "shortest_edge" in stated["size"] if isinstance(stated["size"], dict) else kind in ("Bit", "ConvNext")
    crop = size / resized
    if kind == "ConvNext":
        by_shorter = size < _LEAST_UNCROPPED
        crop = stated["crop_pct"] if by_shorter else 1.0
    elif by_shorter and not stated.get("do_center_crop"):
        return None
    framing = "transformers" if by_shorter else "squeezed"
    return {"size": size, "crop": crop, "interpolation": _INTERPOLATIONS[stated["resample"]], "framing": framing}


def _side(size: Any) -> int | None:
    """Return the one number in a size, if it has only one."""
    sides = set(size.values()) - {None} if isinstance(size, dict) else set(size) if isinstance(size, list) else {size}
    return sides.pop() if len(sides) == 1 else None
