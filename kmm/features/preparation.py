"""From a cohort's records to the network's arrays: frozen encoders, fitted preparers and the graph."""

from __future__ import annotations

from collections.abc import Mapping, MutableMapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from kmm.base.cache import digest
from kmm.base.errors import KmmError
from kmm.base.state import State
from kmm.cohorts.cohort import Cohort
from kmm.cohorts.prepared import Prepared
from kmm.features.chain import Chain, chains_of
from kmm.features.extraction import vectors_key
from kmm.recipe.component import plain
from kmm.recipe.creation import create
from kmm.recipe.recipe import Recipe
from kmm.roles import Preparer

if TYPE_CHECKING:
    from kmm.features.graph.graph import SampleGraph

Inputs = dict[str, Prepared]
Memo = MutableMapping[Any, Any]


@dataclass(frozen=True, eq=False)
class Preparation:
    """All that is learned before the network is. It takes a cohort that frozen encoders have been through."""

    chains: Mapping[str, Chain]
    preparers: Mapping[str, list[Preparer]]
    graph: SampleGraph | None = None

    @classmethod
    def fit(cls, recipe: Recipe, cohort: Cohort, memo: Memo) -> Self:
        """Learn from these training samples. Variants that share `memo` for the same samples share fitted preparers."""
        chains = chains_of(recipe)
        preparers, prepared = {}, {}
        for name, chain in chains.items():
            key = digest([name, recipe.inputs[name].to_plain() | {"encode": None}, plain(chain.frozen)])
            if key not in memo:
                memo[key] = _fit(chain, _records(name, chain, cohort), cohort.patients, name)
            preparers[name], prepared[name] = memo[key]
        graph = None
        if needs := {name: chain.needs for name, chain in chains.items() if chain.needs}:
            from kmm.features.graph.graph import SampleGraph

            assert recipe.graph is not None
            graph = SampleGraph.fit(recipe.graph, cohort, {name: prepared[name] for name in needs}, needs)
        return cls(chains, preparers, graph)

    def transform(self, cohort: Cohort) -> list[Inputs]:
        """Return the network's inputs once for each imputation."""
        draws = {name: self._transform(name, cohort) for name in self.chains}
        count = max(map(len, draws.values()))
        return [{name: found[draw % len(found)] for name, found in draws.items()} for draw in range(count)]

    def _transform(self, name: str, cohort: Cohort) -> list[Prepared]:
        draws = [_records(name, self.chains[name], cohort)]
        for preparer in self.preparers[name]:
            versions = preparer.draws()
            pairs = [
                (versions[n % len(versions)], draws[n % len(draws)]) for n in range(max(len(versions), len(draws)))
            ]
            draws = [_counted(version, data) for version, data in pairs]
        if self.graph is not None and self.chains[name].needs:
            draws = [self.graph.attach(name, cohort, data) for data in draws]
        return draws

    @property
    def state(self) -> State:
        return {name: [preparer.state for preparer in preparers] for name, preparers in self.preparers.items()}

    @classmethod
    def restore(cls, recipe: Recipe, state: State, graph: SampleGraph | None) -> Self:
        chains = chains_of(recipe)
        preparers = {
            name: [restored(step, found) for step, found in zip(chain.prepare, state[name], strict=True)]
            for name, chain in chains.items()
        }
        return cls(chains, preparers, graph)


def restored(component: Any, state: State) -> Any:
    """Return a plugin as it was after fitting."""
    plugin = create(component)
    plugin.state = state
    return plugin


def _records(name: str, chain: Chain, cohort: Cohort) -> Any:
    return cohort.inputs[vectors_key(name) if chain.frozen else name]


def _fit(chain: Chain, data: Any, patients: np.ndarray, name: str) -> tuple[list[Preparer], Prepared]:
    if not data.lengths.any():
        raise KmmError(f"inputs.{name}: no training sample has this input. Check its columns or file, or remove it.")
    preparers = [create(step) for step in chain.prepare]
    for preparer in preparers:
        preparer.fit(data, patients)
        data = preparer.transform(data)
    return preparers, data


def _counted(preparer: Preparer, data: Any) -> Any:
    """Transform, carrying forward what the earlier steps counted."""
    result = preparer.transform(replace(data, counts={}))
    return replace(result, counts={**data.counts, **result.counts})
