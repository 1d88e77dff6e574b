"""PyTorch's one device, driven by Keras's own batch method."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np
import torch

from kmm.base.errors import KmmError
from kmm.network.base_devices import Devices, EpochRunner, PlacedWeights, Predictor, StepSize, TrainingBatch, Wanted
from kmm.network.batching import ahead
from kmm.network.encoder import keras
from kmm.network.stateless import call_with


class TorchDevices(Devices):
    """Steps run eagerly, so no shape is compiled."""

    def __init__(self, wanted: Wanted) -> None:
        if (wanted.count or torch.cuda.device_count()) > 1:
            raise KmmError("The torch backend trains on one device. Use --devices 1, or --backend tensorflow or jax.")
        if torch.cuda.is_available():
            self.kind, self.mixed = "gpu", torch.cuda.is_bf16_supported(including_emulation=False)
            torch.backends.cudnn.allow_tf32 = False  # it would round float32 to ten bits in convolutions
        wanted.check(self.kind)

    def trainer(self, model: Any) -> EpochRunner:
        def run_epoch(batches: Iterable[TrainingBatch], seed: int, size: StepSize) -> float:
            # Dropout draws on PyTorch's own generator, which no snapshot holds. The caller's is put back afterwards.
            losses = []
            with torch.random.fork_rng(range(torch.cuda.device_count())):
                for number, batch in enumerate(ahead(batches)):
                    torch.manual_seed(seed + number)  # so that an epoch in several calls draws the same
                    losses.append(model.train_on_batch(*batch))
            return float(np.mean(losses))

        return run_epoch

    def place(self, weights: Iterable[np.ndarray]) -> PlacedWeights:
        return [keras.ops.convert_to_tensor(np.array(values)) for values in weights]

    def predictor(self, model: Any) -> Predictor:
        def predict(inputs: Any, weights: PlacedWeights) -> np.ndarray:
            with torch.no_grad():
                tensors = keras.tree.map_structure(keras.ops.convert_to_tensor, inputs)
                return keras.ops.convert_to_numpy(call_with(model, weights, tensors))

        return predict
