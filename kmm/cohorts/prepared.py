"""One input as numbers, ready to be cut into batches."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Protocol, Self

import numpy as np

from kmm.cohorts.records import Ragged

# From so many steps, copying each sample whole is quicker than looking up each of its steps.
_STEPS_WORTH_A_SLICE = 128


class Array(Protocol):
    """A NumPy array, a memory map, a SciPy CSR array or a `Lazy`: anything indexed by an array of row numbers.

    Example:
        >>> import numpy as np
        >>> def first_row(array: Array) -> np.ndarray:
        ...     return gather(array, np.array([0]))[0]
        >>> first_row(np.eye(2))
        array([1., 0.])
    """

    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def dtype(self) -> Any: ...
    def __getitem__(self, rows: Any, /) -> Any: ...


@dataclass(frozen=True)
class Lazy:
    """An array whose rows `fetch` computes or reads when a batch asks for them.

    Attributes:
        shape: The shape of the whole array.
        dtype: Its NumPy type.
        fetch: Takes an array of row numbers, and returns those rows.

    Example:
        >>> import numpy as np
        >>> squares = Lazy((1_000_000, 1), np.int64, lambda rows: rows[:, None] ** 2)
        >>> squares[np.array([3, 12])].tolist()
        [[9], [144]]
    """

    shape: tuple[int, ...]
    dtype: Any
    fetch: Callable[[np.ndarray], np.ndarray]

    def __getitem__(self, rows: np.ndarray) -> np.ndarray:
        return self.fetch(rows)


def gather(array: Array, rows: np.ndarray) -> np.ndarray:
    """Return some rows as a dense array.

    Args:
        array: A dense, sparse or lazy array.
        rows: The row numbers.

    Example:
        >>> import numpy as np
        >>> from scipy import sparse
        >>> gather(sparse.csr_array(np.eye(3)), np.array([2]))
        array([[0., 0., 1.]])
    """
    taken = array[rows]
    return taken.toarray() if hasattr(taken, "toarray") else np.asarray(taken)


@dataclass(frozen=True, eq=False)
class Prepared(Ragged):
    """Arrays with one row per step (a word, a day, a film, a table's row), without padding.

    A batch turns each `(steps, ...)` array into `(batch, length, ...)`: oldest step first, zeros after the last. The
    first encoder takes `arrays` by position, then `mask`, then `extras` and `shared` by name.

    Attributes:
        offsets: Sample `i` has the steps `offsets[i]:offsets[i + 1]`.
        arrays: float32, int32 or uint8.
        sizes: What an encoder cannot see in the shapes, such as a vocabulary's size, as JSON.
        counts: What was dropped, filled or cut short, such as `{"words cut from long texts": 12}`.
        extras: Per-step arrays that the graph adds for an encoder's `needs`.
        shared: Arrays that belong to no sample. Every batch gets them whole, behind a first axis of 1.
        widths: From a `ragged` preparer, how much of the last axis of `arrays` each step uses. The rest is padding.

    Example:
        >>> import kmm
        >>> import numpy as np
        >>> words = kmm.Prepared(np.array([0, 2, 3]), {"ids": np.array([7, 8, 9], np.int32)}, sizes={"vocabulary": 10})
        >>> batch = words.batch(np.array([0, 1]), length=2)
        >>> batch["ids"].tolist(), batch["mask"].tolist()
        ([[7, 8], [9, 0]], [[True, True], [True, False]])
    """

    arrays: Mapping[str, Array]
    sizes: Mapping[str, Any] = field(default_factory=dict)
    counts: Mapping[str, int] = field(default_factory=dict)
    extras: Mapping[str, Array] = field(default_factory=dict)
    shared: Mapping[str, np.ndarray] = field(default_factory=dict)
    widths: np.ndarray | None = None

    def take(self, samples: np.ndarray) -> Self:
        """Return these samples' steps, without `counts`. A lazy array stays so."""
        positions, offsets = self.positions(samples)

        def taken(array: Array) -> Array:
            if isinstance(array, Lazy):
                return Lazy((len(positions), *array.shape[1:]), array.dtype, lambda rows: array[positions[rows]])
            return array[positions]

        arrays, extras = ({name: taken(array) for name, array in own.items()} for own in (self.arrays, self.extras))
        widths = None if self.widths is None else self.widths[positions]
        return replace(self, offsets=offsets, arrays=arrays, extras=extras, widths=widths, counts={})

    def batch(self, samples: np.ndarray, length: int) -> dict[str, np.ndarray]:
        """Return these samples' arrays padded to `length`, which none of them may exceed, and their `mask`."""
        starts = self.offsets[samples]
        mask = np.arange(length) < (self.offsets[samples + 1] - starts)[:, None]
        batch = {name: _padded(array, starts, mask) for name, array in {**self.arrays, **self.extras}.items()}
        return {"mask": mask} | batch | {name: array[None] for name, array in self.shared.items()}


def _padded(array: Array, starts: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Return each sample's steps from its start, as far as its row of `mask` holds, and then zeros."""
    shape, steps = (*mask.shape, *array.shape[1:]), np.arange(mask.shape[1])
    if mask.all():  # as with a table, nothing needs padding
        return gather(array, (starts[:, None] + steps).ravel()).astype(array.dtype, copy=False).reshape(shape)
    padded = np.zeros(shape, array.dtype)
    if isinstance(array, np.ndarray) and len(steps) >= _STEPS_WORTH_A_SLICE:
        for row, start, length in zip(padded, starts.tolist(), np.count_nonzero(mask, axis=1).tolist(), strict=True):
            row[:length] = array[start : start + length]
    elif mask.any():
        padded[mask] = gather(array, (starts[:, None] + steps)[mask])
    return padded
