"""What all plugins share: the typed constructor is the schema."""

import inspect
from functools import cache
from types import SimpleNamespace
from typing import Any, ClassVar, Self

from kmm.base.errors import KmmError


class Plugin:
    """Remembers the arguments that it was made with, so that any plugin object can be written into a recipe."""

    role: ClassVar[str]
    other_roles: ClassVar[tuple[str, ...]] = ()
    plugin_name: ClassVar[str]
    exported: ClassVar[bool] = False  # it only stands for another in an exported model, and is not listed

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        create: Any = super().__new__
        self = create(cls) if create is object.__new__ else create(cls, *args, **kwargs)
        given = dict(zip(cls.parameters(), args, strict=False)) | kwargs
        # Set behind the back of Keras and TensorFlow, which would wrap and track a layer's dictionary.
        vars(self)["_given"] = SimpleNamespace(**given)
        return self

    @classmethod
    @cache
    def parameters(cls) -> dict[str, inspect.Parameter]:
        """The settings: the named parameters of the plugin's own constructor."""
        if not inspect.isfunction(cls.__init__):
            return {}
        _self, *parameters = inspect.signature(cls.__init__, eval_str=True).parameters.values()
        named = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)
        return {parameter.name: parameter for parameter in parameters if parameter.kind in named}

    @classmethod
    def registered_name(cls) -> str:
        if "plugin_name" not in vars(cls):
            raise KmmError(f'{cls.__name__} has no name that a recipe can hold. Put @kmm.register("a_name") above it.')
        return cls.plugin_name

    def given_settings(self) -> dict[str, Any]:
        """The arguments that this object was made with."""
        given = vars(self)["_given"]
        return {name: value for name, value in vars(given).items() if name in self.parameters()}

    def all_settings(self) -> dict[str, Any]:
        """The same, with the defaults filled in."""
        defaults = {name: parameter.default for name, parameter in self.parameters().items()}
        return defaults | self.given_settings()
