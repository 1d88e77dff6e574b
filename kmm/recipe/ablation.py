"""The studies that one word stands for."""

import re
from collections.abc import Callable, Mapping
from typing import Any

from kmm.recipe.inputs import Input, Table
from kmm.recipe.tuning import Tune

# What each variant leaves out, with its changes to the inputs. `None` removes an input.
_Omissions = list[tuple[str, dict[str, Any]]]


def _each_input(inputs: Mapping[str, Input]) -> _Omissions:
    return [(name, {name: None}) for name in inputs]


def _each_column(inputs: Mapping[str, Input]) -> _Omissions:
    """A column goes from every table that has it. An input of another kind goes whole."""
    tables = {name: spec.columns for name, spec in inputs.items() if isinstance(spec, Table)}
    omissions: _Omissions = []
    for column in dict.fromkeys(column for columns in tables.values() for column in columns):
        left = {name: [other for other in own if other != column] for name, own in tables.items() if column in own}
        omissions.append((column, {name: {"columns": own} if own else None for name, own in left.items()}))
    return omissions + _each_input({name: spec for name, spec in inputs.items() if name not in tables})


STUDIES: Mapping[str, Callable[[Mapping[str, Input]], _Omissions]] = {
    "without_each_input": _each_input,
    "without_each_column": _each_column,
}


def ablations(study: str, inputs: Mapping[str, Input], tune: Tune | None) -> dict[str, Any]:
    """Return the variants of one of `STUDIES`: `all`, and then each that leaves something out."""
    variants: dict[str, Any] = {"all": {}}
    for omitted, changes in STUDIES[study](inputs):
        name = stem = "without_" + "_".join(re.findall(r"[\w+\-]+", omitted))[:50]
        while name.casefold() in map(str.casefold, variants):  # each names a folder
            name = f"{stem}_{len(variants)}" if name == stem else f"{name}_"
        variants[name] = {"inputs": changes} | _tune_without(tune, changes)
    return variants


def _tune_without(tune: Tune | None, changes: Mapping[str, Any]) -> dict[str, Any]:
    """A search must not bring back what the variant leaves out."""
    space = tune.space if tune else {}
    gone = [
        place
        for place in space
        for name, change in changes.items()
        if place == f"inputs.{name}" or f"{place}.".startswith(f"inputs.{name}.{'columns.' if change else ''}")
    ]
    if not gone:
        return {}
    return {"tune": {"space": dict.fromkeys(gone)} if len(gone) < len(space) else None}
