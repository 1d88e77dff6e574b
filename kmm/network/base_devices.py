"""What the devices of every backend have in common, and how a run asks for them."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np

from kmm.base.errors import KmmError
from kmm.base.terminal import log
from kmm.network import backend as backends


class TrainingBatch(NamedTuple):
    """The samples of one step, in the order that Keras takes them in."""

    inputs: dict[str, np.ndarray]
    targets: np.ndarray
    sample_weights: np.ndarray


# How large the arrays of a step are, which decides how many threads are worth waking for it.
StepSize = Literal["tiny", "small", "large"]


class EpochRunner(Protocol):
    def __call__(self, batches: Iterable[TrainingBatch], seed: int, size: StepSize) -> float:
        """Take a step on each batch, and return the mean loss."""


# A value for each of a model's weights, as tensors on the devices. With none, a model uses its own variables.
PlacedWeights = Sequence[Any]
Predictor = Callable[[Any, PlacedWeights], np.ndarray]


@dataclass(frozen=True)
class Hosts:
    """A JAX job on several hosts, each of which passes its own `Hosts` to `kmm.run`.

    Args:
        coordinator: The first process's `host:port`.
        count: How many processes there are.
        index: Which of them this is, from 0.

    Raises:
        KmmError: If `index` is not one of `count` processes.

    Example:
        >>> import kmm
        >>> kmm.Hosts("node01:12345", count=2, index=1)
        Hosts(coordinator='node01:12345', count=2, index=1)
    """

    coordinator: str
    count: int
    index: int

    def __post_init__(self) -> None:
        if not 0 <= self.index < self.count:
            raise KmmError(f"There is no host {self.index} among {self.count}. Number the hosts from 0.")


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


class Devices(ABC):
    """Where a network is trained and run. Each backend has its own kind; `devices.use` and `current` make them.

    Attributes:
        local: How many devices this process has.
        hosts: How many processes train together.
        chief: Whether this process is the one that writes.
        static: Whether each new batch shape costs a compilation.
        mixed: Whether training computes in bfloat16. Risks are always computed in float32.
        adam: A quicker class than Keras's own Adam, and a `Paced` one, if the backend has one.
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
        return

    def during_run(self) -> AbstractContextManager[Any]:
        """The context of a whole run, for settings of the backend that must not outlast it."""
        return nullcontext()

    def scope(self) -> AbstractContextManager[Any]:
        """The context in which a model's variables are created."""
        return nullcontext()

    @abstractmethod
    def trainer(self, model: Any) -> EpochRunner:
        """Return a function that trains a compiled model for one epoch."""

    @abstractmethod
    def place(self, weights: Iterable[np.ndarray]) -> PlacedWeights:
        """Copy weights to this host's devices, once for any number of predictions."""

    @abstractmethod
    def predictor(self, model: Any) -> Predictor:
        """Return a function from inputs and weights to outputs, which changes nothing and which threads may share.

        The inputs' rows must divide evenly over this host's devices.
        """
