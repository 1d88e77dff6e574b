"""Descriptions of the recipes and plugins, made from the recipes' comments and the plugins' constructors."""

import inspect
import json
import re
import textwrap
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from kmm.base import registry
from kmm.base.errors import KmmError, suggest
from kmm.base.plugin import Plugin
from kmm.recipe.component import plain
from kmm.recipe.documents import shipped

ROLES = ("source", "task", "preparer", "encoder", "fusion", "outcome", "learner", "baseline", "simulator")
_HEADING = re.compile(r"^(Args|Attributes|Returns|Raises|Examples?):$", re.MULTILINE)
_ENTRY = re.compile(r"^    (\w+): (.*(?:\n        .*)*)", re.MULTILINE)


@dataclass(frozen=True)
class Docstring:
    """The parts of a docstring that a recipe's writer needs."""

    description: str
    arguments: dict[str, str]
    example: str

    @classmethod
    def of(cls, documented: type) -> Self:
        description, *rest = _HEADING.split(inspect.cleandoc(documented.__doc__ or ""))
        sections = dict(zip(rest[::2], rest[1::2], strict=True))
        arguments = {name: " ".join(text.split()) for name, text in _ENTRY.findall(sections.get("Args", ""))}
        example = sections.get("Example") or sections.get("Examples", "")
        return cls(description.strip(), arguments, textwrap.dedent(example).strip())


@dataclass(frozen=True)
class Setting:
    """A setting's name, its default as YAML would have it, and its description."""

    name: str
    default: str
    meaning: str

    @classmethod
    def of(cls, parameter: inspect.Parameter, meanings: Mapping[str, str]) -> Self:
        required = parameter.default is parameter.empty
        default = "(required)" if required else json.dumps(plain(parameter.default), default=str)
        return cls(parameter.name, default, meanings.get(parameter.name, ""))


def listing() -> str:
    """Every recipe and plugin, a line each, and the plugins that fail to load."""
    plugins, broken = registry.catalogue()
    sections = {"recipes": recipe_summaries()}
    for role in ROLES:
        sections[f"{role}s"] = {name: summary(plugin) for name, plugin in plugins.items() if plugin.role == role}
    blocks = []
    for title, summaries in sections.items():
        lines = [f"  {name:<26} {text}" for name, text in summaries.items()]
        blocks.append("\n".join([title, *lines]))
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
    docstring = Docstring.of(plugin)
    listed = [f"  {each.name}: {each.default}  {each.meaning}".rstrip() for each in settings(plugin)]
    lines = [f"{name} ({plugin.role})", "", docstring.description, "", "Settings:", *(listed or ["  none"])]
    if docstring.example:
        lines += ["", "Example:", textwrap.indent(docstring.example, "  ")]
    return "\n".join(lines)


def recipe_summaries() -> dict[str, str]:
    """Each shipped recipe's first line, where that is a comment."""
    lines = {name: path.read_text(encoding="utf-8").partition("\n")[0] for name, path in shipped().items()}
    return {name: line.removeprefix("# ") if line.startswith("#") else "" for name, line in lines.items()}


def summary(plugin: type[Plugin]) -> str:
    """The first paragraph of a plugin's docstring, on one line."""
    return Docstring.of(plugin).description.partition("\n\n")[0].replace("\n", " ")


def settings(plugin: type[Plugin]) -> list[Setting]:
    """A plugin's settings, in the order of its constructor."""
    meanings = Docstring.of(plugin).arguments
    return [Setting.of(parameter, meanings) for parameter in plugin.parameters().values()]
