"""What a recipe asks of Adam: lower rates for some weights, a warm-up, clipping, a penalty and averaged weights."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from kmm.network.encoder import keras

ops = keras.ops


@dataclass(frozen=True)
class Averaged:
    """A model's variable and its moving average. Keras would take a plain pair for two of the optimiser's own."""

    latest: Any
    average: Any


class Paced(keras.optimizers.Optimizer):
    """An optimiser that can warm up, clip, penalise, average, and give each variable its own share of the rate.

    All of it happens inside the step, so `learning_rate` stays a variable that a schedule or a callback may set.
    A subclass fills `positions` in `build`, and takes its steps along `penalised` at `rate_of`.

    Args:
        shares: A factor on the learning rate for each variable, in the order that `build` is given them.
        warmup: The rate rises evenly over this many steps.
        clip: The greatest length of the whole gradient.
        penalties: For each variable, the multiple of it that is added to its gradient.
        averages: Keep each variable's moving average in `averaged`. The variable `momentum` is the part of it that
            outlasts a step. Keras's own is a constant, which would cost a compilation for each size of training set.
    """

    positions: dict[str, int]  # by the id of the variable that `update_step` is given

    def __init__(
        self,
        learning_rate: float,
        shares: Sequence[float] = (),
        warmup: int = 0,
        clip: float | None = None,
        penalties: Sequence[float] = (),
        averages: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(learning_rate, **kwargs)
        self.shares, self.warmup, self.clip = tuple(shares), warmup, clip
        self.penalties, self.averages = tuple(penalties), averages
        self.averaged: list[Averaged] = []

    def build(self, variables: Sequence[Any]) -> None:
        super().build(variables)
        if self.averages:
            self.momentum = self.add_variable((), name="momentum")
            self.averaged = list(map(Averaged, variables, self.add_optimizer_variables(variables, "average")))

    def rate_of(self, variable: Any, learning_rate: Any) -> Any:
        if self.shares:
            learning_rate = ops.multiply(learning_rate, self.shares[self.positions[str(id(variable))]])
        if self.warmup:
            steps = ops.cast(self.iterations, "float32") + 1
            learning_rate = ops.multiply(learning_rate, ops.minimum(steps / self.warmup, 1.0))
        return learning_rate

    def penalised(self, gradient: Any, variable: Any) -> Any:
        penalty = self.penalties[self.positions[str(id(variable))]] if self.penalties else 0
        return gradient + variable * penalty if penalty else gradient

    def apply(self, grads: Sequence[Any], trainable_variables: Sequence[Any] | None = None) -> None:
        """Keras's own clipping would measure each TensorFlow device's part alone, and so depend on their number."""
        if self.clip:
            whole = self.of_whole_batch([gradient for gradient in grads if gradient is not None])
            length = ops.sqrt(sum(ops.sum(ops.square(gradient)) for gradient in whole))
            factor = self.clip / ops.maximum(length, self.clip)
            grads = [None if gradient is None else ops.multiply(gradient, factor) for gradient in grads]
        super().apply(grads, trainable_variables)
        if self.averaged:
            pull = 1 - self.momentum * ops.cast(self.iterations > 1, "float32")  # the first step starts the average
            for pair in self.averaged:
                self.assign_add(pair.average, (pair.latest - pair.average) * pull)

    def of_whole_batch(self, gradients: list[Any]) -> list[Any]:
        """Return the gradients as dense tensors, summed over any devices that each hold a part."""
        return gradients

    def get_config(self) -> dict[str, Any]:
        own = {"shares": list(self.shares), "warmup": self.warmup, "clip": self.clip}
        return super().get_config() | own | {"penalties": list(self.penalties), "averages": self.averages}


@keras.saving.register_keras_serializable("kmm")
class PacedAdam(Paced, keras.optimizers.Adam):
    """Keras's Adam, paced, for JAX and PyTorch."""

    def build(self, variables: Sequence[Any]) -> None:
        super().build(variables)
        self.positions = {str(id(variable)): position for position, variable in enumerate(variables)}

    def update_step(self, gradient: Any, variable: Any, learning_rate: Any) -> None:
        super().update_step(self.penalised(gradient, variable), variable, self.rate_of(variable, learning_rate))
