"""JAX's devices: keras.distribution on one host, with jax.distributed on several."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from copy import copy
from typing import Any

import jax
import keras
import numpy as np
from jax.experimental.compilation_cache.compilation_cache import reset_cache

from kmm.base import cache
from kmm.base.errors import KmmError
from kmm.network.base_devices import (
    Devices,
    EpochRunner,
    Hosts,
    PlacedWeights,
    Predictor,
    StepSize,
    TrainingBatch,
    Wanted,
)
from kmm.network.batching import ahead
from kmm.network.stateless import call_with


class JaxDevices(Devices):
    """Variables are replicated and batches divided. A run keeps its compiled steps in the cache for later runs."""

    static = True

    def __init__(self, wanted: Wanted, hosts: Hosts | None) -> None:
        count = wanted.count
        if hosts:
            jax.distributed.initialize(
                hosts.coordinator, hosts.count, hosts.index, cluster_detection_method="deactivate"
            )
            self.hosts, self.chief = hosts.count, hosts.index == 0
        if wanted.logical_cpus:
            with suppress(RuntimeError):  # JAX has started, so the devices are what they are
                jax.config.update("jax_num_cpu_devices", count)
        local = jax.local_devices()
        self.kind, self.local = local[0].platform, count or len(local)
        wanted.check(self.kind)
        if self.local > len(local):
            raise KmmError(
                f"{count} devices were asked for, but JAX has {len(local)} ({self.kind}). "
                "Ask for fewer. Logical CPU devices can be made only before JAX's first use in a process."
            )
        self.mixed = self.kind != "cpu" and float(getattr(local[0], "compute_capability", 8)) >= 8
        everywhere = [d for host in range(self.hosts) for d in jax.local_devices(host)[: self.local]]
        self._here = jax.sharding.Mesh(np.array(local[: self.local]), ("batch",))
        self.distribution = keras.distribution.DataParallel(devices=everywhere, auto_shard_dataset=False)

    def on_this_host(self) -> Devices:
        if self.hosts == 1:
            return self
        alone = copy(self)
        alone.hosts = 1
        alone.distribution = keras.distribution.DataParallel(devices=list(self._here.devices), auto_shard_dataset=False)
        return alone

    def wait_for_hosts(self) -> None:
        """This has no time limit, whereas the first exchange of arrays gives up after half a minute on a CPU."""
        if self.hosts > 1:
            from jax.experimental.multihost_utils import live_devices

            with live_devices(jax.devices()):
                pass

    @contextmanager
    def during_run(self) -> Iterator[None]:
        if self.hosts > 1 or jax.config.jax_compilation_cache_dir:
            yield
            return
        usual_seconds = jax.config.jax_persistent_cache_min_compile_time_secs
        _keep_compiled(str(cache.area("compiled")), least_seconds=0)
        try:
            yield
        finally:
            _keep_compiled(None, usual_seconds)

    def scope(self) -> AbstractContextManager[Any]:
        return self.distribution.scope() if self.total > 1 else super().scope()

    def trainer(self, model: Any) -> EpochRunner:
        step = jax.jit(model.train_step, donate_argnums=0)

        def run_epoch(batches: Iterable[TrainingBatch], seed: int, size: StepSize) -> float:
            groups = (
                model.trainable_variables,
                model.non_trainable_variables,
                model.optimizer.variables,
                model.metrics_variables,
            )
            with self.scope(), jax.default_matmul_precision("highest"):  # float32 means float32, on a GPU too
                model.reset_metrics()
                state = tuple([variable.value for variable in group] for group in groups)
                logs = None
                for batch in ahead(batches):
                    jax.block_until_ready(logs)
                    arrays = jax.tree.map(self._divide, batch) if self.total > 1 else batch
                    logs, state = step(state, tuple(arrays))
                for group, values in zip(groups, state, strict=True):
                    for variable, value in zip(group, values, strict=True):
                        variable.assign(value)
            assert logs is not None
            return float(logs["loss"])

        return run_epoch

    def place(self, weights: Iterable[np.ndarray]) -> PlacedWeights:
        return jax.device_put(list(weights), jax.NamedSharding(self._here, jax.P()) if self.total > 1 else None)

    def predictor(self, model: Any) -> Predictor:
        @jax.jit
        def call(inputs: Any, weights: PlacedWeights) -> Any:
            with jax.default_matmul_precision("highest"):  # a GPU's default would make a risk depend on its batch
                return call_with(model, weights, inputs)

        def predict(inputs: Any, weights: PlacedWeights) -> np.ndarray:
            if self.total > 1:
                inputs = jax.device_put(inputs, jax.NamedSharding(self._here, jax.P("batch")))
            # The model's own are passed too, or they would be compiled in as constants.
            return np.asarray(call(inputs, weights or [variable.value for variable in model.weights]))

        return predict

    def _divide(self, array: np.ndarray) -> Any:
        layout = self.distribution.get_data_layout(array.shape).backend_layout
        return jax.make_array_from_callback(array.shape, layout, array.__getitem__)


def _keep_compiled(folder: str | None, least_seconds: float) -> None:
    jax.config.update("jax_compilation_cache_dir", folder)
    jax.config.update("jax_persistent_cache_min_compile_time_secs", least_seconds)
    reset_cache()  # JAX reads these settings only once
