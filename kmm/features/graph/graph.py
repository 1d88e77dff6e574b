"""The graph of samples: fitted on training samples, and attached by one rule to any."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from kmm.base.errors import KmmError, suggest
from kmm.base.state import State
from kmm.cohorts.cohort import Cohort
from kmm.cohorts.prepared import Array, Prepared
from kmm.features.graph import neighbourhoods
from kmm.features.graph.distance_rows import (
    column_rows,
    fingerprints,
    fit_columns,
    mean_steps,
    row_fingerprints,
    step_values,
)
from kmm.features.graph.edges import Edges, Senders
from kmm.features.graph.kernel import Kernel
from kmm.features.graph.nodes import MOST_GROUPS, Nodes
from kmm.recipe.blocks import Graph

NEEDS = ("neighbour_mean", "neighbours:COUNT", "whole_graph")


@dataclass(frozen=True, eq=False)
class SampleGraph:
    """A sample's neighbours are the training samples of other patients that pass the kernel's threshold.

    An encoder's `needs` may name:

    - `neighbour_mean`: each step's mean over the sample and its neighbours.
    - `neighbours:COUNT`: `neighbours`, each step's values in a fixed draw of them, and `real_neighbours`.
    - `whole_graph`: the training samples and the edges themselves; see `neighbourhoods.whole_graph`.

    The graph holds the training samples' values, so its `state` is patient data.
    """

    columns: State | None
    needs: Mapping[str, Sequence[str]]
    senders: Mapping[str, Senders]

    @classmethod
    def fit(
        cls, settings: Graph, cohort: Cohort, prepared: Mapping[str, Prepared], needs: Mapping[str, Sequence[str]]
    ) -> Self:
        """Fit on the training samples in `cohort`, for each input in `prepared`."""
        columns = None if settings.features == "own" else fit_columns(cohort, settings.features)
        anonymous = not cohort.named_patients
        senders = {}
        for name, steps in prepared.items():
            for need in needs[name]:
                _check(need, name, settings)
            features, _ = _features(columns, cohort, steps)
            hashes = row_fingerprints(features)
            patients = _patients(anonymous, cohort, steps, hashes)
            ids = fingerprints(map(str.encode, cohort.samples["id"].tolist()))
            order = np.lexsort((ids, patients, hashes))
            present = order[steps.lengths[order] > 0]
            kernel = Kernel.fit(settings, features, present if columns is None else order)
            nodes = Nodes.of(steps, features, present, hashes, patients)
            senders[name] = Senders(settings, kernel, nodes, anonymous)
        return cls(columns, {name: list(needs[name]) for name in prepared}, senders)

    def attach(self, name: str, cohort: Cohort, prepared: Prepared) -> Prepared:
        """Return the input with what its encoder needs, for any samples, each independently of the rest."""
        senders = self.senders[name]
        nodes = senders.nodes
        width = step_values(prepared).shape[1]
        if width != nodes.values.shape[1]:
            raise KmmError(
                f"The graph holds {nodes.values.shape[1]} values for each step of {name!r}, but the model makes "
                f"{width}. Use the graph file that was saved with this model."
            )
        features, counts = _features(self.columns, cohort, prepared)
        hashes = row_fingerprints(features)
        edges = senders.edges(features, hashes, _patients(senders.anonymous, cohort, prepared, hashes))
        extras, shared = dict(prepared.extras), dict(prepared.shared)
        for need in self.needs[name]:
            if need == "neighbour_mean":
                extras |= neighbourhoods.neighbour_mean(edges, prepared)
            elif need == "whole_graph":
                per_step, whole = neighbourhoods.whole_graph(senders.among_nodes, edges, prepared)
                extras, shared = extras | per_step, shared | whole
            else:
                extras |= neighbourhoods.sampled_neighbours(edges, prepared, int(need.partition(":")[2]))
        counts = {what: count for what, count in (counts | _counts(edges, prepared)).items() if count}
        return replace(prepared, extras=extras, shared=shared, counts={**prepared.counts, **counts})

    @property
    def state(self) -> State:
        inputs = {
            name: {"kernel": dict(vars(senders.kernel)), "nodes": senders.nodes.state, "anonymous": senders.anonymous}
            for name, senders in self.senders.items()
        }
        return {"columns": self.columns, "needs": dict(self.needs), "inputs": inputs}

    @classmethod
    def from_state(cls, settings: Graph, state: State) -> Self:
        senders = {
            name: Senders(settings, Kernel(**saved["kernel"]), Nodes.from_state(saved["nodes"]), saved["anonymous"])
            for name, saved in state["inputs"].items()
        }
        return cls(state["columns"], state["needs"], senders)


def _check(need: str, name: str, settings: Graph) -> None:
    kind, _, count = need.partition(":")
    if kind == "neighbours" and count.isdecimal():
        if settings.weighted:
            raise KmmError(
                f"graph.weighted: the encoder of {name!r} takes sampled neighbours, which carry no weights. "
                "Set weighted: false, or use an encoder that takes the neighbours' mean."
            )
    elif need not in ("neighbour_mean", "whole_graph"):
        raise KmmError(f"The encoder of {name!r} needs {need!r}, which the graph does not give. {suggest(need, NEEDS)}")


def _features(columns: State | None, cohort: Cohort, prepared: Prepared) -> tuple[Array, dict[str, int]]:
    return (mean_steps(prepared), {}) if columns is None else column_rows(columns, cohort)


def _patients(anonymous: bool, cohort: Cohort, prepared: Prepared, hashes: np.ndarray) -> np.ndarray:
    """Return a hash of each sample's patient. A row number names nobody in another file, so the values stand in."""
    if anonymous or not cohort.named_patients:
        return row_fingerprints(mean_steps(prepared)) + hashes
    return fingerprints(map(str.encode, cohort.samples["patient"].tolist()))


def _counts(edges: Edges, prepared: Prepared) -> dict[str, int]:
    group_counts, cap = edges.group_counts[prepared.lengths > 0], edges.senders.cap
    counts = {"graph: samples with no neighbour": int((group_counts == 0).sum())}
    if cap:
        counts[f"graph: samples held to their {cap} nearest distinct feature rows"] = int((group_counts == cap).sum())
    if len(edges.senders.nodes.features) == MOST_GROUPS:
        counts[f"graph: samples compared with only {MOST_GROUPS} of the distinct training rows"] = len(group_counts)
    return counts
