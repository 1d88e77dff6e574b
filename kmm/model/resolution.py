"""Checking a recipe against its plugins, and filling in everything that it leaves out."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import pandas as pd

from kmm.base import registry
from kmm.base.errors import KmmError
from kmm.base.terminal import log
from kmm.cohorts.cohort import Cohort, Labels
from kmm.features.chain import chains_of, complete, complete_for_rows
from kmm.features.needs import has_network, needs_keras
from kmm.network import backend as backends
from kmm.recipe.component import Block, Component, plain
from kmm.recipe.components import TASK, check_settings, components
from kmm.recipe.creation import create, in_full
from kmm.recipe.recipe import Recipe
from kmm.roles.defaults import Defaults
from kmm.roles.encoding import EncodingStep
from kmm.roles.learner import Baseline, Learner, Scorer
from kmm.roles.outcome import Outcome


def check_plugins(recipe: Recipe) -> None:
    """Refuse wrong settings and chains that do not connect, all at once and before any data are read."""
    check_settings(components(recipe))
    problems = [
        f"learners: {learner.name} is only compared with. Name it in evaluate.baselines."
        for learner in recipe.learners or ()
        if create(learner, Scorer).comparator
    ]
    way = complete if has_network(recipe) else complete_for_rows
    if recipe.graph and (leaked := set(recipe.graph.features) & set(create(recipe.target, Outcome).columns)):
        problems.append(f"graph.features: {min(leaked)!r} is the outcome, which would leak. Remove it.")
    for name, spec in recipe.inputs.items():
        try:
            if spec.encode is not None and way(spec.kind, spec.prepare or (), spec.encode).needs and not recipe.graph:
                raise KmmError("this encoder needs a graph. Add a block such as graph: {features: [age, sex]}.")
        except KmmError as error:
            problems.append(f"inputs.{name}: {error}")
    if problems:
        raise KmmError(*problems)


def check_backend(recipe: Recipe, devices: int = 1) -> None:
    """Refuse encoders that this backend cannot run, or that cannot be spread over this many devices."""
    if not needs_keras(recipe):
        return
    backend = backends.name()
    for place, component, role in components(recipe):
        encoder = registry.lookup(component.name, EncodingStep) if role == "encoder" else None
        if encoder and encoder.backends and backend not in encoder.backends:
            instead = f" Use {encoder.portable}, which runs on every backend." if encoder.portable else ""
            raise KmmError(
                f"{place}: {component.name} runs on {' and '.join(encoder.backends)}, not on {backend}.{instead}"
            )
        if encoder and encoder.whole_graph and devices > 1:
            raise KmmError(
                f"{place}: {component.name} needs the whole graph on one device. Use --devices 1 on one host."
            )


def resolve(recipe: Recipe, cohort: Cohort, labels: Labels) -> Recipe:
    """Return the recipe with every setting written out, so that it means the same whatever later defaults are."""
    # Clearing each place first keeps a map from merging with one that an earlier run wrote there.
    recipe = recipe.override(dict.fromkeys(cohort.settled)).override(cohort.settled)
    outcome = create(recipe.target, Outcome)
    chosen = plain(create("defaults", Defaults).choose(recipe, cohort, labels))
    document = recipe.to_dict()
    for block in ("train", "evaluate"):
        document[block] = chosen[block] | document.get(block, {})
    baselines = _baselines(recipe, [b for b in chosen["evaluate"]["baselines"] if _suits(b, outcome, labels)])
    document["evaluate"]["baselines"] = baselines or False
    document["learners"] = plain(recipe.learners) or chosen["learners"] + _blended(recipe, baselines)
    document["train"]["blend"] = None
    if recipe.train.positive_weight != 1 and not (outcome.takes_class_weight and outcome.width == 1):
        log.warning("train.positive_weight is set to 1: it would bias the risks of a %s outcome.", recipe.target.name)
        document["train"]["positive_weight"] = 1.0
    for name, spec in document["inputs"].items():
        spec |= {key: value for key, value in chosen["inputs"][name].items() if spec.get(key) is None}
    if has_network(Recipe.from_dict(document)):
        document.setdefault("fusion", chosen["fusion"])
    else:
        document |= {"fusion": None, "graph": None}
    recipe = Recipe.from_dict(document)
    _require_suitable(recipe, outcome, labels)

    blocks = ("name", "graph", "fusion", "learners", "train", "evaluate", "checks")
    document = {key: _in_full(getattr(recipe, key)) for key in blocks}
    document["tune"] = plain(recipe.tune)
    document["data"] = plain(recipe.data) | _settings(recipe.source)
    if task := recipe.data.get(TASK):
        document["data"][TASK] = in_full(Component.of(task))
    document["outcome"] = plain(recipe.outcome) | _settings(recipe.target)
    document["inputs"] = {name: _in_full(spec) for name, spec in recipe.inputs.items()}
    for name, chain in chains_of(recipe).items():
        spec = document["inputs"][name]
        spec |= {
            "prepare": _in_full(chain.prepare),
            "encode": _in_full(tuple(filter(None, [chain.frozen, *chain.encode]))),
        }
        if spec["kind"] == "table":
            spec |= _types(spec, cohort.inputs[name].frame)
    return Recipe.from_dict(document)


def _baselines(recipe: Recipe, defaults: list[Any]) -> list[Any]:
    """A list of comparators alone leaves the default baselines in place, since those may be part of the model."""
    if recipe.evaluate.baselines is True:
        return defaults
    if recipe.baselines and all(create(baseline, Scorer).comparator for baseline in recipe.baselines):
        return [baseline for baseline in defaults if not create(baseline, Scorer).comparator] + plain(recipe.baselines)
    return plain(recipe.baselines)


def _blended(recipe: Recipe, baselines: list[Any]) -> list[Any]:
    """The baselines that join the model of a recipe that names no learners."""
    if recipe.train.blend is False:
        return []
    scorers = [(baseline, create(baseline, Scorer)) for baseline in baselines]
    return [baseline for baseline, scorer in scorers if not scorer.comparator and scorer.takes != "tokens"]


def _suits(component: Any, outcome: Outcome, labels: Labels) -> bool:
    learner: Learner | Baseline = create(component, "learner")
    if isinstance(learner, Baseline):
        return (outcome.width == 1 or outcome.first_score_ranks) and learner.suits(labels)
    return learner.suits(outcome, labels)


def _require_suitable(recipe: Recipe, outcome: Outcome, labels: Labels) -> None:
    places = dict.fromkeys(recipe.learners or (), "learners") | dict.fromkeys(recipe.baselines, "evaluate.baselines")
    problems = [
        f"{place}: {component.name} does not suit a {recipe.target.name} outcome. Name another, or leave it to kmm."
        for component, place in places.items()
        if not _suits(component, outcome, labels)
    ]
    if problems:
        raise KmmError(*problems)


def _types(spec: Mapping[str, Any], frame: pd.DataFrame) -> dict[str, list[str]]:
    """What each column was recognised as, since a few new rows could not show that."""
    columns = [column for column in spec["columns"] if column not in spec["dates"]]
    numeric = {column for column, dtype in frame.dtypes.items() if dtype.kind == "f"}
    return {
        "numbers": [column for column in columns if column in numeric],
        "categories": [column for column in columns if column not in numeric],
    }


def _settings(component: Component) -> dict[str, Any]:
    return plain(create(component).all_settings())


def _in_full(value: Any) -> Any:
    if isinstance(value, Component):
        return in_full(value)
    if isinstance(value, Block):
        return {name: _in_full(getattr(value, name)) for name in type(value).model_fields}
    return [_in_full(item) for item in value] if isinstance(value, tuple) else value
