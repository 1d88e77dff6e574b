"""Writes docs/reference.md from the command line's grammar, the recipe's blocks, the recipes and the registry."""

import inspect
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import kmm
from kmm.base import registry
from kmm.cli.arguments import COMMANDS, OPTIONS, Command
from kmm.recipe.inputs import Long
from kmm.runs import reference

PAGE = Path(__file__).with_name("reference.md")
BLOCKS = {
    "`kind: table`": kmm.Table,
    "All other kinds": Long,
    "`kind: text`": kmm.Text,
    "`kind: image`": kmm.Image,
    "`kind: events`": kmm.Events,
    "`kind: vectors`": kmm.Vectors,
    "`graph`": kmm.Graph,
    "`train`": kmm.Train,
    "`tune`": kmm.Tune,
    "`evaluate`": kmm.Evaluate,
}


def page() -> str:
    head = "# Reference\n\n`python docs/make_reference.py` writes this page. `kmm show NAME` adds a plugin's example."
    return "\n\n".join(filter(None, [head, *_commands(), *_blocks(), *_recipes(), *_plugins()])) + "\n"


def _commands() -> Iterator[str]:
    yield "## Commands"
    rows = [(f"`kmm {name} {_usage(command)}`", command.summary) for name, command in COMMANDS.items()]
    yield _table(("Command", "Job"), rows)
    rows = []
    for name, option in OPTIONS.items():
        value = option.get("metavar") or "|".join(option.get("choices", ()))
        written = f"{name} {value}".strip() if name.startswith("-") else name.upper()
        rows.append((f"`{written}`", option["help"]))
    yield _table(("Argument", "Meaning"), rows)
    yield "Results go to standard output and progress to standard error. A mistake ends with the exit status 2."


def _usage(command: Command) -> str:
    required = [option if option.startswith("-") else option.upper() for option in command.required]
    optional = [f"[{option if option.startswith('-') else option.upper()}]" for option in command.optional]
    return " ".join([*required, *(f"[{option}]" for option in command.own), *optional])


def _blocks() -> Iterator[str]:
    yield "## Recipe blocks"
    for title, block in BLOCKS.items():
        own = [
            inspect.Parameter(
                name,
                inspect.Parameter.KEYWORD_ONLY,
                default=inspect.Parameter.empty if field.is_required() else field.default,
                annotation=field.annotation,
            )
            for name, field in block.model_fields.items()
            if name != "kind" and name in block.__annotations__
        ]
        yield f"### {title}"
        yield from _entry(block, own)


def _recipes() -> Iterator[str]:
    yield "## Recipes"
    yield _table(("Name", "What it is"), [(f"`{name}`", text) for name, text in reference.recipe_summaries().items()])


def _plugins() -> Iterator[str]:
    plugins = {name: cls for name, cls in registry.catalogue()[0].items() if registry.package_of(name) == "kmm"}
    for role in reference.ROLES:
        yield f"## {role.capitalize()}s"
        for name, cls in plugins.items():
            if cls.role == role:
                yield f"### `{name}`"
                yield f"`{cls.__module__.partition('.')[0]}.{cls.__name__}`{_forms(cls)}."
                yield from _entry(cls, cls.parameters().values())


def _forms(cls: Any) -> str:
    if cls.role == "preparer":
        return f", from `{cls.takes}` to `{cls.gives}`"
    return f", on `{getattr(cls, 'reads', cls.accepts)}`" if cls.role == "encoder" else ""


def _entry(documented: type, parameters: Iterable[inspect.Parameter]) -> Iterator[str]:
    docstring = reference.Docstring.of(documented)
    yield docstring.description
    rows = []
    for parameter in parameters:
        setting = reference.Setting.of(parameter, docstring.arguments)
        meaning = setting.meaning
        if get_origin(parameter.annotation) is Literal:
            choices = ", ".join(f"`{choice}`" for choice in get_args(parameter.annotation))
            meaning = f"{meaning} One of {choices}.".strip()
        rows.append((f"`{setting.name}`", f"`{setting.default}`", meaning))
    if rows:
        yield _table(("Setting", "Default", "Meaning"), rows)


def _table(header: tuple[str, ...], rows: Iterable[tuple[str, ...]]) -> str:
    lines = ["| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in [header, *rows]]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
