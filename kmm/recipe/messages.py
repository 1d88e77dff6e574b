"""Pydantic's findings, reworded to name the place, the cause and the cure."""

from collections.abc import Iterable

from pydantic import ValidationError

from kmm.errors import suggest


def describe(error: ValidationError, place: str, keys: Iterable[str] = (), skip: int = 0) -> list[str]:
    """Return a sentence for each field that `error` finds fault with. `keys` are those that the block allows."""
    problems: dict[str, str] = {}
    for found in error.errors(include_url=False):
        field = ".".join(filter(None, [place, *map(str, found["loc"][skip : 1 if not skip else skip])]))
        cause = found["msg"].removeprefix("Value error, ").removeprefix("Input ").replace("valid tuple", "list")
        if found["type"] == "extra_forbidden":
            problem = f"{field}: unknown key. {suggest(found['loc'][-1], keys)}"
        elif found["type"] == "missing":
            problem = f"{field}: this key is required."
        elif not found["loc"]:
            problem = f"{field}: {cause}."
        else:
            value = found["input"]
            hint = (
                f" {suggest(value, found['ctx']['expected'].replace(' or ', ', ').replace(chr(39), '').split(', '))}"
                if found["type"] == "literal_error"
                else ""
            )
            problem = f"{field}: {cause}, but is {repr(value)[:80]}.{hint if 'mean' in hint else ''}"
        problems.setdefault(field, problem)
    return list(problems.values())
