"""The parts of the `model.kmm` file, and the file of patient data that a graph model keeps beside it."""

from __future__ import annotations

from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

from kmm.base import registry
from kmm.base.archive import read_state, write_state
from kmm.base.cache import file_digest
from kmm.base.errors import KmmError
from kmm.base.state import State
from kmm.features.graph.graph import SampleGraph
from kmm.model.sourcing import as_saved
from kmm.recipe.components import components
from kmm.recipe.recipe import Recipe

FORMAT = 2


def write_model(path: Path, recipe: Recipe, graph: SampleGraph | None, fitted: Mapping[str, Any]) -> None:
    """Write all that was `fitted` for a recipe. Baselines that are only compared with are no part of a model."""
    if graph is not None:
        write_state(graph_path(path), graph.state, private=True)
    recipe = as_saved(recipe).override({"evaluate.baselines": False})
    header = {
        "format": FORMAT,
        "kmm": version("kmm"),
        "plugins": {named.component.name: registry.package_of(named.component.name) for named in components(recipe)},
        "recipe": recipe.to_dict(),
        "graph": None if graph is None else file_digest(graph_path(path)),
    }
    write_state(path, header | dict(fitted))


def read_model(path: Path) -> State:
    """Return the content of a model's file, in the format that it was saved in."""
    state = read_state(path, "a kmm model")
    if not isinstance(state.get("format"), int):
        raise KmmError(f"{path} is not a kmm model. Give the model.kmm of a run.")
    if state["format"] > FORMAT:
        raise KmmError(
            f"{path} was saved by kmm {state.get('kmm')}, in a newer format than this one reads. Upgrade kmm."
        )
    return state


def read_graph(model_path: Path, recipe: Recipe, expected_digest: str) -> SampleGraph:
    path = graph_path(model_path)
    if not path.exists() or file_digest(path) != expected_digest:
        raise KmmError(
            f"a graph model needs its training samples' features, and {path.name} "
            f"{'belongs to another model or is damaged' if path.exists() else 'is not beside it'}. "
            "That file is patient data: copy it from the run folder only if you may hold it."
        )
    assert recipe.graph is not None
    return SampleGraph.from_state(recipe.graph, read_state(path, "a graph model's patient data"))


def graph_path(path: Path) -> Path:
    return path.with_name(f"{path.stem}.patient-data.kmm")
