"""Pydantic's findings, reworded to name the place, the cause and the cure."""

import re
from collections.abc import Iterable

from pydantic import ValidationError

from kmm.base.errors import KmmError, suggest


def describe(error: ValidationError, place: str, keys: Iterable[str] = (), skip: int = 0) -> list[str]:
    """Return a sentence for each field that `error` finds fault with.

    `keys` are those that the block allows. `skip=1` is for a single value, whose place is `place` itself.
    """
    problems: dict[str, str] = {}
    for fault in error.errors(include_url=False):
        if isinstance(worded := fault.get("ctx", {}).get("error"), KmmError):
            problems |= {problem: problem for problem in worded.problems}
            continue
        field = ".".join([place, *map(str, fault["loc"][skip:1])])
        cause = fault["msg"].removeprefix("Value error, ").removeprefix("Input ").replace("valid tuple", "list")
        if fault["type"] == "extra_forbidden":
            cause = f"unknown key. {suggest(fault['loc'][-1], keys)}"
        elif fault["type"] == "missing":
            cause = "this key is required."
        elif fault["type"] == "literal_error":
            choices = re.findall(r"'([^']*)'", fault["ctx"]["expected"])
            cause = f"cannot be {fault['input']!r:.80}. {suggest(fault['input'], choices)}"
        else:
            cause += f", but is {fault['input']!r:.80}." if fault["loc"] else "."
        problems.setdefault(field, f"{field}: {cause}")
    return list(problems.values())
