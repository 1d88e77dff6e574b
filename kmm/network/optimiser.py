"""What fine-tuning asks of Adam: lower rates for some weights, a warm-up and clipping."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from kmm.network.encoder import keras

ops = keras.ops


class Paced(keras.optimizers.Optimizer):
    """An optimiser that can warm up, clip its gradient, and give each variable its own share of the learning rate.

    All of it happens inside the step, so `learning_rate` stays a variable that a schedule or a callback may set.
    A subclass fills `positions` in `build`, and takes its steps at `rate_of`.

    Args:
        shares: A factor on the learning rate for each variable, in the order that `build` is given them.
        warmup: The rate rises evenly over this many steps.
        clip: The greatest length of the whole gradient.
    """

    positions: dict[str, int]  # by the id of the variable that `update_step` is given

    def __init__(
        self,
        learning_rate: float,
        shares: Sequence[float] = (),
        warmup: int = 0,
        clip: float | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(learning_rate, **kwargs)
        self.shares, self.warmup, self.clip = tuple(shares), warmup, clip

    def rate_of(self, variable: Any, learning_rate: Any) -> Any:
        if self.shares:
            learning_rate = ops.multiply(learning_rate, self.shares[self.positions[str(id(variable))]])
        if self.warmup:
            steps = ops.cast(self.iterations, "float32") + 1
            learning_rate = ops.multiply(learning_rate, ops.minimum(steps / self.warmup, 1.0))
        return learning_rate

    def apply(self, grads: Sequence[Any], trainable_variables: Sequence[Any] | None = None) -> None:
        """Keras's own clipping would measure each TensorFlow device's part alone, and so depend on their number."""
        if self.clip:
            whole = self.of_whole_batch([gradient for gradient in grads if gradient is not None])
            length = ops.sqrt(sum(ops.sum(ops.square(gradient)) for gradient in whole))
            factor = self.clip / ops.maximum(length, self.clip)
            grads = [None if gradient is None else ops.multiply(gradient, factor) for gradient in grads]
        super().apply(grads, trainable_variables)

    def of_whole_batch(self, gradients: list[Any]) -> list[Any]:
        """Return the gradients as dense tensors, summed over any devices that each hold a part."""
        return gradients

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"shares": list(self.shares), "warmup": self.warmup, "clip": self.clip}


@keras.saving.register_keras_serializable("kmm")
class PacedAdam(Paced, keras.optimizers.Adam):
    """Keras's Adam, paced, for JAX and PyTorch."""

    def build(self, variables: Sequence[Any]) -> None:
        super().build(variables)
        self.positions = {str(id(variable)): position for position, variable in enumerate(variables)}

    def update_step(self, gradient: Any, variable: Any, learning_rate: Any) -> None:
        super().update_step(gradient, variable, self.rate_of(variable, learning_rate))
