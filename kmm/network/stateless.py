"""Running a model on weights that are passed in."""

from typing import Any

from kmm.network.base_devices import PlacedWeights
from kmm.network.encoder import keras


def call_with(model: keras.Model, weights: PlacedWeights, inputs: Any) -> Any:
    """Return the model's outputs as if `weights` were its own. The scope is this thread's, and no variable changes."""
    with keras.StatelessScope(list(zip(model.weights, weights, strict=True)) if weights else None):
        return model(inputs, training=False)
