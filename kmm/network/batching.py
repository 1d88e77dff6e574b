"""Cutting prepared inputs into padded batches of like length, in few shapes."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from itertools import combinations
from typing import TypeVar

import numpy as np

from kmm.cohorts.prepared import Prepared

# Lengths are grouped by rungs. Where shapes cost a compilation, they are also padded to them: 1, 2, 3, 4, 6, 8, 12, ...
_LADDER = np.unique(np.outer([1, 3], 2 ** np.arange(30)))
_FINE_LADDER = np.unique(np.outer([1, 3, 5, 7], 2 ** np.arange(30)))
_STEPS_WORTH_A_SHAPE = 15_000
_Item = TypeVar("_Item")


def input_key(name: str, array: str) -> str:
    """The network's name for one array, or layer, of one of the recipe's inputs, in characters that Keras takes."""
    return re.sub(r"^_|[^A-Za-z0-9_]", lambda match: f"x{ord(match.group()):x}", f"{name}__{array}")


def ahead(batches: Iterable[_Item]) -> Iterator[_Item]:
    """Yield the same batches, making each in a thread while the one before it is in use."""
    batches = iter(batches)
    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(next, batches, None)
        while (batch := coming.result()) is not None:
            coming = thread.submit(next, batches, None)
            yield batch


class Batcher:
    """Batches of some samples.

    Args:
        static: Pad to a few shapes, because each new one is compiled. Otherwise pad only as far as the batch needs.
        multiple: Pad the rows to a multiple of this, the number of devices.
        shapes: The most lengths to pad to, if `static`.
    """

    def __init__(
        self, inputs: Mapping[str, Prepared], rows: np.ndarray, size: int, static: bool, multiple: int, shapes: int = 3
    ) -> None:
        self._inputs, self._rows, self._size, self._static, self._multiple = inputs, rows, size, static, multiple
        self.names = sorted(inputs)
        self._lengths = {name: np.maximum(prepared.lengths, 1) for name, prepared in inputs.items()}
        padding = {name: lengths[rows].max() - lengths[rows].mean() for name, lengths in self._lengths.items()}
        # One input sets the order and may take several lengths, so that the shapes do not multiply.
        ragged = max(sorted(padding), key=padding.__getitem__)
        ladder = _LADDER if static else _FINE_LADDER
        rungs = {name: _rung(lengths[rows], ladder) for name, lengths in self._lengths.items()}
        self._edges = {name: _edges(rungs[name], shapes if name == ragged else 1) for name in inputs if static}
        self._groups = rungs[ragged] if padding[ragged] > 4 else np.zeros(len(rows))
        self._widths = {
            name: _widths(inputs[name], rows, static) for name in self.names if inputs[name].widths is not None
        }
        for widths in self._widths.values():
            self._groups = self._groups * (2 * widths.max()) + _rung(widths[rows], ladder)

    def plan(self, rng: np.random.Generator | None = None) -> list[np.ndarray]:
        """Return each batch's samples: shuffled within each group of like length and between batches, given `rng`."""
        order = np.arange(len(self._rows)) if rng is None else rng.permutation(len(self._rows))
        rows = self._rows[order[np.argsort(self._groups[order], kind="stable")]]
        batches = [rows[start : start + self._size] for start in range(0, len(rows), self._size)]
        return batches if rng is None else [batches[index] for index in rng.permutation(len(batches))]

    def padded(self, rows: np.ndarray) -> np.ndarray:
        """Return `rows`, repeated until the batch has a size that the devices take."""
        size = len(rows)
        if self._static:
            size = min(self._size, 4 ** int(np.ceil(np.log2(len(self._rows)) / 2)))
        return np.resize(rows, -(-size // self._multiple) * self._multiple)

    def arrays(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        """Return the network's inputs for these samples."""
        batch: dict[str, np.ndarray] = {}
        for name, prepared in self._inputs.items():
            length = int(self._lengths[name][rows].max())
            if self._static:
                length = int(self._edges[name][np.searchsorted(self._edges[name], length)])
            arrays = prepared.batch(rows, length)
            if name in self._widths:
                arrays |= {array: arrays[array][..., : self._widths[name][rows].max()] for array in prepared.arrays}
            batch |= {input_key(name, array): values for array, values in arrays.items()}
        return batch

    def __iter__(self) -> Iterator[tuple[np.ndarray, dict[str, np.ndarray]]]:
        return ((rows, self.arrays(self.padded(rows))) for rows in self.plan())


def _widths(prepared: Prepared, rows: np.ndarray, static: bool) -> np.ndarray:
    """Return the width that each sample needs. If `static`, those of `rows` are rounded up to one of a few."""
    assert prepared.widths is not None
    widths = np.ones(len(prepared), np.int64)
    np.maximum.at(widths, np.repeat(np.arange(len(prepared)), prepared.lengths), prepared.widths)
    if static:
        edges = _edges(_rung(widths[rows], _LADDER), 3)
        widths[rows] = edges[np.searchsorted(edges, widths[rows])]
    return widths


def _rung(lengths: np.ndarray, ladder: np.ndarray) -> np.ndarray:
    """Round up to the ladder, but not beyond a short maximum, which is usually a setting such as nine days."""
    rungs = ladder[np.searchsorted(ladder, lengths)]
    return np.minimum(rungs, lengths.max()) if 8 < lengths.max() <= 32 and len(lengths) > 64 else rungs


def _edges(rungs: np.ndarray, most: int) -> np.ndarray:
    """Choose up to `most` padded lengths, weighing the steps that each saves against its compilation."""
    values, counts = np.unique(rungs, return_counts=True)
    choices = [np.array([*lower, values[-1]]) for extra in range(most) for lower in combinations(values[:-1], extra)]
    return min(
        choices, key=lambda edges: counts @ edges[np.searchsorted(edges, values)] + _STEPS_WORTH_A_SHAPE * len(edges)
    )
