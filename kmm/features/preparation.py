"""All that is learned from the training samples before any learner is: fitted preparers and the graph."""

from __future__ import annotations

from collections.abc import Mapping, MutableMapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from kmm.base.cache import digest
from kmm.base.errors import KmmError
from kmm.base.registry import lookup
from kmm.base.state import State
from kmm.cohorts.cohort import Cohort
from kmm.cohorts.prepared import Prepared
from kmm.cohorts.records import Records
from kmm.features.chain import Chain, chains_of
from kmm.features.extraction import vectors_key, with_images_as_vectors
from kmm.features.graph.graph import SampleGraph
from kmm.features.needs import forms_taken
from kmm.features.rows import ROW_FORMS, blocks_of
from kmm.recipe.component import Component, plain
from kmm.recipe.creation import create, in_full, restore
from kmm.recipe.recipe import Recipe
from kmm.roles.defaults import Defaults
from kmm.roles.features import FeatureBlock, Features
from kmm.roles.preparer import Preparer

# Preparers that were fitted on one set of training samples, by all that decided their state.
FittedPreparers = MutableMapping[str, Preparer]


@dataclass(frozen=True, eq=False)
class Route:
    """The way from some of a cohort's records through fitted preparers. Routes share the preparers that they can.

    Attributes:
        input: The input's name.
        records: Where the cohort holds what it starts from: the input's raw records, or their extracted vectors.
        history: Whether any training sample had several such records.
    """

    input: str
    records: str
    preparers: tuple[Preparer, ...]
    history: bool = False


@dataclass(frozen=True, eq=False)
class Preparation:
    """It takes a cohort that frozen encoders have been through.

    Attributes:
        chains: Each input's route through the recipe's own preparers, which gives the network's tokens.
        rows: The routes that give rows of features. Each follows a chain for as far as that serves it.
    """

    chains: Mapping[str, Route]
    rows: Sequence[Route]
    graph: SampleGraph | None = None

    @classmethod
    def fit(cls, recipe: Recipe, cohort: Cohort, fitted: FittedPreparers) -> Self:
        """Learn from these training samples. `fitted` gains each preparer, and spares fitting those that it has."""
        chains, rows = {}, []
        planned = chains_of(recipe)
        for name, chain in planned.items():
            spec = recipe.inputs[name].to_plain() | {"prepare": None, "encode": plain(chain.pretrained)}
            records = vectors_key(name) if chain.frozen else name
            chains[name] = _fit_route(name, records, chain.prepare, cohort, spec, fitted)
            if "rows" in forms_taken(recipe):
                routes = _routes_to_rows(name, chain, cohort)
                rows += [_fit_route(name, start, steps, cohort, spec, fitted) for start, steps in routes.items()]
        preparation = cls(chains, rows)
        if needs := {name: chain.needs for name, chain in planned.items() if chain.needs}:
            assert recipe.graph is not None
            features = PreparedFeatures(preparation, cohort)
            steps = {name: features.along(chains[name]) for name in needs}
            return replace(preparation, graph=SampleGraph.fit(recipe.graph, cohort, steps, needs))
        return preparation

    @property
    def state(self) -> State:
        """A route to rows holds how many preparers it shares with its input's chain, and then its own."""
        rows = []
        for route in self.rows:
            shared = [preparer for preparer in route.preparers if preparer in self.chains[route.input].preparers]
            own = [{"component": plain(step), "state": step.state} for step in route.preparers[len(shared) :]]
            row = {"input": route.input, "records": route.records, "history": route.history}
            rows.append(row | {"shared": len(shared), "own": own})
        chains = {name: [preparer.state for preparer in route.preparers] for name, route in self.chains.items()}
        return {"chains": chains, "rows": rows}

    @classmethod
    def restore(cls, recipe: Recipe, state: State, graph: SampleGraph | None) -> Self:
        chains, rows = {}, []
        for name, chain in chains_of(recipe).items():
            steps = zip(chain.prepare, state["chains"][name], strict=True)
            preparers = tuple(restore(step, Preparer, learned) for step, learned in steps)
            chains[name] = Route(name, vectors_key(name) if chain.frozen else name, preparers)
        for row in state["rows"]:
            own = [restore(step["component"], Preparer, step["state"]) for step in row["own"]]
            shared = chains[row["input"]].preparers[: row["shared"]]
            rows.append(Route(row["input"], row["records"], (*shared, *own), row["history"]))
        return cls(chains, rows, graph)


