"""One input's training samples: the only ones that send messages."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from kmm.base.state import State
from kmm.cohorts.prepared import Array, Prepared, gather
from kmm.cohorts.records import Ragged
from kmm.features.graph.distance_rows import blocks, step_values

# Each sample is compared with at most this many distinct feature rows, which keeps the cost linear in the samples.
MOST_GROUPS = 1 << 14
# Sums are held as a dense table while that takes no more than 256 MB.
MOST_TABLE_VALUES = 1 << 26
NOBODY = 0


@dataclass(frozen=True, eq=False)
class Nodes(Ragged):
    """Training samples and their steps' `values`, sorted into groups that have the same edge features.

    Attributes:
        patients: A hash of each node's patient.
        groups: Each node's group, ascending.
        features: Each group's edge features.
        values: One row for each step, dense or CSR.
    """

    patients: np.ndarray
    groups: np.ndarray
    features: np.ndarray
    values: Any

    @classmethod
    def of(
        cls, prepared: Prepared, features: Array, samples: np.ndarray, hashes: np.ndarray, patients: np.ndarray
    ) -> Self:
        """Make nodes of `samples`, which are sorted by `hashes`, the fingerprints of their features."""
        _, first, groups = np.unique(hashes[samples], return_index=True, return_inverse=True)
        rows = np.concatenate([gather(features, block) for block in blocks(samples[first[:MOST_GROUPS]], 1 << 10)])
        kept = groups < MOST_GROUPS
        steps, offsets = prepared.positions(samples[kept])
        return cls(offsets, patients[samples[kept]], groups[kept], rows, _read(step_values(prepared), steps))

    @property
    def state(self) -> State:
        state = {field.name: getattr(self, field.name) for field in fields(self)}
        if sparse.issparse(self.values):
            parts = [self.values.data, self.values.indices, self.values.indptr]
            state["values"] = {"parts": parts, "shape": list(map(int, self.values.shape))}
        return state

    @classmethod
    def from_state(cls, state: State) -> Self:
        values = state["values"]
        if isinstance(values, dict):
            values = sparse.csr_array(tuple(values["parts"]), shape=tuple(values["shape"]))
        return cls(**state | {"values": values})

    @cached_property
    def members(self) -> Ragged:
        """Each group's nodes."""
        return Ragged(np.searchsorted(self.groups, np.arange(len(self.features) + 1)))

    @cached_property
    def by_patient(self) -> tuple[np.ndarray, np.ndarray]:
        """The nodes in the order of their patients, and those patients."""
        order = np.argsort(self.patients, kind="stable")
        return order, self.patients[order]

    @cached_property
    def group_sums(self) -> tuple[Ragged, Any, np.ndarray]:
        """Each group's steps, with the sum and the number of its nodes' steps there, aligned at the last."""
        steps = Ragged(self.offsets_of(np.maximum.reduceat(self.lengths, self.members.offsets[:-1])))
        places = steps.offsets[self.groups[self.owners] + 1] - 1 - lags(self)
        adding = sparse.csr_array((np.ones(len(places), np.float32), (places, np.arange(len(places)))))
        sums = adding @ self.values
        if sparse.issparse(sums) and sums.shape[0] * sums.shape[1] <= min(MOST_TABLE_VALUES, 8 * sums.nnz):
            sums = sums.toarray()
        return steps, sums, np.bincount(places).astype(np.float32)


def lags(steps: Ragged) -> np.ndarray:
    """Return each step's distance from its owner's last."""
    return np.repeat(steps.offsets[1:] - 1, steps.lengths) - np.arange(steps.offsets[-1])


def _read(values: Array, steps: np.ndarray) -> Any:
    """Return these rows in memory: as CSR if they are mostly zeros, and otherwise dense."""
    if not len(steps):
        return np.zeros((0, values.shape[1]), np.float32)
    if sparse.issparse(values):
        return sparse.csr_array(values[steps], dtype=np.float32)
    width = values.shape[1]
    if np.mean(gather(values, steps[:: 1 + len(steps) // 256]) != 0) < 0.25:
        pieces = [sparse.csr_array(values[block], dtype=np.float32) for block in blocks(steps, width)]
        return sparse.vstack(pieces, format="csr")
    dense = np.empty((len(steps), width), np.float32)
    for block in blocks(np.arange(len(steps)), width):
        dense[block] = gather(values, steps[block])
    return dense
