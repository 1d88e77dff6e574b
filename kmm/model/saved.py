"""The `model.kmm` file, and the file of patient data that a graph model keeps beside it."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

from kmm.base import registry
from kmm.base.archive import read_state, write_state
from kmm.base.cache import file_digest
from kmm.base.errors import KmmError, suggest
from kmm.base.terminal import log
from kmm.cohorts.expectations import expectations_from_profile
from kmm.features.extraction import Extraction
from kmm.features.preparation import Preparation, restored
from kmm.model.calibration import Calibration
from kmm.model.model import Model, Rival
from kmm.model.resolution import check_backend, components
from kmm.model.sourcing import as_saved
from kmm.network import backend as backends
from kmm.recipe.component import plain
from kmm.recipe.recipe import Recipe

FORMAT = 1
_CHANGEABLE = (
    r"checks|data\.(?!source$).+|evaluate\.(subgroups|subsets|explain)"
    r"|inputs\.[^.]+\.(file|column|pattern|time|available|code|value|joined_by)"
)


def graph_path(path: Path) -> Path:
    return path.with_name(f"{path.stem}.patient-data.kmm")


def save(model: Model, path: Path) -> None:
    """Of the baselines, only those in the blend are part of the model."""
    graph = None
    if model.preparation.graph is not None:
        write_state(graph_path(path), model.preparation.graph.state, private=True)
        graph = file_digest(graph_path(path))
    rivals = [rival for rival in model.rivals if rival.weight]
    recipe = as_saved(model.recipe).override({"evaluate.baselines": [rival.baseline for rival in rivals] or False})
    state = {
        "format": FORMAT,
        "kmm": version("kmm"),
        "plugins": {component.name: registry.package_of(component.name) for _, component, _ in components(recipe)},
        "recipe": recipe.to_dict(),
        "outcome": model.outcome.state,
        "preparers": model.preparation.state,
        "graph": graph,
        "layout": model.layout,
        "bags": model.bags,
        "network_calibration": model.network_calibration,
        "rivals": [[plain(r.baseline), r.baseline.state, r.calibration, r.weight] for r in rivals],
        "calibration": model.calibration,
        "threshold": model.threshold,
        "profile": model.profile,
        "expectations": model.expectations,
        "usual_inputs": model.usual_inputs,
        "checkpoints": model.checkpoints,
        "simulated": model.simulated,
    }
    write_state(path, state)


def load(
    path: str | Path,
    *,
    backend: str | None = None,
    weights: Mapping[str, str | Path] | None = None,
    overrides: Mapping[str, Any] | None = None,
) -> Model:
    """Open a `model.kmm`, or the one in a run folder. No code from the file is run.

    Args:
        backend: `tensorflow`, `jax` or `torch`; it need not be the one that trained the model.
        weights: By input, the folder that holds its pretrained weights on this machine. They must be the same weights.
        overrides: Changes to how new data are read or reported on: `checks`, `data.*`, an input's `file`, `column`,
            `pattern`, `time`, `available`, `code`, `value` or `joined_by`, and `evaluate.subgroups`, `subsets` or
            `explain`.
    """
    path = Path(path) / "model.kmm" if Path(path).is_dir() else Path(path)
    state = read_state(path, "a kmm model")
    if not isinstance(state.get("format"), int):
        raise KmmError(f"{path} is not a kmm model. Give the model.kmm of a run.")
    if state["format"] > FORMAT:
        raise KmmError(
            f"{path} was saved by kmm {state.get('kmm')}, in a newer format than this one reads. Upgrade kmm."
        )
    backends.choose(backend)
    try:
        model = _restore(state, path, weights or {}, overrides or {})
    except KmmError as error:
        raise KmmError(*(f"{path}: {problem}" for problem in error.problems)) from None
    except (KeyError, TypeError, ValueError, IndexError, AttributeError) as error:
        raise KmmError(f"{path} is damaged, or one of its plugins has changed since it was saved.") from error
    if model.simulated:
        log.warning("This model was trained on simulated data: its risks say nothing about real patients.")
    if caution := model.outcome.caution():
        log.warning("%s", caution)
    return model


def as_model(model: Model | str | Path) -> Model:
    return model if isinstance(model, Model) else load(model)


def _restore(
    state: Mapping[str, Any], path: Path, weights: Mapping[str, str | Path], overrides: Mapping[str, Any]
) -> Model:
    if missing := list(_missing_plugins(state["plugins"])):
        raise KmmError(*missing)
    if fixed := [key for key in overrides if not re.fullmatch(_CHANGEABLE, key)]:
        raise KmmError(f"{fixed[0]} is part of the trained model. Only how data are read and reported on can change.")
    recipe = as_saved(Recipe.from_dict(state["recipe"])).override(overrides)
    for name, folder in weights.items():
        if name not in state["checkpoints"]:
            raise KmmError(f"the input {name!r} has no pretrained weights. {suggest(name, state['checkpoints'])}")
        recipe = _with_weights(recipe, name, str(Path(folder).absolute()))
    check_backend(recipe)
    extraction = Extraction(recipe, baselines=False)
    if extraction.fine_tunes:  # building the network reads its published files
        extraction.require(state["checkpoints"])
    from kmm.network.network import Networks

    model = Model(
        recipe=recipe,
        outcome=restored(recipe.target, state["outcome"]),
        preparation=Preparation.restore(recipe, state["preparers"], None),
        layout=state["layout"],
        bags=state["bags"],
        network_calibration=Calibration(*state["network_calibration"]),
        rivals=[Rival(restored(name, found), Calibration(*line), w) for name, found, line, w in state["rivals"]],
        calibration=Calibration(*state["calibration"]),
        threshold=state["threshold"],
        profile=state["profile"],
        expectations=state["expectations"] if "expectations" in state else expectations_from_profile(state["profile"]),
        usual_inputs=state["usual_inputs"],
        checkpoints=state["checkpoints"],
        simulated=state["simulated"],
        networks=Networks(recipe),
    )
    model.networks.get(model.layout).load(model.bags[0])
    if state["graph"] is None:
        return model
    return replace(
        model, preparation=replace(model.preparation, graph=_graph(recipe, graph_path(path), state["graph"]))
    )


def _with_weights(recipe: Recipe, name: str, folder: str) -> Recipe:
    """Point the input's pretrained encoder, and any preparer that reads the same files, at `folder`."""
    changes = {
        f"inputs.{name}.{role}.{step.name}.weights": folder
        for role in ("prepare", "encode")
        for step in getattr(recipe.inputs[name], role)
        if "weights" in step.settings
    }
    return recipe.override(changes)


def _missing_plugins(packages: Mapping[str, str]) -> Iterator[str]:
    for name, package in packages.items():
        if not registry.knows(name):
            cure = (
                f"Pass --plugin {package}, or import it"
                if package.endswith(".py")
                else f"Install the package {package}"
            )
            yield f"it needs the plugin {name!r}, which is not installed. {cure}."


def _graph(recipe: Recipe, path: Path, expected: str) -> Any:
    from kmm.features.graph.graph import SampleGraph

    if not path.exists() or file_digest(path) != expected:
        raise KmmError(
            f"a graph model needs its training samples' features, and {path.name} "
            f"{'belongs to another model or is damaged' if path.exists() else 'is not beside it'}. "
            "That file is patient data: copy it from the run folder only if you may hold it."
        )
    assert recipe.graph is not None
    return SampleGraph.from_state(recipe.graph, read_state(path, "a graph model's patient data"))
