"""The arrays that an encoder can ask of the graph. Steps are always matched from the last one backwards."""

from typing import Any

import numpy as np
from scipy import sparse

from kmm.cohorts.prepared import Array, Lazy, Prepared, gather
from kmm.cohorts.records import Ragged
from kmm.features.graph.distance_rows import blocks, step_values
from kmm.features.graph.edges import Edges
from kmm.features.graph.nodes import MOST_TABLE_VALUES, lags


def neighbour_mean(edges: Edges, prepared: Prepared) -> dict[str, Array]:
    """Return each step's mean over the sample itself and those of its neighbours that have the step."""
    nodes, values = edges.senders.nodes, step_values(prepared)
    if not (edges.links.nnz and prepared.offsets[-1]):
        return {"neighbour_mean": values}
    owners, back, width = prepared.owners, lags(prepared), values.shape[1]
    group_steps, group_sums, group_sizes = nodes.group_sums
    _, first, slots = np.unique(edges.rows[owners] * (back.max() + 1) + back, return_index=True, return_inverse=True)

    def received(steps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        weights = _on_steps(edges.links[edges.rows[owners[steps]]].tocoo(), group_steps, back[steps])
        return _dense(weights @ group_sums), weights @ group_sizes

    # Samples with the same features receive the same, so one table serves them all if it is small enough.
    tabled = len(first) * width <= MOST_TABLE_VALUES
    if tabled:
        sums, sizes = np.empty((len(first), width), np.float32), np.empty(len(first), np.float32)
        for block in blocks(np.arange(len(first)), width):
            sums[block], sizes[block] = received(first[block])

    def fetch(steps: np.ndarray) -> np.ndarray:
        total, size = (sums[slots[steps]], sizes[slots[steps]]) if tabled else received(steps)
        own = _on_steps(edges.own(owners[steps]), nodes, back[steps])
        total -= _dense(own @ nodes.values)
        total += gather(values, steps)
        total /= (size - own.sum(axis=1) + 1)[:, None]
        return total

    return {"neighbour_mean": Lazy(values.shape, np.dtype(np.float32), fetch)}


def sampled_neighbours(edges: Edges, prepared: Prepared, count: int) -> dict[str, Array]:
    """Return each step's values in `count` neighbours, and which of those are real. The patient seeds the draw."""
    nodes, width = edges.senders.nodes, step_values(prepared).shape[1]
    chosen = np.full((len(prepared), count), -1)
    for samples in blocks(np.flatnonzero(prepared.lengths), 1 << 10):
        own = edges.own(samples)
        for sample, excluded in zip(samples, np.split(own.col, own.tocsr().indptr[1:-1]), strict=False):
            row = edges.rows[sample]
            groups = edges.links.indices[edges.links.indptr[row] : edges.links.indptr[row + 1]]
            pool, _ = nodes.members.positions(groups)
            random = np.random.default_rng(abs(int(edges.patients[sample])))
            drawn = random.choice(pool, min(len(pool), count + len(excluded)), replace=False)
            drawn = drawn[(drawn[:, None] != excluded).all(axis=1)][:count]
            chosen[sample, : len(drawn)] = drawn

    owners, back = prepared.owners, lags(prepared)[:, None]
    lengths = np.append(nodes.lengths, 0)  # -1, which is no neighbour, has no steps

    def real(steps: np.ndarray) -> np.ndarray:
        return back[steps] < lengths[chosen[owners[steps]]]

    def fetch(steps: np.ndarray) -> np.ndarray:
        is_real = real(steps)
        neighbours = np.zeros((len(steps), count, width), np.float32)
        last_rows = nodes.offsets[chosen[owners[steps]] + 1] - 1
        neighbours[is_real] = gather(nodes.values, (last_rows - back[steps])[is_real])
        return neighbours

    return {
        "neighbours": Lazy((len(owners), count, width), np.dtype(np.float32), fetch),
        "real_neighbours": Lazy((len(owners), count), np.dtype(np.uint8), lambda steps: real(steps).astype(np.uint8)),
    }


def whole_graph(among_nodes: Edges, edges: Edges, prepared: Prepared) -> tuple[dict[str, Array], dict[str, np.ndarray]]:
    """Return each step's `receiver`, and the nodes and edges that every batch shares.

    Receivers are the nodes and then the samples. Receiver `i` gets the groups that `links` (row, group) joins to
    `rows[i]`, less the nodes that `own_links` (receiver, node) names. `nodes` holds each one's last row in
    `node_values`, its length and its group; `lags` counts the longest one's steps. Each array ends with an entry that
    has no effect, so that none is empty.
    """
    nodes = edges.senders.nodes
    nobody = sparse.csr_array((1, len(nodes)), dtype=np.float32)
    links = sparse.vstack([among_nodes.links, edges.links], format="coo")
    own = [among_nodes.own(np.arange(len(nodes))), nobody, edges.own(np.arange(len(prepared)))]
    shared = {
        "node_values": _extended(_dense(nodes.values), np.float32),
        "nodes": _extended(np.stack([nodes.offsets[1:] - 1, nodes.lengths, nodes.groups], axis=1), np.int32),
        "lags": np.arange(nodes.lengths.max(initial=1), dtype=np.int32),
        "rows": np.concatenate([among_nodes.rows, [0], edges.rows + among_nodes.links.shape[0]]).astype(np.int32),
    }
    for name, matrix in (("link", links), ("own_link", sparse.vstack(own, format="coo"))):
        shared[f"{name}s"] = _extended(np.stack([matrix.row, matrix.col], axis=1), np.int32)
        shared[f"{name}_weights"] = _extended(matrix.data, np.float32)
    return {"receiver": (prepared.owners + len(nodes) + 1).astype(np.int32)}, shared


def _on_steps(weights: sparse.coo_array, senders: Ragged, back: np.ndarray) -> sparse.csr_array:
    """Move each row's weights from the senders to their steps that lie `back` before the last, where those exist."""
    steps = senders.offsets[weights.col + 1] - 1 - back[weights.row]
    real = steps >= senders.offsets[weights.col]
    starts = np.searchsorted(weights.row[real], np.arange(len(back) + 1))
    # Wider indices than the other factor's would make SciPy copy all of that factor's in every product.
    parts = weights.data[real], steps[real].astype(np.int32), starts.astype(np.int32)
    return sparse.csr_array(parts, (len(back), senders.offsets[-1]))


def _dense(matrix: Any) -> np.ndarray:
    return matrix.toarray() if sparse.issparse(matrix) else matrix


def _extended(array: np.ndarray, dtype: type) -> np.ndarray:
    return np.concatenate([array, np.zeros((1, *array.shape[1:]), array.dtype)], dtype=dtype)
