"""What a run was made from: the content of run.json, and the identity by which a run is recognised again."""

from __future__ import annotations

import os
import platform
from collections.abc import Mapping
from importlib import import_module
from importlib.metadata import distribution, version
from typing import Any

from kmm.base.cache import digest
from kmm.base.code import code_digest
from kmm.base.registry import lookup
from kmm.cohorts.cohort import Cohort
from kmm.features.needs import needs_keras
from kmm.model.sourcing import without_places
from kmm.network import backend, devices
from kmm.network.watching import watchers
from kmm.recipe.components import components
from kmm.recipe.recipe import Recipe

FORMAT = 2


def identity(
    recipe: Recipe, cohort: Cohort, checkpoints: Mapping[str, Mapping[str, str]], has_model: bool = True
) -> dict[str, str]:
    """Devices are not part of it, so a run can go on with other ones."""
    paths = [path for records in cohort.inputs.values() if records.kind == "image" for path in records.frame["path"]]
    images = [(stat.st_size, stat.st_mtime_ns) for stat in map(os.stat, paths)]
    # All of kmm's own packages count, since its plugins use one another under names that no recipe shows.
    packages = {entry.module.split(".")[0] for entry in distribution("kmm").entry_points.select(group="kmm.plugins")}
    plugins = [lookup(named.component.name) for named in components(recipe)]
    modules = [import_module(package) for package in ["kmm", *packages]]
    code = [version("kmm"), code_digest([*modules, *plugins])]
    parts = {
        "recipe": digest(without_places(recipe).to_dict()),
        "data set": digest([sorted(cohort.files.values()), images, checkpoints]),
        "backend": backend.name() if has_model and needs_keras(recipe) else "none",
        "version of kmm or a plugin": digest(code),
    }
    # A callback can change the model, so such a run must not pass for the recipe's own.
    return parts | {"list of callbacks": digest(watchers().names)} if watchers().callbacks else parts


def provenance(recipe: Recipe, cohort: Cohort, has_model: bool = True) -> dict[str, Any]:
    versions = {name: version(name) for name in ("kmm", "numpy", "pandas", "scikit-learn", "lightgbm")}
    backend_name = None
    used: devices.Devices = devices.NoBackend()
    if has_model and needs_keras(recipe):
        backend_name, used = backend.name(), devices.current()
        versions |= {"keras": version("keras"), backend_name: import_module(backend_name).__version__}
    return {
        "format": FORMAT,
        "name": recipe.name,
        "simulated": cohort.simulated,
        "versions": {"python": platform.python_version(), **versions},
        "backend": backend_name,
        "devices": used.describe(),
        "callbacks": watchers().names,
        "seed": recipe.train.seed,
        "input_hashes": dict(cohort.files),
        "resumed_from": None,
    }
