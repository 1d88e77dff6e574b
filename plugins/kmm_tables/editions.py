"""The rules by which files are read. A model must go on reading by those that it was trained with."""

from collections.abc import Mapping
from typing import Any, Literal

Edition = Literal[1, 2]


def with_edition(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Return a saved model's settings with their edition. Only models of the first edition do not name theirs."""
    return {"edition": 1, **settings}
