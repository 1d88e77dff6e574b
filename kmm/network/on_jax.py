"""JAX's devices: keras.distribution on one host, with jax.distributed on several."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, suppress
from copy import copy
from typing import Any

import jax
import keras
import numpy as np

from kmm.base import cache
from kmm.base.errors import KmmError
from kmm.network.batching import ahead
from kmm.network.devices import Batch, Devices, Hosts, Train, Wanted


class Sharded(Devices):
    """Variables are replicated and batches divided. Compiled steps are kept in the cache for later runs."""

    static = True

    def __init__(self, wanted: Wanted, hosts: Hosts | None) -> None:
        count = wanted.count
        if hosts:
            jax.distributed.initialize(
                hosts.coordinator, hosts.count, hosts.index, cluster_detection_method="deactivate"
            )
            self.hosts, self.chief = hosts.count, hosts.index == 0
        elif not jax.config.jax_compilation_cache_dir:
            jax.config.update("jax_compilation_cache_dir", str(cache.area("compiled")))
            jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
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
        self._distribution = keras.distribution.DataParallel(devices=everywhere, auto_shard_dataset=False)

    def on_this_host(self) -> Devices:
        if self.hosts == 1:
            return self
        alone = copy(self)
        alone.hosts = 1
        alone._distribution = keras.distribution.DataParallel(
            devices=list(self._here.devices), auto_shard_dataset=False
        )
        return alone

    def wait_for_hosts(self) -> None:
        """This has no time limit, whereas the first exchange of arrays gives up after half a minute on a CPU."""
        if self.hosts > 1:
            from jax.experimental.multihost_utils import live_devices

            with live_devices(jax.devices()):
                pass

    def scope(self) -> AbstractContextManager[Any]:
        return self._distribution.scope() if self.total > 1 else super().scope()

    def trainer(self, model: Any) -> Train:
        step = jax.jit(model.train_step, donate_argnums=0)

        def train(batches: Iterable[Batch], seed: int, small: bool) -> float:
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
                    logs, state = step(state, jax.tree.map(self._divide, batch) if self.total > 1 else batch)
                for group, values in zip(groups, state, strict=True):
                    for variable, value in zip(group, values, strict=True):
                        variable.assign(value)
            assert logs is not None
            return float(logs["loss"])

        return train

    def predictor(self, model: Any) -> Callable[[Any], np.ndarray]:
        variables = (model.trainable_variables, model.non_trainable_variables)

        @jax.jit
        def call(state: Any, inputs: Any) -> Any:
            with jax.default_matmul_precision("highest"):  # a GPU's default would make a risk depend on its batch
                return model.stateless_call(*state, inputs, training=False)[0]

        def predict(inputs: Any) -> np.ndarray:
            state = [[variable.value for variable in group] for group in variables]
            if self.total > 1:
                state = jax.tree.map(self._local_copy, state)
                inputs = jax.device_put(inputs, jax.NamedSharding(self._here, jax.P("batch")))
            return np.asarray(call(state, inputs))

        return predict

    def _divide(self, array: np.ndarray) -> Any:
        layout = self._distribution.get_data_layout(array.shape).backend_layout
        return jax.make_array_from_callback(array.shape, layout, array.__getitem__)

    def _local_copy(self, value: Any) -> Any:
        """The same replicated array, known to this host's devices alone, so that each host predicts by itself."""
        replicated = jax.NamedSharding(self._here, jax.P())
        if value.is_fully_addressable:
            return jax.device_put(value, replicated)
        return jax.make_array_from_single_device_arrays(
            value.shape, replicated, [s.data for s in value.addressable_shards]
        )
