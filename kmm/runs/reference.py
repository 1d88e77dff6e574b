"""Descriptions of the recipes and plugins, made from the recipes' comments and the plugins' constructors."""

import inspect
import json
import re
import textwrap
from typing import Any

from kmm.base import registry
from kmm.base.errors import KmmError, suggest
from kmm.recipe.component import plain
from kmm.recipe.documents import shipped

ROLES = ("source", "preparer", "encoder", "fusion", "outcome", "learner", "baseline", "simulator")


def listing() -> str:
    """Every recipe and plugin, a line each, and the plugins that fail to load."""
    plugins, broken = registry.catalogue()
    sections = {"recipes": recipe_summaries()}
    sections |= {f"{role}s": {n: summary(p) for n, p in plugins.items() if p.role == role} for role in ROLES}
    blocks = [
        "\n".join([title, *(f"  {name:<26} {text}" for name, text in found.items())])
        for title, found in sections.items()
    ]
    return "\n\n".join([*blocks, *broken])


def describe(name: str) -> str:
    """A recipe's text, or a plugin's description and settings. A plugin of a recipe's name follows as comments."""
    if name in shipped():
        also = textwrap.indent(_plugin(name), "# ", bool) if registry.knows(name) else ""
        return f"{shipped()[name].read_text(encoding='utf-8')}\n{also}"
    return _plugin(name)


def _plugin(name: str) -> str:
    if not registry.knows(name):
        raise KmmError(f"There is no recipe or plugin named {name!r}. {suggest(name, [*shipped(), *registry.names()])}")
    plugin = registry.lookup(name)
    lines = [f"  {setting}: {default}  {text}".rstrip() for setting, default, text in settings(plugin)]
    return "\n".join([f"{name} ({plugin.role})", "", _parts(plugin)[0], "", "Settings:", *(lines or ["  none"])])


def recipe_summaries() -> dict[str, str]:
    """Each shipped recipe's first line, where that is a comment."""
    lines = {name: path.read_text(encoding="utf-8").partition("\n")[0] for name, path in shipped().items()}
    return {name: line.removeprefix("# ") if line.startswith("#") else "" for name, line in lines.items()}


def summary(plugin: Any) -> str:
    return _parts(plugin)[0].partition("\n\n")[0].replace("\n", " ")


def settings(plugin: Any) -> list[tuple[str, str, str]]:
    """Each setting's name, its default as YAML would have it, and its description."""
    texts = _parts(plugin)[1]
    return [
        (name, "(required)" if p.default is p.empty else json.dumps(plain(p.default), default=str), texts.get(name, ""))
        for name, p in plugin.parameters().items()
    ]


def _parts(plugin: Any) -> tuple[str, dict[str, str]]:
    """Split a docstring into its description and the entries under `Args:`."""
    description, _, arguments = inspect.cleandoc(plugin.__doc__ or "").partition("\nArgs:\n")
    entries = re.findall(r"^    (\w+): (.*(?:\n        .*)*)", arguments, re.MULTILINE)
    return description.strip(), {name: " ".join(text.split()) for name, text in entries}
