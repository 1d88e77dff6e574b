"""The devices that a run works on. They are an option of the run and never part of its recipe."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any, NoReturn

import numpy as np

from kmm.base.errors import KmmError, suggest
from kmm.network import backend as backends
from kmm.network.base_devices import Devices, Hosts, Wanted

__all__ = [
    "BUILDING",
    "Devices",
    "Hosts",
    "NoBackend",
    "crowding",
    "current",
    "forward",
    "is_crowded",
    "use",
    "without_keras",
]

PRECISIONS = ("auto", "float32", "mixed")
# Held while devices or a model are made, so that threads make each only once, and draw no seeds meant for another.
BUILDING = threading.RLock()
_WITHOUT_KERAS = "This run was started without Keras, since its recipe names no network and no encoder."
_in_use: ContextVar[Devices | None] = ContextVar("devices", default=None)
_crowded = ContextVar("crowded", default=False)


class NoBackend(Devices):
    """The CPU, for a run that imports no Keras."""

    def trainer(self, model: Any) -> NoReturn:
        raise KmmError(_WITHOUT_KERAS)

    def place(self, weights: Any) -> NoReturn:
        raise KmmError(_WITHOUT_KERAS)

    def predictor(self, model: Any) -> NoReturn:
        raise KmmError(_WITHOUT_KERAS)


def current() -> Devices:
    """The devices of this thread's run; outside a run, one device."""
    return _in_use.get() or _devices(Wanted(1), None, "auto", None)


def use(count: int | str = 1, hosts: Hosts | None = None, precision: str = "auto") -> AbstractContextManager[Devices]:
    """Work on `count` devices of each host, or on `all`. Several are GPUs; `cpu:2` makes two logical CPU devices."""
    wanted = Wanted.parse(count)
    if precision not in PRECISIONS:
        raise KmmError(f"There is no precision {precision!r}. {suggest(precision, PRECISIONS)}")
    return _working_on(_devices(wanted, hosts, precision, os.environ.get("TF_CONFIG")))


def without_keras() -> AbstractContextManager[Devices]:
    """Work on the CPU with no backend, as a model of regression or trees alone does."""
    return _working_on(NoBackend())


@contextmanager
def crowding(crowded: bool) -> Iterator[None]:
    """Say whether the run has a fit for every core. How many are at work must not count: it could change a result."""
    before = _crowded.set(crowded)
    try:
        yield
    finally:
        _crowded.reset(before)


def is_crowded() -> bool:
    return _crowded.get()


def forward(build: Callable[[], Any]) -> Callable[[Any], np.ndarray]:
    """Build a model on the current devices, and return a function that runs a batch of any size through it.

    No other host takes part, since each has its own cache and so may have nothing to compute.

    Args:
        build: Returns a functional `keras.Model` with one output.

    Example:
        >>> import numpy as np
        >>> from kmm.toolkit.layers import keras
        >>> def build():
        ...     given = keras.Input((2,))
        ...     return keras.Model(given, keras.layers.Dense(1, kernel_initializer="ones")(given))
        >>> forward(build)(np.float32([[1, 2], [3, 4]])).tolist()
        [[3.0], [7.0]]
    """
    devices = current().on_this_host()
    keras = backends.import_keras()
    with BUILDING, devices.scope():
        predict = devices.predictor(build())

    def run(inputs: Any) -> np.ndarray:
        rows = len(keras.tree.flatten(inputs)[0])
        if spare := -rows % devices.local:
            inputs = keras.tree.map_structure(lambda array: np.concatenate([array, array[[0] * spare]]), inputs)
        return predict(inputs, ())[:rows]

    return run


@contextmanager
def _working_on(devices: Devices) -> Iterator[Devices]:
    before = _in_use.set(devices)
    try:
        with devices.during_run():
            yield devices
    finally:
        _in_use.reset(before)


def _devices(wanted: Wanted, hosts: Hosts | None, precision: str, cluster: str | None) -> Devices:
    """The same request gets the same object, since a backend can join a cluster only once."""
    with BUILDING:
        return _with_precision(wanted, hosts, precision, cluster)


@cache
def _with_precision(wanted: Wanted, hosts: Hosts | None, precision: str, cluster: str | None) -> Devices:
    devices = _of_backend(wanted, hosts, cluster)
    if precision != "auto":
        devices.mixed = precision == "mixed"
    return devices


def _of_backend(wanted: Wanted, hosts: Hosts | None, cluster: str | None) -> Devices:
    """Each backend's module is imported only if it is the one at work, since the others need not be installed."""
    backend = backends.name()
    if hosts and backend != "jax":
        raise KmmError("A coordinator is for --backend jax. On TensorFlow, describe the hosts in TF_CONFIG.")
    if backend == "tensorflow":
        from kmm.network.on_tensorflow.devices import TensorFlowDevices

        return TensorFlowDevices(wanted, clustered=bool(cluster))
    if cluster:
        raise KmmError(f"TF_CONFIG is set, but the backend is {backend}. Unset it, or use --backend tensorflow.")
    if backend == "jax":
        from kmm.network.on_jax import JaxDevices

        return JaxDevices(wanted, hosts)
    if backend == "torch":
        from kmm.network.on_torch import TorchDevices

        return TorchDevices(wanted)
    raise KmmError(f"kmm does not run on Keras's {backend} backend. Use tensorflow, jax or torch.")
