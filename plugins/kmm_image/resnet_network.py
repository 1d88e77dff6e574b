"""KerasHub's ResNet, with the weights of timm's or of transformers'."""

import re
from typing import Any

from kmm.toolkit.layers import ops
from kmm.toolkit.pretrained import convert
from kmm_image.pooled_network import PooledNetwork, named_blocks
from kmm_image.vision_files import VisionFiles

_PARTS = {"convolution": "conv", "normalization": "bn"}


class ResNetNetwork(PooledNetwork):
    """Its features are the means of the last maps."""

    def __init__(self, files: VisionFiles, dtype: Any) -> None:
        super().__init__(files.mean, files.std, files.width, dtype)
        config, options = files.config, {"data_format": "channels_last"}
        if not files.from_timm:
            options |= {"stackwise_num_blocks": config["depths"], "block_type": f"{config['layer_type']}_block"}
        tensors = files.checkpoint.tensors("layer1.0.conv1.weight", _as_in_timm)
        arrays = {name: tensors[name] for name in tensors}
        architecture = {"architecture": config.get("architecture", "resnet50")}
        self.backbone = convert(files.checkpoint.name, architecture, arrays, self.dtype_policy, **options)

    def features(self, normalised: Any) -> Any:
        return ops.mean(self.backbone(normalised, training=False), axis=(1, 2))

    def blocks(self) -> list[list[Any]]:
        return named_blocks(self.backbone)


def _as_in_timm(name: str) -> str:
    """KerasHub's converter knows only timm's names for the same tensors."""
    name = re.sub(r"embedder\.embedder\.(\w+)", lambda part: f"{_PARTS[part[1]]}1", name)
    name = re.sub(r"encoder\.stages\.(\d)\.layers", lambda part: f"layer{int(part[1]) + 1}", name)
    name = re.sub(r"layer\.(\d)\.(\w+)", lambda part: f"{_PARTS[part[2]]}{int(part[1]) + 1}", name)
    return name.replace("shortcut.convolution", "downsample.0").replace("shortcut.normalization", "downsample.1")
