"""Parts for what a plugin's `for_export` returns. They run on ONNX Runtime, and import no Keras."""

from kmm.network.exported import OnnxExtractor
from kmm.network.on_onnx import OnnxModel

__all__ = ["OnnxExtractor", "OnnxModel"]
