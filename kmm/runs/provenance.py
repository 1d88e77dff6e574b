"""What a run was made from: the content of run.json, and the identity by which a run is recognised again."""

from __future__ import annotations

import inspect
import os
import platform
import uuid
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

from kmm.data.cache import digest, file_digest
from kmm.data.cohort import Cohort
from kmm.data.reading import portable
from kmm.model.resolution import components
from kmm.recipe.recipe import Recipe
from kmm.registry import lookup
from kmm.training import backend, devices

FORMAT = 1


def identity(recipe: Recipe, cohort: Cohort, checkpoints: Mapping[str, Mapping[str, str]]) -> dict[str, str]:
    """Devices are not part of it, so a run can go on with other ones."""
    paths = [path for found in cohort.inputs.values() if found.kind == "image" for path in found.frame["path"]]
    images = [(stat.st_size, stat.st_mtime_ns) for stat in map(os.stat, paths)]
    code = [version("kmm")]
    for _, component, _ in components(recipe):
        try:
            code.append(file_digest(Path(inspect.getfile(lookup(component.name)))))
        except (OSError, TypeError):  # a notebook's class has no file, so nothing shows that it is unchanged
            code.append(uuid.uuid4().hex)
    return {
        "recipe": digest([portable(recipe).to_dict(), recipe.data.get("exclude")]),
        "data set": digest([sorted(cohort.files.values()), images, checkpoints]),
        "backend": backend.name(),
        "version of kmm or a plugin": digest(code),
    }


def provenance(recipe: Recipe, cohort: Cohort) -> dict[str, Any]:
    packages = ("kmm", "keras", "numpy", "pandas", "scikit-learn", "lightgbm")
    versions = {name: version(name) for name in packages} | {backend.name(): __import__(backend.name()).__version__}
    return {
        "format": FORMAT,
        "name": recipe.name,
        "simulated": cohort.simulated,
        "versions": {"python": platform.python_version(), **versions},
        "backend": backend.name(),
        "devices": devices.current().describe(),
        "seed": recipe.train.seed,
        "input_hashes": dict(cohort.files),
        "resumed_from": None,
    }
