"""Pydantic's findings, reworded to name the place, the cause and the cure."""

import re
from collections.abc import Iterable

from pydantic import ValidationError

from kmm.base.errors import suggest


def describe(error: ValidationError, place: str, keys: Iterable[str] = (), skip: int = 0) -> list[str]:
    """Return a sentence for each field that `error` finds fault with.

    `keys` are those that the block allows. `skip=1` is for a single value, whose place is `place` itself.
    """
    problems: dict[str, str] = {}
    for found in error.errors(include_url=False):
        field = ".".join([place, *map(str, found["loc"][skip:1])])
        cause = found["msg"].removeprefix("Value error, ").removeprefix("Input ").replace("valid tuple", "list")
        if found["type"] == "extra_forbidden":
            cause = f"unknown key. {suggest(found['loc'][-1], keys)}"
        elif found["type"] == "missing":
            cause = "this key is required."
        elif found["type"] == "literal_error":
            choices = re.findall(r"'([^']*)'", found["ctx"]["expected"])
            cause = f"cannot be {found['input']!r:.80}. {suggest(found['input'], choices)}"
        else:
            cause += f", but is {found['input']!r:.80}." if found["loc"] else "."
        problems.setdefault(field, f"{field}: {cause}")
    return list(problems.values())