class PreparedFeatures(Features):
    """A cohort's features under one imputation. Each preparer runs once, however many learners take its result."""

    def __init__(self, preparation: Preparation, cohort: Cohort) -> None:
        self.preparation, self._cohort, self._imputation = preparation, cohort, 0
        routes = [*preparation.chains.values(), *preparation.rows]
        self._versions = {preparer: preparer.draws() for route in routes for preparer in route.preparers}
        self._results: dict[tuple[Preparer, ...], Records | Prepared] = {}
        self._tokens: dict[int, dict[str, Prepared]] = {}
        self._blocks: dict[int, list[FeatureBlock]] = {}

    @property
    def cohort(self) -> Cohort:
        return with_images_as_vectors(self._cohort, self.preparation.chains)

    @property
    def imputations(self) -> list[PreparedFeatures]:
        copies = [copy(self) for _ in range(max(map(len, self._versions.values()), default=1))]
        for number, features in enumerate(copies):
            features._imputation = number
        return copies

    def tokens(self) -> dict[str, Prepared]:
        if self._imputation not in self._tokens:
            tokens = {name: self.along(route) for name, route in self.preparation.chains.items()}
            if graph := self.preparation.graph:
                tokens |= {name: graph.attach(name, self._cohort, tokens[name]) for name in graph.needs}
            self._tokens[self._imputation] = tokens
        return self._tokens[self._imputation]

    def blocks(self) -> list[FeatureBlock]:
        if self._imputation not in self._blocks:
            blocks = []
            for route in self.preparation.rows:
                prepared, form = self.along(route), route.preparers[-1].gives
                lengths = self._cohort.inputs[route.records].lengths if form == "terms" else prepared.lengths
                blocks += blocks_of(route.records, form, prepared, lengths, route.history)
            self._blocks[self._imputation] = blocks
        return self._blocks[self._imputation]

    def counts(self) -> dict[str, int]:
        """What was dropped, filled or cut short in making the forms that have been asked for."""
        results = list(self._tokens.get(self._imputation, {}).items())
        if self._imputation in self._blocks:
            results += [(route.input, self.along(route)) for route in self.preparation.rows]
        return {f"{name}: {what}": int(count) for name, prepared in results for what, count in prepared.counts.items()}

    def along(self, route: Route) -> Prepared:
        """Return what the route's last preparer gives."""
        data: Records | Prepared = self._cohort.inputs[route.records]
        passed: tuple[Preparer, ...] = ()
        for preparer in route.preparers:
            versions = self._versions[preparer]
            passed += (versions[self._imputation % len(versions)],)
            if passed not in self._results:
                result = passed[-1].transform(replace(data, counts={}))
                self._results[passed] = replace(result, counts={**data.counts, **result.counts})
            data = self._results[passed]
        assert isinstance(data, Prepared)
        return data


class ReusedFeatures(PreparedFeatures):
    """The features of a cohort that takes some inputs from the samples of `source`, which has prepared them already.

    Args:
        lenders: For each such input, the sample of `source` that each of the cohort's samples has it from.
    """

    def __init__(self, source: PreparedFeatures, cohort: Cohort, lenders: Mapping[str, np.ndarray]) -> None:
        super().__init__(source.preparation, cohort)
        self._sources, self._lenders = source.imputations, lenders
        self._taken: dict[tuple[Route, int], Prepared] = {}

    def along(self, route: Route) -> Prepared:
        if route.input not in self._lenders:
            return super().along(route)
        if (key := (route, self._imputation)) not in self._taken:
            self._taken[key] = self._sources[self._imputation].along(route).take(self._lenders[route.input])
        return self._taken[key]


def _routes_to_rows(name: str, chain: Chain, cohort: Cohort) -> dict[str, tuple[Component, ...]]:
    """Return the preparers that make rows, by the records that they start from.

    Words and pixels make no row, so the route leaves the chain before them. A text's terms stand beside its vectors.
    """
    bridges = lookup("defaults", Defaults).row_bridges
    routes = {}
    for records in (name, vectors_key(name)):
        if records not in cohort.inputs:
            continue
        steps = chain.prepare if records == (vectors_key(name) if chain.frozen else name) else ()
        steps = tuple(create(step, Preparer).for_rows() or step for step in steps)
        forms = [cohort.inputs[records].kind, *(lookup(step.name, Preparer).gives for step in steps)]
        ends = {form: position for position, form in enumerate(forms)}
        if usable := [form for form in ROW_FORMS if form in ends]:
            routes[records] = steps[: ends[usable[0]]]
        elif usable := [form for form in reversed(forms) if form in bridges]:
            routes[records] = (*steps[: ends[usable[0]]], Component(bridges[usable[0]]))
    if not routes:
        raise KmmError(
            f"inputs.{name}: only the network can read this input. Give it a pretrained encoder, or set learners to "
            "[network] and evaluate.baselines to false."
        )
    return routes


def _fit_route(
    name: str, records: str, steps: Sequence[Component], cohort: Cohort, spec: object, fitted: FittedPreparers
) -> Route:
    lengths = cohort.inputs[records].lengths
    if not lengths.any():
        raise KmmError(f"inputs.{name}: no training sample has this input. Check its columns or file, or remove it.")
    preparers: list[Preparer] = []
    data, applied = cohort.inputs[records], 0
    for position, step in enumerate(steps):
        key = digest([records, spec, [in_full(earlier) for earlier in steps[: position + 1]]])
        if key not in fitted:
            for earlier in preparers[applied:]:
                data = earlier.transform(data)
            preparer, applied = create(step, Preparer), position
            preparer.fit(data, cohort.patients)
            fitted[key] = preparer
        preparers.append(fitted[key])
    return Route(name, records, tuple(preparers), bool(lengths.max() > 1))
