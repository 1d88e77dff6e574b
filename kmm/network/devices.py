"""The devices that a run works on. They are an option of the run and never part of its recipe."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np

from kmm.base.errors import KmmError, suggest
from kmm.base.terminal import log
from kmm.network import backend as backends
from kmm.network.batching import ahead

PRECISIONS = ("auto", "float32", "mixed")

Batch = tuple[dict[str, np.ndarray], np.ndarray, np.ndarray]
Train = Callable[[Iterable[Batch], int, bool], float]


@dataclass(frozen=True)
class Hosts:
    """A JAX job on several hosts: the coordinator's `host:port`, how many processes there are, and which this is."""

    coordinator: str
    count: int
    index: int


@dataclass(frozen=True)
class Wanted:
    """The devices that were asked for on each host: `count` of them, or with `None` all."""

    count: int | None
    logical_cpus: bool = False

    @classmethod
    def parse(cls, devices: int | str) -> Wanted:
        if devices == "all":
            return cls(None)
        match = re.fullmatch(r"(cpu:)?([0-9]+)", str(devices))
        if not match or not 1 <= int(match[2]) <= 64:
            raise KmmError(f"devices should be 'all', a number from 1 to 64 or such as 'cpu:2', but is {devices!r}.")
        return cls(int(match[2]), logical_cpus=bool(match[1]))

    def check(self, kind: str) -> None:
        """Refuse to let one kind of device stand in for another. `kind` is the one that the backend would use."""
        if kind != "cpu":
            if self.logical_cpus:
                raise KmmError(f"devices is cpu:{self.count}, but there is a GPU. Hide it: CUDA_VISIBLE_DEVICES=-1.")
        elif self.count is None:
            log.warning("%s finds no GPU, so this run uses the CPU.", backends.name())
        elif self.count > 1 and not self.logical_cpus:
            raise KmmError(
                f"{self.count} devices were asked for, but {backends.name()} finds no GPU. Check `nvidia-smi`, and "
                'install the CUDA libraries: pip install ".[gpu]", or ".[jax-gpu]" for JAX. One device already uses '
                f"every core of the CPU; to test with logical CPU devices, use --devices cpu:{self.count}."
            )


class Devices:
    """One device, driven by Keras's own batch methods. That serves PyTorch; the other backends specialise it.

    Attributes:
        local: How many devices this process has.
        hosts: How many processes train together.
        chief: Whether this process is the one that writes.
        static: Whether each new batch shape costs a compilation.
        mixed: Whether training computes in bfloat16. Risks are always computed in float32.
        adam: A quicker class than Keras's own Adam, if the backend has one.
    """

    local = hosts = 1
    chief = True
    static = mixed = False
    kind = "cpu"
    adam: Any = None

    @property
    def total(self) -> int:
        return self.local * self.hosts

    def describe(self) -> dict[str, Any]:
        precision = "mixed" if self.mixed else "float32"
        return {"kind": self.kind, "count": self.total, "hosts": self.hosts, "precision": precision}

    def on_this_host(self) -> Devices:
        """This host's devices by themselves, for work that the other hosts may not do."""
        return self

    def wait_for_hosts(self) -> None:
        """Return once every host has come this far. A backend whose steps wait without a limit need do nothing."""

    def scope(self) -> AbstractContextManager[Any]:
        """The context in which a model's variables are created."""
        return nullcontext()

    def trainer(self, model: Any) -> Train:
        """Return a function that takes a step on each batch and returns the mean loss.

        It is also given the epoch's seed, and whether all of a step's arrays are small.
        """
        import torch

        def train(batches: Iterable[Batch], seed: int, small: bool) -> float:
            torch.manual_seed(seed)  # dropout draws on PyTorch's own generator, which no snapshot holds
            return float(np.mean([model.train_on_batch(*batch) for batch in ahead(batches)]))

        return train

    def predictor(self, model: Any) -> Callable[[Any], np.ndarray]:
        """Return a function from inputs, whose rows divide evenly over this host's devices, to outputs in order."""
        import torch

        return torch.no_grad()(model.predict_on_batch)


_in_use: list[Devices] = []
_found: dict[tuple[Any, ...], Devices] = {}


def current() -> Devices:
    """The devices of the run in progress; outside a run, one device."""
    return _in_use[-1] if _in_use else _find(Wanted(1), None, "auto", None)


@contextmanager
def use(count: int | str = 1, hosts: Hosts | None = None, precision: str = "auto") -> Iterator[Devices]:
    """Work on `count` devices of each host, or on `all`. Several are GPUs; `cpu:2` makes two logical CPU devices."""
    wanted = Wanted.parse(count)
    if precision not in PRECISIONS:
        raise KmmError(f"There is no precision {precision!r}. {suggest(precision, PRECISIONS)}")
    _in_use.append(_find(wanted, hosts, precision, os.environ.get("TF_CONFIG")))
    try:
        yield _in_use[-1]
    finally:
        _in_use.pop()


@contextmanager
def without_keras() -> Iterator[Devices]:
    """Work on the CPU with no backend, as a model of regression or trees alone does."""
    _in_use.append(Devices())
    try:
        yield _in_use[-1]
    finally:
        _in_use.pop()


def forward(build: Callable[[], Any]) -> Callable[[Any], np.ndarray]:
    """Build a model on the current devices, and return a function that runs a batch of any size through it.

    No other host takes part, since each has its own cache and so may have nothing to compute.
    """
    devices = current().on_this_host()
    import keras

    with devices.scope():
        predict = devices.predictor(build())

    def run(inputs: Any) -> np.ndarray:
        rows = len(keras.tree.flatten(inputs)[0])
        if spare := -rows % devices.local:
            inputs = keras.tree.map_structure(lambda array: np.concatenate([array, array[[0] * spare]]), inputs)
        return predict(inputs)[:rows]

    return run


def _find(wanted: Wanted, hosts: Hosts | None, precision: str, cluster: str | None) -> Devices:
    key = (wanted, hosts, precision, cluster)
    if key not in _found:
        _found[key] = _create(wanted, hosts, cluster)
        _found[key].mixed = precision == "mixed" or (precision == "auto" and _found[key].mixed)
    return _found[key]


def _create(wanted: Wanted, hosts: Hosts | None, cluster: str | None) -> Devices:
    backend = backends.name()
    if hosts and backend != "jax":
        raise KmmError("A coordinator is for --backend jax. On TensorFlow, describe the hosts in TF_CONFIG.")
    if backend == "tensorflow":
        from kmm.network.on_tensorflow.mirrored import Mirrored

        return Mirrored(wanted, clustered=bool(cluster))
    if cluster:
        raise KmmError(f"TF_CONFIG is set, but the backend is {backend}. Unset it, or use --backend tensorflow.")
    if backend == "jax":
        from kmm.network.on_jax import Sharded

        return Sharded(wanted, hosts)
    if backend != "torch":
        raise KmmError(f"kmm does not run on Keras's {backend} backend. Use tensorflow, jax or torch.")
    import torch

    if (wanted.count or torch.cuda.device_count()) > 1:
        raise KmmError("The torch backend trains on one device. Use --devices 1, or --backend tensorflow or jax.")
    devices = Devices()
    if torch.cuda.is_available():
        devices.kind, devices.mixed = "gpu", torch.cuda.is_bf16_supported(including_emulation=False)
        torch.backends.cudnn.allow_tf32 = False  # it would round float32 to ten bits in convolutions
    wanted.check(devices.kind)
    return devices
