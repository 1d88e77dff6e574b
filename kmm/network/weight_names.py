"""Names for a network's weights that are the same in every process, and whatever order its layers were made in."""

from collections.abc import Iterator, Mapping
from typing import Any

from kmm.network.encoder import keras


def weight_names(model: keras.Model) -> list[str]:
    """Return a name for each of `model.weights`, such as `fusion/attention/query/kernel`.

    Below the model's own layers, a part of a name is the attribute that holds it. The names that Keras gives would not
    do, since those of unnamed layers count all that the process has made before.
    """
    names: dict[int, str] = {}
    for layer in model.layers:
        for name, variable in _variables(layer, layer.name, set()):
            names.setdefault(id(variable), name)
    return [names[id(variable)] for variable in model.weights]


def _variables(layer: keras.Layer, path: str, visited: set[int]) -> Iterator[tuple[str, keras.Variable]]:
    if id(layer) in visited:
        return
    visited.add(id(layer))
    if isinstance(layer, keras.Model):  # a published network, whose architecture names its layers or fixes their order
        parts: dict[str, Any] = {"layers": layer.layers}
    else:
        parts = {name: value for name, value in sorted(vars(layer).items()) if not name.startswith("_")}
    for name, part in _flattened(parts, path):
        if isinstance(part, keras.Variable):
            yield name, part
        elif isinstance(part, keras.Layer):
            yield from _variables(part, name, visited)
    # Those that no public attribute holds, as a dense layer's kernel, come last and go by their own names.
    for position, variable in enumerate(layer.weights):
        repeated = sum(other.name == variable.name for other in layer.weights[:position])
        yield f"{path}/{variable.name}{f'.{repeated}' if repeated else ''}", variable


def _flattened(value: Any, path: str) -> Iterator[tuple[str, Any]]:
    if isinstance(value, Mapping | list | tuple):
        for key, item in value.items() if isinstance(value, Mapping) else enumerate(value):
            yield from _flattened(item, f"{path}/{key}")
    else:
        yield path, value
