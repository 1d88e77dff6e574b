"""The role that invents cohorts."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

from kmm.base.plugin import Plugin


class Simulator(Plugin):
    """Writes an invented cohort in a real layout, with every sample's true risk in `truth.csv`.

    Attributes:
        patients: How many it invents unless it is told.
        demo: The recipe, the number of patients and the overrides with which `kmm demo` shows it.

    Example:
        >>> import kmm, numpy as np, pandas as pd
        >>> @kmm.register("coins")
        ... class Coins(kmm.Simulator):
        ...     patients = 100
        ...     def write(self, folder, patients, seed):
        ...         died = np.random.default_rng(seed).integers(2, size=patients)
        ...         pd.DataFrame({"died": died}).to_csv(folder / "patients.csv", index_label="id")
        ...         pd.DataFrame({"risk": np.full(patients, 0.5)}).to_csv(folder / "truth.csv", index_label="id")
        >>> len(pd.read_csv(kmm.simulate("coins", "coins") / "truth.csv"))
        100
    """

    role = "simulator"
    patients: ClassVar[int]
    demo: ClassVar[tuple[str, int, Mapping[str, Any]] | None] = None

    def write(self, folder: Path, patients: int, seed: int) -> None:
        """Write the cohort's files.

        Args:
            folder: An existing folder to write them into.
            patients: How many patients to invent.
            seed: The same seed must give the same files.
        """
        raise NotImplementedError
