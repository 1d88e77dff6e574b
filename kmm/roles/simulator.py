"""The role that invents cohorts."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

from kmm.base.plugin import Plugin


class Simulator(Plugin):
    """Writes an invented cohort in a real layout, with every sample's true risk in `truth.csv`.

    `demo` holds the recipe, the number of patients and the overrides with which `kmm demo` shows it.
    """

    role = "simulator"
    patients: ClassVar[int]
    demo: ClassVar[tuple[str, int, Mapping[str, Any]] | None] = None

    def write(self, folder: Path, patients: int, seed: int) -> None:
        raise NotImplementedError
