"""Invented cohorts, and the demonstration that runs on them."""

from __future__ import annotations

import json
import shutil
from pathlib import Path
from typing import TYPE_CHECKING

from kmm.base import registry
from kmm.base.errors import KmmError
from kmm.base.terminal import log
from kmm.base.writing import write_text, writing
from kmm.network import backend as backends
from kmm.recipe.creation import create
from kmm.recipe.recipe import Recipe
from kmm.roles.simulator import Simulator
from kmm.runs.launch import run

if TYPE_CHECKING:
    from kmm.runs.folder import Run

MOST_PATIENTS = 2_000_000


def simulate(name: str, out: str | Path, patients: int | None = None, seed: int = 0, **settings: object) -> Path:
    """Write an invented cohort, with each sample's true risk in `truth.csv`.

    Args:
        name: A simulator from `kmm list`, such as `smart` or `mimic`.
        out: The folder to write, which must be new, empty or an earlier simulation's.
        patients: How many to invent. Each simulator has its own default.
        seed: The same seed gives the same files.
        **settings: The simulator's settings.

    Returns:
        The folder.

    Raises:
        KmmError: If a setting is wrong, or the folder holds other files.

    Example:
        >>> import kmm
        >>> folder = kmm.simulate("smart", "simulated", patients=50)
        >>> sorted(path.name for path in folder.glob("*.csv"))
        ['patients.csv', 'truth.csv']
    """
    from kmm.model.sourcing import SIMULATED

    simulator = create({name: settings}, Simulator)
    patients = simulator.patients if patients is None else patients
    if not 1 <= patients <= MOST_PATIENTS or seed < 0:
        raise KmmError(f"patients should be from 1 to {MOST_PATIENTS:,}, and the seed 0 or more.")
    folder = Path(out).expanduser()
    marker = folder / SIMULATED
    wanted = {"simulator": name, "patients": patients, "seed": seed, "settings": settings}
    if folder.exists() and not marker.is_file() and (folder.is_file() or any(folder.iterdir())):
        raise KmmError(f"{folder} holds other files, which must not be mixed with invented ones. Choose a new folder.")
    earlier = json.loads(marker.read_bytes()).get("files", []) if marker.is_file() else []
    scratch = folder / ".simulating"
    with writing(folder):
        write_text(marker, json.dumps(wanted | {"files": earlier}))
        shutil.rmtree(scratch, ignore_errors=True)
        scratch.mkdir()
        simulator.write(scratch, patients, seed)
        made = sorted(path.name for path in scratch.iterdir())
        for path in [path for path in folder.iterdir() if path.name in {*earlier, *made}]:
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink()
        write_text(marker, json.dumps(wanted | {"files": made}))
        for entry in made:
            (scratch / entry).rename(folder / entry)
        scratch.rmdir()
    return folder


def demo(out: str | Path = "kmm-demo", *, backend: str | None = None) -> list[Run]:
    """Simulate a small cohort with each simulator that has a demonstration, and run its recipe there.

    Args:
        out: The folder for the data and the runs. An earlier demonstration there is replaced.
        backend: `tensorflow`, `jax` or `torch`.

    Returns:
        The finished runs.

    Example:
        The first call downloads two pretrained models.

        >>> import kmm
        >>> [run.report for run in kmm.demo("kmm-demo")]  # doctest: +SKIP
    """
    backends.choose(backend)
    runs = []
    plugins, _broken = registry.catalogue()
    for name, plugin in plugins.items():
        if issubclass(plugin, Simulator) and plugin.demo:
            recipe, patients, changes = plugin.demo
            log.info("Simulating %d patients for %s", patients, recipe)
            data = simulate(name, Path(out, "data", name), patients)
            runs.append(run(Recipe.load(recipe).override(changes), data, Path(out, recipe), overwrite=True))
    return runs
