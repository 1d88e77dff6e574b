"""Adam in one TensorFlow kernel for each variable, where Keras takes a dozen."""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from kmm.network.encoder import keras
from kmm.network.optimiser import Paced

_BETA_1, _BETA_2, _EPSILON = 0.9, 0.999, 1e-7  # Keras's defaults


@keras.saving.register_keras_serializable("kmm")
class FusedAdam(Paced):
    """It makes the update that Keras's Adam makes on a dense gradient.

    On a sparse one, Keras squares a repeated word's parts before adding them up, which is not Adam.
    """

    def build(self, variables: Sequence[Any]) -> None:
        super().build(variables)
        self.momentums, self.velocities = self.add_optimizer_variables(variables, ["momentum", "velocity"])
        # On several devices, `update_step` is given each device's own copy of a variable.
        copies = tf.distribute.get_strategy().experimental_local_results
        self.positions = {
            str(id(copy)): position
            for position, variable in enumerate(variables)
            for copy in (variable.value, *copies(variable.value))
        }

    def of_whole_batch(self, gradients: list[Any]) -> list[Any]:
        dense = [tf.convert_to_tensor(gradient) for gradient in gradients]
        return tf.distribute.get_replica_context().all_reduce(tf.distribute.ReduceOp.SUM, dense)

    def update_step(self, gradient: Any, variable: Any, learning_rate: Any) -> None:
        position, step = self.positions[str(id(variable))], tf.cast(self.iterations + 1, variable.dtype)
        tf.raw_ops.ResourceApplyAdam(
            var=variable.handle,
            m=self.momentums[position].value.handle,
            v=self.velocities[position].value.handle,
            beta1_power=_BETA_1**step,
            beta2_power=_BETA_2**step,
            lr=tf.cast(self.rate_of(variable, learning_rate), variable.dtype),
            beta1=_BETA_1,
            beta2=_BETA_2,
            epsilon=_EPSILON,
            grad=self.penalised(tf.convert_to_tensor(gradient), variable),
        )
