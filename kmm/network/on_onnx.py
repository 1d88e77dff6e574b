"""Running an exported network on ONNX Runtime. Nothing here imports Keras."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np

from kmm.base.errors import KmmError

_FATAL_ONLY = 4  # its failures are raised as well as logged


class OnnxModel:
    """A network with one output, from the bytes of its ONNX file. Threads may share it.

    Args:
        content: The bytes, as an array of `uint8`, which a plugin's `state` can hold.

    Example:
        >>> import numpy as np, onnx.parser
        >>> text = '<ir_version: 8, opset_import: ["" : 18]> g (float[N] x) => (float[N] y) {y = Neg(x)}'
        >>> content = np.frombuffer(onnx.parser.parse_model(text).SerializeToString(), np.uint8)
        >>> OnnxModel(content)({"x": np.float32([2])}).tolist()
        [-2.0]
    """

    def __init__(self, content: np.ndarray) -> None:
        self._content = content

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._content,)

    def __call__(self, arrays: Mapping[str, np.ndarray]) -> np.ndarray:
        """Return a batch's outputs."""
        return self.session.run(None, {given.name: arrays[given.name] for given in self.session.get_inputs()})[0]

    def outputs(self, rows: Iterable[np.ndarray], cpu_batch: int) -> Iterator[np.ndarray]:
        """For a network with one input, yield the output for each row, as a `FrozenModel` does."""
        rows, [given] = iter(rows), self.session.get_inputs()
        while batch := list(islice(rows, max(1, cpu_batch))):
            yield from self({given.name: np.stack(batch)})

    @cached_property
    def session(self) -> Any:
        # Otherwise it sends reports of its use to its makers. The first switch is read as it is imported.
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.log_severity_level = _FATAL_ONLY
        # Each bag has threads of its own, which would take the cores from the next bag while they waited for work.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        try:
            return onnxruntime.InferenceSession(self._content.tobytes(), options, ["CPUExecutionProvider"])
        except Exception as error:  # its errors have no other class in common
            raise KmmError(f"ONNX Runtime cannot load the network: {error}") from error
