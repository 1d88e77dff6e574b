"""Adam in one TensorFlow kernel for each variable, where Keras takes a dozen."""

from typing import Any

import tensorflow as tf

from kmm.network.encoder import keras


class FusedAdam(keras.optimizers.Adam):
    """It has the same variables as Keras's, and makes the update that Keras makes on a dense gradient. No `amsgrad`."""

    def _distributed_tf_update_step(self, distribution: Any, grads_and_vars: Any, learning_rate: Any) -> None:
        """Correct the rate for the moments' start at zero here, once for all variables."""
        step = tf.cast(self.iterations + 1, tf.float32)
        rate = tf.convert_to_tensor(learning_rate) * tf.sqrt(1 - self.beta_2**step) / (1 - self.beta_1**step)
        super()._distributed_tf_update_step(distribution, grads_and_vars, rate)

    def update_step(self, gradient: Any, variable: Any, learning_rate: Any) -> None:
        index = self._get_variable_index(variable)
        tf.raw_ops.ResourceApplyAdam(
            var=variable.handle,
            m=self._momentums[index].value.handle,
            v=self._velocities[index].value.handle,
            beta1_power=0.0,
            beta2_power=0.0,
            lr=tf.cast(learning_rate, variable.dtype),
            beta1=self.beta_1,
            beta2=self.beta_2,
            epsilon=self.epsilon,
            grad=tf.convert_to_tensor(gradient),
        )
