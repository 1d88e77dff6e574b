"""Recipe files: finding them, reading their YAML within limits, and following `extends`."""

import os
import re
from collections.abc import Mapping
from functools import cache
from importlib.metadata import entry_points
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import yaml

from kmm.base.errors import KmmError, suggest
from kmm.recipe.locations import SAMPLES, WEIGHTS

# Enough for a table of 100,000 columns.
MOST_BYTES = 1 << 25
MOST_VALUES = 2_000_000
MOST_DEPTH = 32

Document = dict[str, Any]


class _Loader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
    """YAML without its traps: `no`, `010` and dates stay text, `1e-3` is a number, and no key may repeat."""

    yaml_implicit_resolvers: dict[Any, Any] = {}  # noqa: RUF012

    def construct_mapping(self, node: Any, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if (name := str(key.value)) in seen:
                raise yaml.MarkedYAMLError(problem=f"the key {name[:80]!r} appears twice", problem_mark=key.start_mark)
            seen.add(name)
        return {str(key): value for key, value in super().construct_mapping(node, deep).items()}


class _Dumper(getattr(yaml, "CSafeDumper", yaml.SafeDumper)):  # type: ignore[misc]
    """Quotes what either this loader or a YAML 1.1 loader would take for something other than text."""

    def ignore_aliases(self, data: Any) -> bool:
        return True


for _tag, _pattern in {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"[-+]?(?:0|[1-9][0-9]{0,30})",
    "float": r"[-+]?(?:[0-9]+\.[0-9]*|\.[0-9]+|[0-9]+(?=[eE]))(?:[eE][-+]?[0-9]+)?",
    "merge": r"<<",
}.items():
    for _kind in (_Loader, _Dumper):
        _kind.add_implicit_resolver(f"tag:yaml.org,2002:{_tag}", re.compile(f"^(?:{_pattern})$"), None)


def parse(text: str | bytes, place: str) -> Any:
    """Return the YAML in `text`. Its size and nesting are checked, aliases included, before anything is built."""
    if len(text) > MOST_BYTES:
        raise KmmError(f"{place} is over the limit of {MOST_BYTES:,} bytes for a recipe. Is it the right file?")
    try:
        _measure(text, place)
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        where = f", line {mark.line + 1}, column {mark.column + 1}" if mark else ""
        raise KmmError(f"{place}{where}: {error.problem}. Check the indentation, colons and brackets there.") from None
    except yaml.YAMLError:
        raise KmmError(f"{place} is not text in UTF-8. Save the recipe in that encoding.") from None
    except KmmError:
        raise
    except (ValueError, KeyError):
        raise KmmError(f"{place}: a value does not fit its !!tag. Remove the tag.") from None


def dump(document: Mapping[str, Any]) -> str:
    return yaml.dump(document, Dumper=_Dumper, sort_keys=False, allow_unicode=True, default_flow_style=None, width=100)


@cache
def shipped() -> dict[str, Path]:
    """The recipes of installed packages, by name. `a/a.yaml` is named `a`, and `a/b.yaml` is named `a/b`."""
    recipes = {}
    for entry in entry_points(group="kmm.recipes"):
        spec = find_spec(entry.module)
        for root in map(Path, (spec and spec.submodule_search_locations) or ()):
            for path in root.rglob("*.yaml"):
                name = path.relative_to(root).with_suffix("")
                recipes[(name.parent if name.name == name.parent.name else name).as_posix()] = path
    return dict(sorted(recipes.items()))


def locate(reference: str | Path, beside: Path) -> Path:
    """Return the file of a recipe that is given by name or by path."""
    if isinstance(reference, str) and reference in shipped():
        return shipped()[reference]
    path = beside / Path(reference).expanduser()
    if not path.is_file():
        cure = "Check the path." if path.suffix else suggest(reference, shipped())
        raise KmmError(f"There is no recipe or recipe file {str(reference)!r}. {cure}")
    return path.resolve()


def lineage(path: Path) -> dict[Path, Document]:
    """Return the documents of `path` and all that it extends, the most basic first, without their `extends`."""
    documents: dict[Path, Document] = {}
    while True:
        with path.open("rb") as file:
            document = parse(file.read(MOST_BYTES + 1), str(path))
        if not isinstance(document, dict):
            raise KmmError(f"{path} is not a recipe: it should be YAML with keys such as data, outcome and inputs.")
        documents[path] = document
        if (parent := document.pop("extends", None)) is None:
            return dict(reversed(documents.items()))
        if not isinstance(parent, str):
            raise KmmError(f"{path}: extends should be one recipe's name or path.")
        path = locate(parent, path.parent)
        if path in documents or len(documents) >= MOST_DEPTH:
            fault = "goes round in a cycle" if path in documents else f"is more than {MOST_DEPTH} recipes deep"
            raise KmmError(f"extends {fault}: {' -> '.join(p.name for p in [*documents, path])}. Remove one link.")


def anchored(document: Document, path: Path, inherited: Mapping[Path, Document]) -> Document:
    """Return the document at `path` with its paths tied to that place and its variants' `extends` written out."""
    data = document.get("data")
    placed = isinstance(data, dict) and path not in shipped().values() and (SAMPLES in data or data.get("folder"))
    # The data's paths start beside the file that names the samples, which may be another one.
    apart = not placed and any(other.parent != path.parent and other not in shipped().values() for other in inherited)
    document = _beside(document, path.parent, (WEIGHTS, "file") if apart else (WEIGHTS,))
    if apart:
        document = _with_source_files(document, path.parent)
    if placed:
        document["data"]["folder"] = str(path.parent / Path(str(document["data"].get("folder") or "")).expanduser())
    return with_variants(document, path.parent, inherited)


def with_variants(document: Document, folder: Path, inherited: Mapping[Path, Document]) -> Document:
    """Write out each variant's `extends`: what that recipe adds to the study's `inherited` files."""
    variants = document.get("variants")
    for name, layer in variants.items() if isinstance(variants, dict) else ():
        if isinstance(layer, dict) and "extends" in layer:
            parents = lineage(locate(str(layer.pop("extends")), folder))
            own = [
                _beside(parent, file.parent, (WEIGHTS,)) for file, parent in parents.items() if file not in inherited
            ]
            variants[name] = [*own, layer]  # type: ignore[index]
    return document


def assignment(text: str) -> tuple[str, Any]:
    """Split `a.b=value`, reading the value as YAML."""
    key, equals, value = text.partition("=")
    if not equals or not key.strip():
        raise KmmError(f"--set {text}: write KEY=VALUE, as in --set train.epochs=5.")
    return key.strip(), parse(value, f"--set {key}")


def _beside(node: Any, folder: Path, keys: tuple[str, ...], key: str = "") -> Any:
    """Make absolute each setting among `keys` that names something in `folder`."""
    if isinstance(node, dict):
        return {name: _beside(item, folder, keys, name) for name, item in node.items()}
    if isinstance(node, list):
        return [_beside(item, folder, keys) for item in node]
    return str(folder / node) if key in keys and isinstance(node, str) and (folder / node).exists() else node


def _with_source_files(node: Any, folder: Path, key: str = "") -> Any:
    """Make absolute each of a source's settings that names a file in `folder`, in a recipe and in its variants."""
    if isinstance(node, dict):
        is_data = key == "data"
        return {name: _with_source_files(item, folder, key if is_data else name) for name, item in node.items()}
    if isinstance(node, list) and key != "data":
        return [_with_source_files(item, folder) for item in node]
    is_file_name = key == "data" and isinstance(node, str) and Path(node).suffix
    return str(folder / node) if is_file_name and os.path.isfile(folder / node) else node  # noqa: PTH113  (never raises)


def _measure(text: str | bytes, place: str) -> None:
    values = 0
    opened: list[tuple[str | None, int]] = []
    anchors: dict[str | None, int] = {}
    for event in yaml.parse(text, _Loader):
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, values))
            anchors[event.anchor] = MOST_VALUES  # an alias inside its own anchor would never end
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = opened.pop()
            anchors[anchor] = values - start
        values += anchors.get(event.anchor, 1) if isinstance(event, yaml.AliasEvent) else 1
        if values > MOST_VALUES or len(opened) > MOST_DEPTH:
            raise KmmError(f"{place} is over a recipe's limits of {MOST_VALUES:,} values and {MOST_DEPTH} levels.")
