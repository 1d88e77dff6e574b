"""A frozen image encoder as an exported model carries it."""

from collections.abc import Iterator, Sequence

import numpy as np

import kmm
from kmm.toolkit.exported import OnnxExtractor
from kmm_image.pixels import Pixels


@kmm.register("onnx_image")
class OnnxImage(OnnxExtractor):
    """It holds the network and the settings of `pixels`."""

    reads = "image"

    def extract(self, items: Sequence[str]) -> Iterator[np.ndarray]:
        return Pixels(**self.state["pixels"]).vectors(items, self.network)
