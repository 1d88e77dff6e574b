"""KerasHub's ViT and DINOv2, made to compute what transformers' do."""

import math
from typing import Any

import numpy as np
from PIL import Image

import kmm
from kmm.toolkit.layers import gelu
from kmm.toolkit.pretrained import convert
from kmm_image.pooled_network import PooledNetwork
from kmm_image.vision_files import VisionFiles

_POSITIONS = "embeddings.position_embeddings"
_USUAL = {"hidden_dropout_prob": 0.0, "attention_probs_dropout_prob": 0.0, "qkv_bias": True}


class ViTNetwork(PooledNetwork):
    """Its features are the last hidden state at [CLS].

    The positions are resized before KerasHub gets them, since its own way gives other values on each backend.
    """

    def __init__(self, files: VisionFiles, dtype: Any) -> None:
        super().__init__(files.mean, files.std, files.width, dtype)
        config, size = files.config, files.pixels.size
        self.is_dino = config["model_type"] != "vit"
        tensors = files.checkpoint.tensors(_POSITIONS)
        positions = _resized(tensors[_POSITIONS], size // config["patch_size"], "registers" in config["model_type"])
        arrays = {name: tensors[name] for name in tensors} | {_POSITIONS: positions}
        config = _USUAL | config | {"image_size": size, "drop_path_rate": 0.0, "use_mask_token": False}
        options: dict[str, Any] = {"data_format": "channels_last"}
        if not self.is_dino:
            arrays = {f"vit.{name}": array for name, array in arrays.items()}
            options["layer_norm_epsilon"] = config.get("layer_norm_eps", 1e-12)
        self.backbone = convert(files.checkpoint.name, config, arrays, self.dtype_policy, **options)
        for block, *_ in self.blocks():
            if not self.is_dino:
                block.mlp.dense_1.activation = gelu
            elif not config["use_swiglu_ffn"]:
                block.mlp.fc1.activation = gelu
        if self.is_dino:  # KerasHub's own saving would derive the positions in use from these, and lose their training
            self.backbone.embeddings.interpolated_position_embeddings.trainable = False

    def features(self, normalised: Any) -> Any:
        if normalised.shape[1] != self.backbone.image_shape[0]:
            raise kmm.KmmError("pixels and vision_model differ in size. Leave pixels out of prepare.")
        return self.backbone({"images": normalised} if self.is_dino else normalised)[:, 0]

    def blocks(self) -> list[list[Any]]:
        encoder = (
            self.backbone.encoder.layers if self.is_dino else self.backbone.get_layer("vit_encoder").encoder_layers
        )
        return [[block] for block in encoder]

    def attentions(self) -> list[Any]:
        return [block.attention.attention if self.is_dino else block.mha for [block] in self.blocks()]


def _resized(positions: np.ndarray, side: int, antialias: bool) -> np.ndarray:
    """Return `(1, 1 + side * side, width)` positions: that of [CLS], then the patches' by bicubic interpolation."""
    before = math.isqrt(positions.shape[1] - 1)
    if antialias:  # then PyTorch does as Pillow does
        shares = np.asarray(
            Image.fromarray(np.eye(before, dtype=np.float32)).resize((before, side), Image.Resampling.BICUBIC)
        )
    else:
        shares = _cubic_shares(before, side)
    grid = np.einsum("ya,xb,abw->yxw", shares, shares, positions[0, 1:].reshape(before, before, -1), optimize=True)
    return np.concatenate([positions[:, :1], grid.reshape(1, side * side, -1)], axis=1)


def _cubic_shares(before: int, after: int) -> np.ndarray:
    """Return each old point's share in each new one, by Keys's kernel with PyTorch's parameter of -0.75."""
    places = (np.arange(after)[:, None] + 0.5) * before / after - 0.5
    neighbours = np.floor(places).astype(int) + np.arange(-1, 3)
    gaps = np.abs(neighbours - places)
    weights = np.where(gaps <= 1, np.polyval([1.25, -2.25, 0, 1], gaps), np.polyval([-0.75, 3.75, -6, 3], gaps))
    return np.einsum("nk,nko->no", weights, np.eye(before)[neighbours.clip(0, before - 1)])
