"""Hashing source code, so that nothing made by other code is taken for this code's result."""

import hashlib
import inspect
import os
import re
import uuid
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from kmm.base.plugin import Plugin

CORE = Path(__file__).parents[1]
_SUFFIXES = (".py", ".so", ".pyd", ".sql", ".txt", ".html", ".css")


def code_digest(definitions: Iterable[Any], without: Iterable[Path] = ()) -> str:
    """Return one hash of the code that holds these modules, classes and functions, less the folders in `without`.

    That is the whole package of each, or a loose file with the files beside it that it imports. A plugin's base classes
    count too. Where the code lies does not matter. A notebook's code has no file, so its hash is new every time.

    >>> code_digest([Plugin]) == code_digest([code_digest])
    True
    """
    sources: set[Path] = set()
    for definition in _with_bases(definitions):
        if inspect.isbuiltin(definition):
            continue
        path = getattr(inspect.getmodule(definition), "__file__", None)
        if path is None or not Path(path).is_file():
            return uuid.uuid4().hex
        _add_source(Path(path), sources)
    skipped = set(without)
    files = sorted(
        (path.relative_to(source.parent).as_posix(), hashlib.sha256(path.read_bytes()).hexdigest())
        for source in sources
        for path in _files_in(source, skipped)
    )
    return hashlib.sha256(repr(files).encode()).hexdigest()


def _with_bases(definitions: Iterable[Any]) -> Iterable[Any]:
    for definition in definitions:
        yield definition
        if isinstance(definition, type):
            yield from (base for base in definition.__mro__ if issubclass(base, Plugin))


def _add_source(path: Path, sources: set[Path]) -> None:
    """Add the outermost package around `path`, or else the file itself and the neighbours that it imports."""
    while (path.parent / "__init__.py").is_file() and path.parent != path:
        path = path.parent
    if path in sources:
        return
    sources.add(path)
    if path.suffix == ".py":
        for module in _imports(path):
            if (neighbour := path.with_name(f"{module}.py")).is_file():
                _add_source(neighbour, sources)


def _imports(path: Path) -> Iterable[str]:
    """Every name in a file's import statements. `ast.parse` would be exact, but fails in threads on Python 3.11."""
    for statement in re.findall(r"(?m)^[ \t]*(?:from|import) +(.*)", path.read_text("utf-8", errors="replace")):
        yield from re.findall(r"\w+", statement)


def _files_in(source: Path, skipped: set[Path]) -> Iterable[Path]:
    """A package's code, without any hidden folders and finished runs that its author keeps inside it."""
    if source.is_file():
        yield source
    for folder, subfolders, names in os.walk(source):
        if "run.json" in names or Path(folder) in skipped:
            subfolders.clear()
            continue
        subfolders[:] = [name for name in subfolders if not name.startswith((".", "__pycache__"))]
        yield from (Path(folder, name) for name in names if name.endswith(_SUFFIXES) and not name.startswith("."))
