"""The pieces that every block of a recipe is made of."""

from collections.abc import Mapping
from pathlib import PurePath
from typing import Annotated, Any, NoReturn

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, GetPydanticSchema
from pydantic_core import core_schema

from kmm.base.plugin import Plugin

# The recipe of a wide table holds very many of these, so they are asked for first.
_SCALARS = (str, int, float, bool, type(None))


def _no_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("should be a number")
    return value


Size = Annotated[int, Field(ge=1, le=10**9), BeforeValidator(_no_boolean)]
Rate = Annotated[float, Field(ge=0, lt=1), BeforeValidator(_no_boolean)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False), BeforeValidator(_no_boolean)]


class Frozen(dict[str, Any]):
    """A dictionary that cannot be changed."""

    def _refuse(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise TypeError("A recipe cannot be changed. Recipe.override returns a changed copy.")

    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse

    def __reduce__(self) -> tuple[type, tuple[dict[str, Any]]]:
        return Frozen, (dict(self),)


def freeze(value: Any) -> Any:
    if type(value) in _SCALARS:
        return value
    if isinstance(value, Mapping):
        return Frozen({str(key): freeze(item) for key, item in value.items()})
    return tuple(map(freeze, value)) if isinstance(value, list | tuple) else value


def plain(value: Any) -> Any:
    """Return `value` as the dictionaries, lists and scalars that YAML holds."""
    if type(value) in _SCALARS:
        return value
    if isinstance(value, Plugin):
        value = Component.of(value)
    if isinstance(value, Block | Component):
        return value.to_plain()
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return str(value) if isinstance(value, PurePath) else value


class Component:
    """A plugin's registered name with its settings, written `name` or `{name: {settings}}`.

    Args:
        name: The plugin's name. It is not looked up until the plugin is created.
        **settings: Arguments of the plugin's constructor.

    Example:
        >>> Component("mice", iterations=5).to_plain()
        {'mice': {'iterations': 5}}
        >>> Component.of({"mice": {"iterations": 5}}).settings
        {'iterations': 5}
    """

    __slots__ = ("_name", "_settings")

    def __init__(self, name: str, /, **settings: Any) -> None:
        self._name, self._settings = name, freeze(plain(settings))

    @property
    def name(self) -> str:
        return self._name

    @property
    def settings(self) -> Mapping[str, Any]:
        return self._settings

    @classmethod
    def of(cls, value: Any) -> "Component":
        """Accept the written forms, a plugin object or a component."""
        if isinstance(value, Component):
            return value
        if isinstance(value, Plugin):
            return cls(value.registered_name(), **value.given_settings())
        if isinstance(value, str):
            return cls(value)
        if isinstance(value, Mapping) and len(value) == 1:
            [(name, settings)] = value.items()
            if settings is None or isinstance(settings, Mapping):
                return cls(str(name), **freeze(settings or {}))
        raise ValueError("should be a plugin's name, or {name: {setting: value}}")

    def to_plain(self) -> Any:
        return {self.name: plain(self.settings)} if self.settings else self.name

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Component) and self.to_plain() == other.to_plain()

    def __hash__(self) -> int:
        return hash(self.name)

    def __repr__(self) -> str:
        return f"Component({self.to_plain()!r})"


def validated_by(function: Any) -> GetPydanticSchema:
    """Mark a field whose value `function` checks and converts."""
    return GetPydanticSchema(lambda *_: core_schema.no_info_plain_validator_function(function))


class Block(BaseModel):
    """A part of a recipe: immutable, strict about its keys, and aware of which of them were given."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True, coerce_numbers_to_str=True)

    def to_plain(self) -> dict[str, Any]:
        given = self.model_fields_set | {"kind"}
        return {name: plain(getattr(self, name)) for name in type(self).model_fields if name in given}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Block) and self.to_plain() == other.to_plain()
