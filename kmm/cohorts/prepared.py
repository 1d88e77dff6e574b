"""One input as numbers, ready to be cut into batches."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from kmm.cohorts.records import Ragged


class Array(Protocol):
    """A NumPy array, a memory map, a SciPy CSR array or a `Lazy`: anything indexed by an array of row numbers."""

    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def dtype(self) -> Any: ...
    def __getitem__(self, rows: Any, /) -> Any: ...


@dataclass(frozen=True)
class Lazy:
    """An array whose rows `fetch` computes or reads when a batch asks for them."""

    shape: tuple[int, ...]
    dtype: Any
    fetch: Callable[[np.ndarray], np.ndarray]

    def __getitem__(self, rows: np.ndarray) -> np.ndarray:
        return self.fetch(rows)


def gather(array: Array, rows: np.ndarray) -> np.ndarray:
    """Return these rows as a dense array."""
    found = array[rows]
    return found.toarray() if hasattr(found, "toarray") else np.asarray(found)


@dataclass(frozen=True, eq=False)
class Prepared(Ragged):
    """Arrays with one row per step (a word, a day, a film, a table's row), without padding.

    A batch turns each `(steps, ...)` array into `(batch, length, ...)`: oldest step first, zeros after the last. The
    first encoder takes `arrays` by position, then `mask`, then `extras` and `shared` by name.

    Attributes:
        arrays: float32, int32 or uint8.
        sizes: What an encoder cannot see in the shapes, such as a vocabulary's size, as JSON.
        counts: What was dropped, filled or cut short, such as `{"words cut from long texts": 12}`.
        extras: Per-step arrays that the graph adds for an encoder's `needs`.
        shared: Arrays that belong to no sample. Every batch gets them whole, behind a first axis of 1.
    """

    arrays: Mapping[str, Array]
    sizes: Mapping[str, Any] = field(default_factory=dict)
    counts: Mapping[str, int] = field(default_factory=dict)
    extras: Mapping[str, Array] = field(default_factory=dict)
    shared: Mapping[str, np.ndarray] = field(default_factory=dict)

    def batch(self, samples: np.ndarray, length: int) -> dict[str, np.ndarray]:
        """Return these samples' arrays padded to `length`, which none of them may exceed, and their `mask`."""
        positions, offsets = self.positions(samples)
        mask = np.arange(length) < np.diff(offsets)[:, None]
        batch = {"mask": mask}
        for name, array in {**self.arrays, **self.extras}.items():
            batch[name] = np.zeros((*mask.shape, *array.shape[1:]), array.dtype)
            if len(positions):
                batch[name][mask] = gather(array, positions)
        return batch | {name: array[None] for name, array in self.shared.items()}
