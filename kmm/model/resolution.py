"""Checking a recipe against its plugins, and filling in everything that it leaves out."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from kmm.base import registry
from kmm.base.errors import KmmError
from kmm.base.terminal import log
from kmm.features.chain import chains_of, complete
from kmm.network import backend as backends
from kmm.recipe.component import Block, Component, plain
from kmm.recipe.creation import create
from kmm.recipe.inputs import Long
from kmm.recipe.recipe import Recipe

if TYPE_CHECKING:
    from kmm.cohorts.cohort import Cohort, Labels
    from kmm.cohorts.profile import Profile
    from kmm.roles import Preparer


def components(recipe: Recipe) -> Iterator[tuple[str, Component, str]]:
    """Yield the place, the component and the role of every plugin that the recipe names."""
    yield "data", recipe.source, "source"
    yield "outcome", recipe.target, "outcome"
    for name, spec in recipe.inputs.items():
        yield from ((f"inputs.{name}.prepare", step, "preparer") for step in spec.prepare or ())
        yield from ((f"inputs.{name}.encode", step, "encoder") for step in spec.encode or ())
    if recipe.fusion:
        yield "fusion", recipe.fusion, "fusion"
    if not isinstance(recipe.evaluate.baselines, bool):
        yield from (("evaluate.baselines", step, "baseline") for step in recipe.evaluate.baselines)


def check_names(recipe: Recipe) -> None:
    """Refuse names that no package offers. This imports no plugin, so a slip of the keyboard is reported at once."""
    _create_all([found for found in components(recipe) if not registry.knows(found[1].name)])


def check_plugins(recipe: Recipe) -> None:
    """Refuse wrong settings and chains that do not connect, all at once and before any data are read."""
    _create_all(list(components(recipe)))
    problems = []
    if recipe.graph and (leaked := set(recipe.graph.features) & set(create(recipe.target).columns)):
        problems.append(f"graph.features: {min(leaked)!r} is the outcome, which would leak. Remove it.")
    for name, spec in recipe.inputs.items():
        try:
            if (
                spec.encode is not None
                and complete(spec.kind, spec.prepare or (), spec.encode).needs
                and not recipe.graph
            ):
                raise KmmError("this encoder needs a graph. Add a block such as graph: {features: [age, sex]}.")
        except KmmError as error:
            problems.append(f"inputs.{name}: {error}")
    if problems:
        raise KmmError(*problems)


def check_backend(recipe: Recipe, devices: int = 1) -> None:
    """Refuse encoders that this backend cannot run, or that cannot be spread over this many devices."""
    backend = backends.name()
    for place, component, role in components(recipe):
        encoder = registry.lookup(component.name) if role == "encoder" else None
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
    chosen = plain(create("defaults").choose(recipe, cohort, labels))
    document = recipe.to_dict()
    document.setdefault("fusion", chosen["fusion"])
    for block in ("train", "evaluate"):
        document[block] = chosen[block] | document.get(block, {})
    document["evaluate"]["baselines"] = _baselines(recipe, chosen["evaluate"]["baselines"])
    if recipe.train.positive_weight != 1 and not create(recipe.target).takes_class_weight:
        log.warning(
            "train.positive_weight is set to 1: a weight would bias the risks of a %s outcome.", recipe.target.name
        )
        document["train"]["positive_weight"] = 1.0
    for name, spec in document["inputs"].items():
        spec |= {key: value for key, value in chosen["inputs"][name].items() if spec.get(key) is None}
    recipe = Recipe.from_dict(document)

    document = {key: _in_full(getattr(recipe, key)) for key in ("name", "graph", "fusion", "train", "evaluate")}
    document["checks"] = recipe.checks
    document["data"] = plain(recipe.data) | _settings(recipe.source)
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


def settled_by_state(recipe: Recipe, preparers: Mapping[str, Sequence[Preparer]], profile: Profile) -> Recipe:
    """Return a model's recipe with what kmm 0.1.0 left open about long files filled in from what was fitted."""
    from kmm.cohorts.profile import RECORDS

    changes: dict[str, Any] = {}
    for name, spec in recipe.inputs.items():
        if not isinstance(spec, Long) or spec.file is None or spec.coverage is not None:
            continue
        implied = {"coverage": 1 - profile[name][RECORDS]["missing"]}
        for preparer in preparers[name]:
            implied |= preparer.implied_settings()
        changes |= {f"inputs.{name}.{key}": value for key, value in implied.items() if getattr(spec, key) is None}
    return recipe.override(changes) if changes else recipe


def _baselines(recipe: Recipe, defaults: list[Any]) -> bool | list[Any]:
    """A list of comparators alone leaves the default baselines in place, since those may be part of the model."""
    named = recipe.evaluate.baselines
    if isinstance(named, bool):
        return defaults if named else False
    if named and all(create(baseline).comparator for baseline in named):
        return [baseline for baseline in defaults if not create(baseline).comparator] + plain(named)
    return plain(named)


def _types(spec: Mapping[str, Any], frame: Any) -> dict[str, list[str]]:
    """What each column was recognised as, since a few new rows could not show that."""
    columns = [column for column in spec["columns"] if column not in spec["dates"]]
    numbers = [column for column in columns if frame[column].dtype.kind == "f"]
    return {"numbers": numbers, "categories": [column for column in columns if column not in numbers]}


def _settings(component: Component) -> dict[str, Any]:
    return plain(create(component).all_settings())


def _in_full(value: Any) -> Any:
    if isinstance(value, Component):
        return Component(value.name, **_settings(value)).to_plain()
    if isinstance(value, Block):
        return {name: _in_full(getattr(value, name)) for name in type(value).model_fields}
    return [_in_full(item) for item in value] if isinstance(value, tuple) else value


def _create_all(found: list[tuple[str, Component, str]]) -> None:
    problems = []
    for place, component, role in found:
        try:
            create(component, role)
        except KmmError as error:
            problems += [f"{place}: {problem}" for problem in error.problems]
    if problems:
        raise KmmError(*problems)
