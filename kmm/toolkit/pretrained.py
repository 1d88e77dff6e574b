"""Parts for encoders with published weights: finding the files, running on the run's devices, keeping the newest."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any

import numpy as np

from kmm.features.vector_store import keep_newest
from kmm.network.checkpoints import Checkpoint
from kmm.network.conversion import convert, converted_once
from kmm.network.devices import BUILDING, Devices, current, forward
from kmm.network.fine_tuning import Trainable, train_only
from kmm.network.on_transformers import library, transformers_config, transformers_model
from kmm.network.tensors import Tensors

__all__ = [
    "Checkpoint", "FrozenModel", "Tensors", "Trainable", "convert", "converted_once", "forward", "keep_newest",
    "library", "train_only", "transformers_config", "transformers_model",
]  # fmt: skip

_GPU_BATCHES = 8


class FrozenModel:
    """The Keras model that `build` returns, made on first use and kept for as long as the devices stay the same.

    Threads may share it.

    Args:
        build: Returns a functional `keras.Model` with one input and one output.

    Example:
        >>> import numpy as np
        >>> from kmm.toolkit.layers import keras
        >>> def build():
        ...     given = keras.Input((2,))
        ...     return keras.Model(given, keras.layers.Dense(1, kernel_initializer="ones")(given))
        >>> [output.tolist() for output in FrozenModel(build).outputs(np.float32([[1, 2], [3, 4]]), cpu_batch=8)]
        [[3.0], [7.0]]
    """

    def __init__(self, build: Callable[[], Any]) -> None:
        self._build = build
        self._built: dict[Devices, Callable[[Any], np.ndarray]] = {}

    def outputs(self, rows: Iterable[np.ndarray], cpu_batch: int) -> Iterator[np.ndarray]:
        """Yield the output for each row, in order. `cpu_batch` is how many rows one CPU should take at once."""
        devices, rows = current(), iter(rows)
        size = max(1, cpu_batch) * devices.local * (1 if devices.kind == "cpu" else _GPU_BATCHES)
        while batch := list(islice(rows, size)):
            # Where each new shape is compiled, a batch is either full or a single row.
            spare = size - len(batch) if devices.static and len(batch) > 1 else 0
            yield from self._on(devices)(np.stack(batch + batch[:1] * spare))[: len(batch)]

    def to_onnx(self) -> np.ndarray:
        """Return the bytes of an ONNX file that computes the same, for an `OnnxExtractor`."""
        from kmm.network.exporting import exported_frozen

        with BUILDING:
            return exported_frozen(self._build())

    def _on(self, devices: Devices) -> Callable[[Any], np.ndarray]:
        with BUILDING:
            if devices not in self._built:
                self._built = {devices: forward(self._build)}
            return self._built[devices]
