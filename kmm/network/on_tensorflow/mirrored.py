"""TensorFlow's devices: MirroredStrategy on one host, MultiWorkerMirroredStrategy on several."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from copy import copy
from itertools import chain
from typing import Any

import numpy as np
import tensorflow as tf

from kmm.base.errors import KmmError
from kmm.network.batching import ahead
from kmm.network.devices import Batch, Devices, Train, Wanted
from kmm.network.on_tensorflow.adam import FusedAdam
from kmm.network.on_tensorflow.packed import Packed
from kmm.network.on_tensorflow.traced import Staged, Step, traced, traced_small
from kmm.network.token_rows import Rows, laid_out


class Mirrored(Devices):
    """Each step is traced once, for any batch size and length. One device is the default strategy's single replica."""

    adam = FusedAdam

    def __init__(self, wanted: Wanted, clustered: bool) -> None:
        tf.get_logger().setLevel("ERROR")
        if gpus := tf.config.list_physical_devices("GPU"):
            self.kind = "gpu"
            details = [tf.config.experimental.get_device_details(gpu) for gpu in gpus]
            self.mixed = all(found.get("compute_capability", (0, 0)) >= (8, 0) for found in details)
            tf.config.experimental.enable_op_determinism()
            # TensorFloat-32 rounds float32 to ten bits, which would make a risk depend on its batch and its device.
            tf.config.experimental.enable_tensor_float_32_execution(False)
        wanted.check(self.kind)
        count = wanted.count
        if clustered:
            self._strategy = self._join(count, gpus)
        elif count == 1:
            self._strategy = tf.distribute.get_strategy()
        else:
            self._strategy = tf.distribute.MirroredStrategy(self._names(count))
        self.local = self._strategy.num_replicas_in_sync // self.hosts

    def _names(self, count: int | None) -> list[str]:
        if self.kind == "cpu" and count:
            try:
                layout = [tf.config.LogicalDeviceConfiguration()] * count
                tf.config.set_logical_device_configuration(tf.config.list_physical_devices("CPU")[0], layout)
            except RuntimeError:
                pass  # TensorFlow has started, so the devices are what they are
        names = [device.name for device in tf.config.list_logical_devices(self.kind.upper())]
        if count and count > len(names):
            raise KmmError(
                f"{count} devices were asked for, but TensorFlow has {len(names)} ({self.kind}). "
                "Ask for fewer. Logical CPU devices can be made only before TensorFlow's first use in a process."
            )
        return names[:count]

    def _join(self, count: int | None, gpus: list[Any]) -> Any:
        if count and count > max(len(gpus), 1):
            raise KmmError(f"{count} devices were asked for, but with TF_CONFIG this host has {max(len(gpus), 1)}.")
        try:
            tf.config.set_visible_devices(gpus[:count], "GPU")
            strategy = tf.distribute.MultiWorkerMirroredStrategy()
        except (RuntimeError, ValueError, KeyError, TypeError) as error:
            raise KmmError(f"TF_CONFIG does not describe a cluster that this process can join: {error}") from error
        self.hosts = sum(map(len, strategy.cluster_resolver.cluster_spec().as_dict().values())) or 1
        self.chief = strategy.extended.should_checkpoint
        return strategy

    def on_this_host(self) -> Devices:
        if self.hosts == 1:
            return self
        alone = copy(self)
        alone.hosts = 1
        alone._strategy = tf.distribute.MirroredStrategy(self._strategy.extended.worker_devices)
        return alone

    def scope(self) -> AbstractContextManager[Any]:
        return self._strategy.scope() if self.total > 1 else super().scope()

    def trainer(self, model: Any) -> Train:
        def step(batch: Any) -> None:
            model.train_step(batch)

        sound: dict[Any, Staged] = {}  # one that failed may still hold a batch, and is not used again

        def train(batches: Iterable[Batch], seed: int, small: bool) -> float:
            first = next(batches := iter(batches))
            trace = traced_small if small and self.kind == "cpu" and self.total == 1 else traced
            specs = (_specs(model), _rows(first[1]), _rows(first[2]))
            stage = sound.pop(trace, None) or trace(self._spread(step, self.total), specs)
            model.reset_metrics()
            for take in ahead(map(stage, chain([first], batches))):
                take()
            sound[trace] = stage
            return float(model.get_metrics_result()["loss"])

        return train

    def predictor(self, model: Any) -> Callable[[Any], np.ndarray]:
        step = self._spread(lambda inputs: model(inputs, training=False), self.local)
        graphs: list[Staged] = []

        def predict(inputs: Any) -> np.ndarray:
            if not graphs:
                graphs.append(traced(step, _specs(model, inputs)))
            return np.concatenate([part.numpy() for part in graphs[0](inputs)()])

        return predict

    def _spread(self, step: Step, parts: int) -> Step:
        """Return a function that cuts a batch into `parts` and runs `step` on those of this host's replicas."""

        def replica(batch: Any) -> Any:
            with laid_out(Packed if self.kind == "cpu" else Rows):
                return step(batch)

        def spread(batch: Any) -> Any:
            if self.total == 1:
                return [replica(batch)]

            def share(context: Any) -> Any:
                part = context.replica_id_in_sync_group % parts
                return tf.nest.map_structure(lambda array: tf.split(array, parts)[part], batch)

            shares = self._strategy.experimental_distribute_values_from_function(share)
            return self._strategy.experimental_local_results(self._strategy.run(replica, (shares,)))

        return spread


def _specs(model: Any, example: Any = None) -> Any:
    """The model's inputs as tensor specifications, in the structure that they are passed in."""
    specs = tf.nest.map_structure(lambda tensor: tf.TensorSpec(tensor.shape, tensor.dtype), model.input)
    if example is None:
        return specs
    pairs = zip(tf.nest.flatten(specs), tf.nest.flatten(example), strict=True)
    return tf.nest.pack_sequence_as(example, [tf.TensorSpec(spec.shape, array.dtype) for spec, array in pairs])


def _rows(array: np.ndarray) -> Any:
    return tf.TensorSpec((None, *array.shape[1:]), array.dtype)
