"""Taking the user's own plugins to a worker, which may have neither their files nor the script that made them."""

from __future__ import annotations

import inspect
import io
import pickle
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cloudpickle

from kmm.base import registry
from kmm.base.errors import KmmError
from kmm.base.plugin import Plugin


class PluginStranded(KmmError):
    """A plugin of the user's cannot be taken to a worker."""


@dataclass(frozen=True)
class Plugins:
    """The plugins that no installed package offers.

    Attributes:
        files: The source of each file that `--plugin` named. The worker runs it too.
        classes: The others, each pickled with its code, since a script cannot be run again; or why that failed.
        needed: The names of those that the run cannot do without.
    """

    files: dict[Path, bytes]
    classes: dict[str, bytes | str]
    needed: frozenset[str]

    @classmethod
    def registered_here(cls, is_needed: Callable[[str], bool]) -> Plugins:
        """The needed ones come with the others of their package, which they may ask for by name."""
        plugins = registry.unpackaged()
        needed = frozenset(filter(is_needed, plugins))
        packages = {_package_of(plugins[name]) for name in needed} - registry.loaded_files.keys()
        classes: dict[str, bytes | str] = {}
        for name, plugin in plugins.items():
            if _package_of(plugin) in packages:
                try:
                    with _by_value(plugin):
                        classes[name] = cloudpickle.dumps(plugin)
                except Exception as error:
                    classes[name] = str(error)
        files = dict(registry.loaded_files.values())
        return cls(files, classes, needed)

    def install(self) -> None:
        for path, source in self.files.items():
            try:
                registry.load_source(path, source)
            except KmmError as error:
                raise PluginStranded(f"In a worker, {error}.") from None
        for name, pickled in self.classes.items():
            try:
                if isinstance(pickled, str):
                    raise pickle.PicklingError(pickled)
                registry.register(name)(pickle.loads(pickled))
            except Exception as error:
                if name in self.needed:
                    raise PluginStranded(
                        f"The plugin {name!r} cannot be sent to a worker ({error}). Put it in a file for --plugin, or "
                        "in an installed package."
                    ) from None


def dumps(value: object) -> bytes:
    """Pickle a job or its result. A plugin's class goes as its name, which both sides know."""
    with io.BytesIO() as buffer:
        _Pickler(buffer).dump(value)
        return buffer.getvalue()


class _Pickler(cloudpickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, type) and issubclass(value, Plugin) and value in registry.unpackaged().values():
            return registry.lookup, (value.plugin_name,)
        return super().reducer_override(value)


@contextmanager
def _by_value(plugin: type[Plugin]) -> Iterator[None]:
    """Meanwhile, the code of the plugin's package is pickled whole, where otherwise only its name would be."""
    if plugin.parameters():  # a type that is written as text could not be looked up without the rest of its module
        plugin.__init__.__annotations__ = inspect.get_annotations(plugin.__init__, eval_str=True)
    module = sys.modules.get(_package_of(plugin))
    if module is None or module.__name__ in cloudpickle.list_registry_pickle_by_value():
        yield
        return
    cloudpickle.register_pickle_by_value(module)
    try:
        yield
    finally:
        cloudpickle.unregister_pickle_by_value(module)


def _package_of(plugin: type[Plugin]) -> str:
    return plugin.__module__.partition(".")[0]
