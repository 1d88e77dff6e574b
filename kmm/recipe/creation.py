"""Making the plugin that a part of a recipe describes."""

import inspect
from functools import cache
from types import GenericAlias
from typing import Any

from pydantic import ConfigDict, TypeAdapter, ValidationError

from kmm.base.errors import KmmError, suggest
from kmm.base.plugin import Plugin
from kmm.base.registry import lookup
from kmm.recipe.component import Component, plain
from kmm.recipe.messages import describe


def create(component: Any, role: str | None = None) -> Any:
    """Return the plugin that a component describes, its settings checked against the constructor's types."""
    component = Component.of(component)
    cls = lookup(component.name, role)
    parameters = cls.parameters()
    problems = [
        f"{component.name} needs the setting {name!r}."
        for name, parameter in parameters.items()
        if parameter.default is parameter.empty and name not in component.settings
    ]
    settings = {}
    for name, value in component.settings.items():
        if name not in parameters:
            problems.append(f"{component.name} has no setting {name!r}. {suggest(name, parameters)}")
            continue
        try:
            settings[name] = _adapter(cls, name).validate_python([plain(value)])[0]
        except ValidationError as error:
            problems += describe(error, f"{component.name}.{name}", skip=1)[:1]
    if problems:
        raise KmmError(*problems)
    return cls(**settings)


@cache
def _adapter(cls: type[Plugin], name: str) -> Any:
    annotation = cls.parameters()[name].annotation
    config = ConfigDict(coerce_numbers_to_str=True, arbitrary_types_allowed=True)
    # Wrapped in a tuple, because a type with a configuration of its own would refuse this one.
    wrapped: Any = GenericAlias(tuple, Any if annotation is inspect.Parameter.empty else annotation)
    return TypeAdapter(wrapped, config=config)
