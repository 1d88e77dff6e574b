"""Making the plugin that a part of a recipe describes."""

import inspect
from functools import cache
from types import GenericAlias
from typing import Any, overload

from pydantic import ConfigDict, TypeAdapter, ValidationError

from kmm.base.errors import KmmError, suggest
from kmm.base.plugin import Plugin
from kmm.base.registry import Role, lookup
from kmm.base.state import State
from kmm.recipe.component import Component, plain
from kmm.recipe.messages import describe


@overload
def create(component: Any, role: type[Role]) -> Role: ...
@overload
def create(component: Any, role: str | None = None) -> Any: ...
def create(component: Any, role: type[Plugin] | str | None = None) -> Any:
    """Return the plugin that a component describes, its settings checked against the constructor's types.

    Args:
        component: A plugin's name, `{name: {settings}}`, a `Component` or a plugin object.
        role: The base class that it must have, or that role's name.

    Raises:
        KmmError: If there is no such plugin in that role, or a setting is wrong.

    Example:
        >>> import kmm
        >>> create({"binary": {"column": "died"}}, kmm.Outcome).columns
        ('died',)
    """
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
            adapter = _adapter(cls, name)  # type: ignore[arg-type]  # a class can be hashed
            [settings[name]] = adapter.validate_python([plain(value)])
        except ValidationError as error:
            problems += describe(error, f"{component.name}.{name}", skip=1)[:1]
    if problems:
        raise KmmError(*problems)
    return cls(**settings)


def restore(component: Any, role: type[Role], state: State) -> Role:
    """Return a plugin as it was after fitting."""
    plugin = create(component, role)
    vars(plugin)["state"] = state
    return plugin


def in_full(component: Component) -> Any:
    """Return a component as plain values, with every default written out."""
    return Component(component.name, **plain(create(component).all_settings())).to_plain()


@cache
def _adapter(cls: type[Plugin], name: str) -> Any:
    annotation = cls.parameters()[name].annotation
    config = ConfigDict(coerce_numbers_to_str=True, arbitrary_types_allowed=True)
    # Wrapped in a tuple, because a type with a configuration of its own would refuse this one.
    wrapped: Any = GenericAlias(tuple, Any if annotation is inspect.Parameter.empty else annotation)
    return TypeAdapter(wrapped, config=config)
