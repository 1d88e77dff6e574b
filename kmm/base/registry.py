"""Names to classes. A plugin is imported only when something names it."""

import sys
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from types import ModuleType
from typing import TypeVar, overload

from kmm.base.errors import KmmError, suggest
from kmm.base.plugin import Plugin

PluginClass = TypeVar("PluginClass", bound=type[Plugin])
Role = TypeVar("Role", bound=Plugin)
_classes: dict[str, type[Plugin]] = {}
# The path and the source of each loose file that has been run, by its module's name.
loaded_files: dict[str, tuple[Path, bytes]] = {}


def register(name: str) -> Callable[[PluginClass], PluginClass]:
    """Return a class decorator that makes a plugin known to recipes.

    Args:
        name: What a recipe calls the plugin.

    Raises:
        KmmError: If the class has no plugin role among its base classes, or another plugin has the name.

    Example:
        >>> import kmm
        >>> @kmm.register("unchanged")
        ... class Unchanged(kmm.Preparer):
        ...     takes, gives = "table", "table"
        ...
        ...     def transform(self, data):
        ...         return data
        >>> kmm.Table(columns=["age"], prepare=[Unchanged()]).prepare
        (Component('unchanged'),)
    """

    def decorate(cls: PluginClass) -> PluginClass:
        if not (isinstance(cls, type) and issubclass(cls, Plugin)):
            raise KmmError(f"{name!r} must subclass kmm.Encoder, kmm.Fusion, kmm.Preparer or another plugin role.")
        # Defining the same class again, as rerunning a notebook's cell does, replaces it.
        owners = {_path(cls), _path(_classes.get(name, cls))}
        for entry in _advertised().get(name, []):
            if _top_package(entry.module) != _top_package(cls.__module__):
                owners.add(entry.value)
        if len(owners) > 1:
            raise KmmError(f"Two plugins are named {name!r}: {' and '.join(sorted(owners))}. Rename one.")
        cls.plugin_name = name
        _classes[name] = cls
        if announce := getattr(cls, "on_register", None):
            announce()
        return cls

    return decorate


@overload
def lookup(name: str, role: type[Role]) -> type[Role]: ...
@overload
def lookup(name: str, role: str | None = None) -> type[Plugin]: ...
def lookup(name: str, role: type[Plugin] | str | None = None) -> type[Plugin]:
    """Return the class registered as `name`, importing it if need be. `role` is a base class, or that role's name."""
    if isinstance(role, type):
        role = role.role
    entries = _advertised().get(name, [])
    if len(entries) > 1:
        raise KmmError(f"The packages {' and '.join(map(_package, entries))} both offer {name!r}. Uninstall one.")
    if name not in _classes and entries:
        _load(entries[0])
    if not knows(name) or name not in _classes:
        raise KmmError(
            f"There is no {role or 'plugin'} named {name!r}. {suggest(name, names())} "
            "If it is your own, install its package or pass --plugin FILE.py."
        )
    plugin = _classes[name]
    if role and role not in (plugin.role, *plugin.other_roles):
        raise KmmError(f"{name!r} has the role {plugin.role}, but this place needs the role {role}. See `kmm list`.")
    return plugin


def knows(name: str) -> bool:
    """Whether any package offers `name`. The plugin itself is not imported."""
    if name not in _classes and name not in _advertised():
        _load_modules()
    return name in _classes or name in _advertised()


def names() -> list[str]:
    """Every name that is advertised or registered. Nothing is imported."""
    return sorted({*_advertised(), *_classes})


def catalogue() -> tuple[dict[str, type[Plugin]], list[str]]:
    """Import every plugin. Return the classes by name, and a sentence for each that is broken."""
    broken = []
    for entries in _advertised().values():
        try:
            if entries[0].attr:
                lookup(entries[0].name)
            else:
                _load(entries[0])
        except KmmError as error:
            broken.append(str(error))
    return {name: cls for name, cls in sorted(_classes.items()) if not cls.exported}, broken


def package_of(name: str) -> str:
    """The package, or the loose file, that provides a plugin."""
    if entries := _advertised().get(name):
        return _package(entries[0])
    top = _top_package(lookup(name).__module__)
    for entries in _advertised().values():
        for entry in entries:
            if _top_package(entry.module) == top:
                return _package(entry)
    file = getattr(sys.modules.get(top), "__file__", None)
    return Path(file or top).name


def load_file(path: str | Path) -> None:
    """Run a loose Python file, so that the plugins in it register themselves."""
    path = Path(path).resolve()
    if not path.is_file() or path.suffix != ".py":
        raise KmmError(f"--plugin {path}: there is no such Python file.")
    load_source(path, path.read_bytes())


def load_source(path: Path, source: bytes) -> None:
    """Run the content of a loose file, which need not be on this machine."""
    module = ModuleType(f"_kmm_file_{path.stem}")
    module.__file__, sys.modules[module.__name__] = str(path), module
    try:
        exec(compile(source, path, "exec"), vars(module))
    except Exception as error:
        raise KmmError(f"--plugin {path} failed to load: {type(error).__name__}: {error}") from error
    loaded_files[module.__name__] = path, source


def unpackaged() -> dict[str, type[Plugin]]:
    """The registered plugins that no installed package offers: those of a script, a notebook or a loose file."""
    packages = {_top_package(entry.module) for entries in _advertised().values() for entry in entries}
    return {name: cls for name, cls in _classes.copy().items() if _top_package(cls.__module__) not in packages}


@cache
def _advertised() -> dict[str, list[EntryPoint]]:
    entries = defaultdict(list)
    for entry in entry_points(group="kmm.plugins"):
        entries[entry.name].append(entry)
    return dict(entries)


def _load(entry: EntryPoint) -> None:
    try:
        loaded = entry.load()
    except Exception as error:
        cause = error if isinstance(error, KmmError) else f"{type(error).__name__}: {error}"
        raise KmmError(f"The plugin {entry.name!r} of the package {_package(entry)} failed to load: {cause}") from error
    if entry.attr and entry.name not in _classes:
        register(entry.name)(loaded)


def _load_modules() -> None:
    """Import the entry points that name a whole module, since only that shows which plugins they hold."""
    for entries in _advertised().values():
        for entry in entries:
            if not entry.attr:
                with suppress(KmmError):
                    _load(entry)


def _package(entry: EntryPoint) -> str:
    return entry.dist.name if entry.dist else entry.module


def _path(cls: type) -> str:
    return f"{cls.__module__}:{cls.__qualname__}"


def _top_package(module: str) -> str:
    return module.partition(".")[0]
