"""Settings that say where data lie, and cutting them loose from the machine that they were written on."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import is_dataclass
from enum import Enum
from pathlib import Path, PureWindowsPath
from typing import Annotated, Any, get_args, get_type_hints

from pydantic import BaseModel
from typing_extensions import is_typeddict

# Two settings mean the same in every plugin, so that a recipe's paths are placed before any plugin is imported.
SAMPLES = "samples"
"""A source's table of samples, which a file or DataFrame given as the data replaces."""
WEIGHTS = "weights"
"""An encoder's or preparer's published weights: a name, or a path that starts beside the recipe."""


class _Place(Enum):
    NAMED = "named"
    FOLDER = "folder"


Location = Annotated[str, _Place.NAMED]
"""A file of data, as in `labs: Location = "labs.csv"`. Of `/site/labs.csv`, a saved model keeps `labs.csv`."""

Folder = Annotated[str, _Place.FOLDER]
"""A folder of data, as in `root: Folder = "."`. Of `/site`, a saved model keeps `.`, the folder of the new data."""


def leads_outside(path: str) -> bool:
    """Whether a path, as any system writes it, may lead out of the folder that it starts in."""
    pure = PureWindowsPath(path)  # which reads both kinds of slash
    return bool(pure.anchor) or ".." in pure.parts or path == "~" or (path.startswith("~") and len(pure.parts) > 1)


def detached(value: Any, annotation: Any) -> Any:
    """Return a setting of this type without any path, however deep in it, that leads outside the data's folder."""
    types = list(_types_in(annotation))
    if isinstance(value, Mapping):
        fields = _fields(types)
        return {key: detached(item, fields.get(key) if fields else annotation) for key, item in value.items()}
    if isinstance(value, list):
        return [detached(item, annotation) for item in value]
    if not isinstance(value, str) or not leads_outside(value):
        return value
    place = next((mark for mark in types if isinstance(mark, _Place)), None) or _unmarked_place(value, Path in types)
    if place is None:
        return value
    return "." if place is _Place.FOLDER else PureWindowsPath(value).name


def detached_pattern(pattern: str, start: Path) -> str:
    """Return a pattern of images' paths as seen from `start` or, if it leads elsewhere, without its fixed folders."""
    if not leads_outside(pattern):
        return pattern
    pure = PureWindowsPath(pattern)
    if pure.is_relative_to(start) and ".." not in pure.parts:
        return pure.relative_to(start).as_posix()
    first = next((number for number, part in enumerate(pure.parts) if "{}" in part), -1)
    return "/".join(pure.parts[first:])


def _unmarked_place(value: str, typed_as_path: bool) -> _Place | None:
    """A source may not have marked its paths. Other text starts with a slash too, so it must name something real."""
    pure, path = PureWindowsPath(value), os.path.expanduser(value)  # noqa: PTH111  (never raises)
    exists = os.path.exists(path)  # noqa: PTH110  (never raises)
    if not (typed_as_path or (len(pure.parts) > 1 and (exists or ".." in pure.parts))):
        return None
    is_folder = Path(path).is_dir() if exists else not pure.suffix
    return _Place.FOLDER if is_folder else _Place.NAMED


def _types_in(annotation: Any) -> Iterator[Any]:
    yield annotation
    for argument in get_args(annotation):
        yield from _types_in(argument)


def _fields(types: list[Any]) -> dict[str, Any]:
    """Return the type of each key, if one of `types` is a record."""
    for record in types:
        if isinstance(record, type) and (is_typeddict(record) or is_dataclass(record) or BaseModel in record.__mro__):
            return get_type_hints(record, include_extras=True)
    return {}
