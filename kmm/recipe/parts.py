"""Checking each top-level part of a recipe. Each function adds to `problems`, so that all are reported at once."""

import re
from collections.abc import Mapping
from typing import Any, get_args

from pydantic import ValidationError

from kmm.base.errors import suggest
from kmm.base.plugin import Plugin
from kmm.recipe.ablation import STUDIES, ablations
from kmm.recipe.component import Block, Component, freeze, plain
from kmm.recipe.inputs import KINDS, Input
from kmm.recipe.messages import describe
from kmm.recipe.tuning import Tune


def block(place: str, kind: type[Block], value: Any, problems: list[str]) -> Any:
    if isinstance(value, kind):
        return value
    if not _is_map(place, value, problems):
        return None
    try:
        return kind.model_validate({key: _off(kind, key) if item is None else item for key, item in value.items()})
    except ValidationError as error:
        problems += describe(error, place, kind.model_fields)
        return None


def flat(place: str, value: Any, key: str, default: str, problems: list[str]) -> Mapping[str, Any]:
    """A plugin whose name stands among its settings, under `key`."""
    if isinstance(value, Plugin | Component):
        component = Component.of(value)
        value = {key: component.name, **component.settings}
    if not _is_map(place, value, problems):
        return {}
    paths = {name: str(value[name]) for name in ("folder", "samples") if value.get(name) is not None}
    plugin = {key: str(value.get(key) or default)}
    return freeze(plugin | plain(value) | paths | plugin)  # the name comes first, and is text


def inputs(value: Any, problems: list[str]) -> Mapping[str, Any]:
    if not _is_map("inputs", value, problems):
        return {}
    checked = {}
    for name, spec in value.items():
        kind = _kind_of(spec)
        if not re.fullmatch(r"\w[\w \-]{0,63}", str(name)):
            problems.append(f"inputs: the name {name!r} should be up to 64 letters, digits, spaces, - or _.")
        elif str(kind) in KINDS:
            checked[name] = block(f"inputs.{name}", KINDS[str(kind)], spec, problems)
        elif spec is not None:
            cause = "this key is required." if kind is None else f"there is no kind {kind!r}."
            problems.append(f"inputs.{name}.kind: {cause} {suggest(kind, KINDS)}")
    if all(spec is None for spec in value.values()):
        problems.append("inputs: a recipe needs at least one input.")
    return freeze(checked)


def _kind_of(spec: Any) -> Any:
    if isinstance(spec, Input):
        return spec.kind
    return spec.get("kind") if isinstance(spec, Mapping) else None


def fusion(value: Any, problems: list[str]) -> Component | None:
    try:
        return None if value is None else Component.of(value)
    except ValueError as error:
        problems.append(f"fusion: {error}.")
        return None


def named_study(name: str, inputs: Mapping[str, Any], tune: Tune | None, problems: list[str]) -> Mapping[str, Any]:
    """The variants that a study's name stands for."""
    if name not in STUDIES:
        problems.append(f"variants: should be a map of variants, or the name of a study. {suggest(name, STUDIES)}")
        return {}
    made = ablations(name, inputs, tune)
    if len(made) < 3:
        cure = "Try without_each_column." if name == "without_each_input" else "Remove it."
        problems.append(f"variants: {name} needs at least two to choose from. {cure}")
    return made


def variants(value: Any, problems: list[str]) -> Mapping[str, Any]:
    """Each variant as its layers of overrides, in the order in which they apply."""
    if not _is_map("variants", value, problems):
        return {}
    checked = {}
    for name, written in plain(value).items():
        layers = written if isinstance(written, list) else [written or {}]
        checked[name] = layers
        if not re.fullmatch(r"\w[\w+\-]{0,63}", str(name)) or name in ("figures", "tables"):
            problems.append(f"variants: {name!r} cannot name a variant's folder. Use letters, digits, +, - and _.")
        if any(_is_map(f"variants.{name}", layer, problems) and "variants" in layer for layer in layers):
            problems.append(f"variants.{name}: a variant cannot have variants of its own.")
        if any(isinstance(layer, Mapping) and "extends" in layer for layer in layers):
            problems.append(f"variants.{name}: only a variant of a recipe that extends another can use extends.")
    return freeze(checked)


def _is_map(place: str, value: Any, problems: list[str]) -> bool:
    if not isinstance(value, Mapping):
        problems.append(f"{place}: this key is required." if value is None else f"{place}: should be a map of keys.")
    return isinstance(value, Mapping)


def _off(kind: type[Block], key: str) -> Any:
    """What `null` means for a setting: none where it can be none, false for a switch, and otherwise its default."""
    field = kind.model_fields.get(key)
    if field is None or field.is_required() or type(None) in get_args(field.annotation):
        return None
    return False if isinstance(field.default, bool) else field.default


def learners(value: Any, problems: list[str]) -> tuple[Component, ...] | None:
    if value is None:
        return None
    try:
        named = tuple(map(Component.of, value if isinstance(value, list | tuple) else [value]))
    except ValueError as error:
        problems.append(f"learners: each {error}.")
        return None
    if not named or len(set(named)) < len(named):
        problems.append("learners: should name at least one learner, and none twice, as in [network, logistic].")
    return named
