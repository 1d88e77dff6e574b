"""Names for a network's weights that are the same in every process, and whatever order its layers were made in."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any

from kmm.network.encoder import keras


def weight_names(model: keras.Model) -> list[str]:
    """Return a distinct name for each of `model.weights`, such as `fusion/attention/query/kernel`.

    Below the model's own layers, a part of a name is the attribute that holds it. The names that Keras gives would not
    do, since those of unnamed layers count all that the process has made before.
    """
    names: dict[int, str] = {}
    uses: Counter[str] = Counter()
    for layer in model.layers:
        for name, variable in _variables(layer, layer.name, set()):
            if id(variable) not in names:
                names[id(variable)] = f"{name}.{uses[name]}" if uses[name] else name
                uses[name] += 1
    return [names[id(variable)] for variable in model.weights]


def _variables(layer: keras.Layer, path: str, visited: set[int]) -> Iterator[tuple[str, keras.Variable]]:
    if id(layer) in visited:
        return
    visited.add(id(layer))
    for attribute, value in _parts(layer):
        for name, part in _flattened(value, f"{path}/{attribute.lstrip('_')}"):
            if isinstance(part, keras.Variable):
                yield name, part
            elif isinstance(part, keras.Layer):
                yield from _variables(part, name, visited)
    # Those that no such attribute holds, as a dense layer's kernel, go by their own names, less Keras's count.
    for variable in layer.weights:
        own_name = re.sub(r"^variable_\d+$", "variable", variable.name)
        yield f"{path}/{own_name}", variable


def _parts(layer: keras.Layer) -> list[tuple[str, Any]]:
    """Return the attributes that may hold a layer's weights, by name, the public ones first."""
    if isinstance(layer, keras.Sequential | keras.Function):  # its architecture fixes the order of its layers
        return [("layers", layer.layers)]
    attributes = {name: value for name, value in _attributes(layer).items() if name not in _bookkeeping()}
    names = sorted(attributes, key=lambda name: (name.startswith("_"), name))
    if type(layer).__module__.partition(".")[0] in ("keras", "keras_hub"):  # what they keep private may change
        names = [name for name in names if not name.startswith("_")]
    return [(name, attributes[name]) for name in names]


def _attributes(layer: keras.Layer) -> dict[str, Any]:
    """PyTorch keeps the attributes that are layers apart from the others."""
    children = layer.named_modules(remove_duplicate=False) if keras.backend.backend() == "torch" else ()
    return vars(layer) | {name: child for name, child in children if name and "." not in name}


@cache
def _bookkeeping() -> set[str]:
    """The attributes in which Keras and its backend list the parts of any layer, in the order they were made in."""
    names: set[str] = set()
    for holder in (keras.Layer(name="holder"), keras.Model(name="holder")):
        holder.kmm_probe = keras.Layer(name="part")  # TensorFlow starts its lists at the first part
        names |= _attributes(holder).keys()
    return names


def _flattened(value: Any, path: str) -> Iterator[tuple[str, Any]]:
    if isinstance(value, Mapping):
        for key in sorted(value, key=str):
            yield from _flattened(value[key], f"{path}/{key}")
    elif isinstance(value, list | tuple):
        for position, item in enumerate(value):
            yield from _flattened(item, f"{path}/{position}")
    else:
        yield path, value
