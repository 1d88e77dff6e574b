"""Laying one recipe document over another, and turning `a.b=value` into such a layer."""

import copy
from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any

from kmm.base.errors import KmmError, suggest
from kmm.recipe.blocks import ALTERNATIVES
from kmm.recipe.documents import Document


def merge(base: Any, layer: Any, path: tuple[str, ...] = ()) -> Any:
    """Maps merge; lists, scalars and another component replace; `null` for an input removes it."""
    if not isinstance(layer, Mapping):
        return layer
    if not isinstance(base, Mapping) or _replaces(base, layer, path):
        base = _kept_when_replaced(base, layer, path)
    merged = dict(base)
    if not path:
        merged = _without_other_blend(merged, layer)
    alternatives = ALTERNATIVES.get(path[0], ()) if len(path) == 1 else ()
    if any(layer.get(key) is not None for key in alternatives):
        merged = {key: value for key, value in merged.items() if key not in alternatives}
    for key, value in layer.items():
        if value is None and path in (("inputs",), ("variants",)) and (base or path == ("inputs",)):
            if key not in merged:
                raise KmmError(f"{path[0]}.{key}: there is nothing of that name to remove. {suggest(key, merged)}")
            del merged[key]
        elif path == ("variants",):
            added = value if isinstance(value, list | tuple) else [value or {}]
            merged[key] = [*merged.get(key, []), *added]
        else:
            merged[key] = merge(merged.get(key), value, (*path, key))
    return merged


def _kept_when_replaced(base: Any, layer: Mapping[str, Any], path: tuple[str, ...]) -> Document:
    """Another source still reads the same folder, and an input that becomes vectors keeps its encoders."""
    if not isinstance(base, Mapping):
        return {}
    kept: tuple[str, ...] = ()
    if path == ("data",):
        kept = ("folder",)
    elif layer.get("kind") == "vectors":
        kept = ("encode", "last")
    return {key: base[key] for key in kept if key in base}


def _without_other_blend(base: Document, layer: Mapping[str, Any]) -> Document:
    """`learners` and `train.blend` say the same thing, so setting one drops the other that was inherited."""
    if layer.get("learners") is not None and isinstance(base.get("train"), Mapping):
        base = base | {"train": {key: value for key, value in base["train"].items() if key != "blend"}}
    if isinstance(layer.get("train"), Mapping) and layer["train"].get("blend") is not None:
        base = {key: value for key, value in base.items() if key != "learners"}
    return base


def as_layer(document: Document, key: str, value: Any) -> Document:
    """Return the layer that sets a dotted key. In a list, a step is picked by its position or its plugin's name."""
    parts = key.split(".", 2 if key.startswith("tune.space.") else -1)  # the keys of a space have dots of their own
    inputs = document.get("inputs") or {}
    creates = parts[2:] == ["kind"] or (len(parts) <= 2 and value is not None)
    if parts[0] == "inputs" and len(parts) > 1 and parts[1] not in inputs and not creates:
        raise KmmError(f"{key}: there is no input {parts[1]!r}. {suggest(parts[1], inputs)}")
    if parts[0] == "fusion" and len(parts) > 2 and document.get("fusion") and _name(document["fusion"]) != parts[1]:
        raise KmmError(f"{key}: the fusion is {_name(document['fusion'])!r}. To use another, set fusion first.")
    return _nest(document, parts, value, key)


def _nest(node: Any, parts: Sequence[str], value: Any, key: str) -> Any:
    if not parts:
        return value
    if not isinstance(node, list):
        child = node.get(parts[0]) if isinstance(node, Mapping) else None
        return {parts[0]: _nest(child, parts[1:], value, key)}
    names = [_name(step) for step in node]
    if parts[0].isdigit() and int(parts[0]) < len(node):
        position, parts = int(parts[0]), parts[1:]
    elif parts[0] in names:
        position = names.index(parts[0])
    else:
        raise KmmError(f"{key}: the list has no step {parts[0]!r}. {suggest(parts[0], names)}")
    step = node[position]
    changed = _nest(step, parts, value, key)
    if isinstance(changed, Mapping) and _name(changed) == names[position]:
        changed = merge(step, changed, ("step",))
    return [*node[:position], changed, *node[position + 1 :]]


def value_at(document: Any, key: str) -> Any:
    """Return what a dotted key names, or `None` if the document has nothing there."""
    for part in key.split("."):
        if isinstance(document, list) and part.isdigit():
            document = document[int(part)] if int(part) < len(document) else None
            continue
        if isinstance(document, list):
            document = next((step for step in document if _name(step) == part), None)
        document = document.get(part) if isinstance(document, Mapping) else None
    return document


def _name(component: Any) -> Any:
    return next(iter(component), None) if isinstance(component, Mapping) else component


def _replaces(base: Mapping[str, Any], layer: Mapping[str, Any], path: tuple[str, ...]) -> bool:
    if path in (("fusion",), ("data", "task")):
        return _name(base) != _name(layer)
    if path[:2] == ("tune", "space") and len(path) == 3:
        return True
    if path == ("data",):
        key = "source"
    elif len(path) == 2 and path[0] == "inputs":
        key = "kind"
    else:
        return False
    return key in layer and key in base and layer[key] != base[key]


def variant_of(study: Document, name: str) -> Document:
    """Return a variant's document. An encoder that it gives by name alone keeps the study's settings for that input."""
    base = {key: value for key, value in study.items() if key not in ("variants", "lead")}
    variant = copy.deepcopy(reduce(merge, study["variants"][name], base))
    if not isinstance(variant["inputs"], dict):
        return variant
    for key, spec in variant["inputs"].items():
        steps = {_name(step): step for step in base["inputs"].get(key, {}).get("encode") or ()}
        if isinstance(spec, dict) and isinstance(spec.get("encode"), list):
            spec["encode"] = [steps.get(step, step) if isinstance(step, str) else step for step in spec["encode"]]
    return variant


def override_study(study: Document, key: str, value: Any) -> Document:
    """Add the change to each variant that has its place. It is a mistake only if none has."""
    layers, refusals = {}, []
    for name in study["variants"]:
        try:
            layers[name] = as_layer(variant_of(study, name), key, value)
        except KmmError as error:
            refusals.append(error)
    if not layers:
        raise refusals[0]
    return merge(study, {"variants": layers})
