"""Which nodes send to which samples. Edges join distinct feature rows, so there are far fewer than pairs."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from kmm.cohorts.prepared import Array, Lazy, gather
from kmm.cohorts.records import Ragged
from kmm.features.graph.distance_rows import blocks
from kmm.features.graph.kernel import RESOLUTION, Kernel, rounded, squared_distances, squared_norms
from kmm.features.graph.nodes import NOBODY, Nodes
from kmm.recipe.blocks import Graph

# With more distinct feature rows than this, a sample keeps only the nearest: as many as 1% of them would be.
MANY_GROUPS, NEAREST = 5000, 50


@dataclass(frozen=True, eq=False)
class Senders:
    """An input's nodes, and the rule that links a sample to their groups.

    `anonymous` means that each sample is its own patient, and that `patients` hash its values instead of a name.
    """

    settings: Graph
    kernel: Kernel
    nodes: Nodes
    anonymous: bool

    @property
    def cap(self) -> int | None:
        """The limit on a sample's groups that their number forces, if the recipe sets none."""
        return NEAREST if self.settings.nearest is None and len(self.nodes.features) > MANY_GROUPS else None

    def edges(self, features: Array, hashes: np.ndarray, patients: np.ndarray) -> "Edges":
        """Link samples to groups. Samples whose features have the same fingerprint in `hashes` share the work."""
        owners = np.where(np.isin(patients, self._sole_owners), patients, NOBODY)
        _, first, rows = np.unique(hashes + owners, return_index=True, return_inverse=True)
        width = max(features.shape[1], len(self.nodes.features) // 4)
        links = [self._links(gather(features, block), owners[block]) for block in blocks(first, width)]
        return Edges(self, sparse.vstack(links, format="csr"), rows, patients)

    @cached_property
    def among_nodes(self) -> "Edges":
        """The edges that the nodes themselves receive."""
        nodes = self.nodes
        features = Lazy((len(nodes), nodes.features.shape[1]), float, lambda rows: nodes.features[nodes.groups[rows]])
        return self.edges(features, nodes.groups, nodes.patients)

    @cached_property
    def _sole_owners(self) -> np.ndarray:
        """The patient of each group that has only one. Such a group is no neighbour of that patient's samples."""
        members, patients = self.nodes.members, self.nodes.patients
        first, last = patients[members.offsets[:-1]], patients[members.offsets[1:] - 1]
        one_patient = members.lengths == 1 if self.anonymous else first == last
        return np.where(one_patient, first, NOBODY)

    @cached_property
    def _places(self) -> tuple[np.ndarray, np.ndarray]:
        scaled = self.kernel.scaled(self.nodes.features)
        return scaled, squared_norms(scaled)

    def _links(self, features: np.ndarray, owners: np.ndarray) -> sparse.csr_array:
        squares = squared_distances(self.kernel.scaled(features), *self._places)
        squares[(owners[:, None] == self._sole_owners) & (self._sole_owners != NOBODY)] = np.inf
        shape = squares.shape
        nearest = self.settings.nearest or self.cap or shape[1]
        limit = np.full((len(squares), 1), self.kernel.reach)
        if nearest < shape[1]:
            limit = np.minimum(limit, np.partition(squares, nearest - 1, axis=1)[:, nearest - 1 : nearest])
        rows, groups = np.nonzero(squares <= limit + RESOLUTION)
        squares = rounded(squares[rows, groups])
        # Equally near groups are taken in their own order, which their features decide.
        order = np.lexsort((squares, rows))
        kept = order[np.arange(len(rows)) - np.searchsorted(rows, rows) < nearest]
        kept = np.sort(kept[squares[kept] <= self.kernel.reach])
        weights = self.kernel.similarity(squares[kept]) if self.settings.weighted else np.ones(len(kept))
        return sparse.csr_array((weights.astype(np.float32), (rows[kept], groups[kept])), shape)


@dataclass(frozen=True, eq=False)
class Edges:
    """Sample `i` receives from the groups in `links[rows[i]]`, with that weight, but not from its own patient."""

    senders: Senders
    links: sparse.csr_array
    rows: np.ndarray
    patients: np.ndarray

    @property
    def group_counts(self) -> np.ndarray:
        """How many groups each sample receives from. Each of them holds another patient."""
        return np.diff(self.links.indptr)[self.rows]

    def own(self, samples: np.ndarray) -> sparse.coo_array:
        """Return the `(samples, nodes)` weights that `links` gives to the samples' own patients' nodes."""
        nodes = self.senders.nodes
        order, ascending = nodes.by_patient
        first, after = (ascending.searchsorted(self.patients[samples], side) for side in ("left", "right"))
        # Of anonymous samples that look the same, only one is the sample itself.
        counts = np.minimum(after - first, 1) if self.senders.anonymous else after - first
        matches = Ragged(Ragged.offsets_of(counts))
        which = matches.owners
        own = order[first[which] + np.arange(len(which)) - matches.offsets[which]]
        weights = self.links[self.rows[samples[which]], nodes.groups[own]] if len(own) else np.zeros(0, np.float32)
        return sparse.coo_array((weights, (which, own)), (len(samples), len(nodes)))
