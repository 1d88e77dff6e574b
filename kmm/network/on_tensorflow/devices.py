"""TensorFlow's devices: MirroredStrategy on one host, MultiWorkerMirroredStrategy on several."""

from __future__ import annotations

import threading
from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext
from copy import copy
from itertools import chain
from typing import Any

import numpy as np
import tensorflow as tf

from kmm.base.errors import KmmError
from kmm.network.base_devices import Devices, EpochRunner, PlacedWeights, Predictor, StepSize, TrainingBatch, Wanted
from kmm.network.on_tensorflow.adam import FusedAdam
from kmm.network.on_tensorflow.packed import PackedRows
from kmm.network.on_tensorflow.traced import Step, Steps, one_by_one, traced, traced_small, traced_tiny
from kmm.network.stateless import call_with
from kmm.network.token_rows import Rows, laid_out

_ON_ONE_CPU = {"tiny": traced_tiny, "small": traced_small, "large": traced}


class TensorFlowDevices(Devices):
    """Each step is traced once, for any batch size and length. One device is the default strategy's single replica."""

    adam = FusedAdam

    def __init__(self, wanted: Wanted, clustered: bool) -> None:
        if gpus := tf.config.list_physical_devices("GPU"):
            self.kind = "gpu"
            details = [tf.config.experimental.get_device_details(gpu) for gpu in gpus]
            self.mixed = all(gpu.get("compute_capability", (0, 0)) >= (8, 0) for gpu in details)
            tf.config.experimental.enable_op_determinism()
            # TensorFloat-32 rounds float32 to ten bits, which would make a risk depend on its batch and its device.
            tf.config.experimental.enable_tensor_float_32_execution(False)
        wanted.check(self.kind)
        count = wanted.count
        if clustered:
            self.strategy = self._join(count, gpus)
        elif count == 1:
            self.strategy = tf.distribute.get_strategy()
        else:
            self.strategy = tf.distribute.MirroredStrategy(self._names(count))
        self.local = self.strategy.num_replicas_in_sync // self.hosts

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
        alone.strategy = tf.distribute.MirroredStrategy(self.strategy.extended.worker_devices)
        return alone

    def scope(self) -> AbstractContextManager[Any]:
        return self.strategy.scope() if self.total > 1 else super().scope()

    def trainer(self, model: Any) -> EpochRunner:
        def step(batch: Any) -> None:
            model.train_step(batch)

        sound: dict[Any, Steps] = {}  # one that failed may still hold a batch, and is not used again

        def run_epoch(batches: Iterable[TrainingBatch], seed: int, size: StepSize) -> float:
            first = next(batches := iter(batches))
            trace = _ON_ONE_CPU[size] if self.kind == "cpu" and self.total == 1 else traced
            if (steps := sound.pop(trace, None)) is None:
                specs = (_input_specs(model, first.inputs), _any_rows(first.targets), _any_rows(first.sample_weights))
                steps = trace(lambda batch: self._spread(step, batch, self.total), specs)
            model.reset_metrics()
            steps(map(tuple, chain([first], batches)))
            sound[trace] = steps
            return float(model.get_metrics_result()["loss"])

        return run_epoch

    def place(self, weights: Iterable[np.ndarray]) -> PlacedWeights:
        return [tf.constant(values) for values in weights]

    def predictor(self, model: Any) -> Predictor:
        @tf.function(autograph=False)
        def call(inputs: Any, weights: PlacedWeights) -> Any:
            return self._spread(lambda part: call_with(model, weights, part), inputs, self.local)

        graphs: dict[int, Any] = {}  # by the number of weights that are passed: all or none
        tracing = threading.Lock()

        def predict(inputs: Any, weights: PlacedWeights) -> np.ndarray:
            with one_by_one() if self.kind == "cpu" and self.total == 1 else nullcontext():
                with tracing:
                    if len(weights) not in graphs:
                        graphs[len(weights)] = call.get_concrete_function(_input_specs(model, inputs), list(weights))
                parts = graphs[len(weights)](tf.nest.map_structure(tf.constant, inputs), list(weights))
            return np.concatenate([part.numpy() for part in parts])

        return predict

    def _spread(self, step: Step, batch: Any, parts: int) -> Any:
        """Cut a batch into `parts`, run `step` on those of this host's replicas, and return their results."""

        def replica(batch: Any) -> Any:
            with laid_out(PackedRows if self.kind == "cpu" else Rows):
                return step(batch)

        def share(context: Any) -> Any:
            part = context.replica_id_in_sync_group % parts
            return tf.nest.map_structure(lambda array: tf.split(array, parts)[part], batch)

        if self.total == 1:
            return [replica(batch)]
        shares = self.strategy.experimental_distribute_values_from_function(share)
        return self.strategy.experimental_local_results(self.strategy.run(replica, (shares,)))


def _input_specs(model: Any, example: Any) -> Any:
    """The model's inputs as tensor specifications, with the structure and the types of `example`."""
    pairs = zip(tf.nest.flatten(model.input), tf.nest.flatten(example), strict=True)
    return tf.nest.pack_sequence_as(example, [tf.TensorSpec(symbol.shape, array.dtype) for symbol, array in pairs])


def _any_rows(array: np.ndarray) -> Any:
    return tf.TensorSpec((None, *array.shape[1:]), array.dtype)
