"""Replacing all in a model that needs Keras by stand-ins that run on ONNX Runtime."""

from __future__ import annotations

import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from kmm.base.errors import KmmError
from kmm.base.registry import lookup
from kmm.features.extraction import Extraction
from kmm.features.needs import needs_keras
from kmm.features.preparation import Preparation, Route
from kmm.model.blend import Blend
from kmm.model.storing import graph_path, read_model
from kmm.network import backend
from kmm.recipe.component import plain
from kmm.recipe.components import components
from kmm.recipe.recipe import Recipe
from kmm.roles.encoding import EncodingStep
from kmm.roles.learner import Baseline, Learner

_INSTEAD = "Hand over the model.kmm as it is, to someone who has all of kmm installed."


def require_replaceable(path: Path, has_graph: bool) -> None:
    """Only an earlier export may be lost. The model that it was made from could not be made from it again."""
    if path.is_dir():
        raise KmmError(f"{path} is a folder. Name a file to write, such as exported.kmm.")
    if path.exists() and path.stat().st_size:
        with suppress(KmmError):
            if read_model(path).get("exported") is not None:
                return
        raise KmmError(f"{path} exists and is not an exported model. Choose another name.")
    if has_graph and graph_path(path).exists():
        raise KmmError(f"{graph_path(path)} belongs to another model, and would be replaced. Choose another name.")


def exported_parts(recipe: Recipe, blend: Blend, preparation: Preparation, extraction: Extraction) -> dict[str, Any]:
    """Return the attributes in which the exported model differs from the one that has these."""
    document: dict[str, Any] = recipe.to_dict() | {"fusion": None, "tune": None}
    members = []
    for position, member in enumerate(blend.members):
        if member.learner.takes == "tokens":
            with _refusing(f"The network of {_layers_of(recipe)}"):
                learner = _exported_network(member.learner, recipe, preparation)
            document["learners"][position] = plain(learner)
        else:
            with _refusing(f"The learner {member.learner.plugin_name}"):
                learner = member.learner.for_export()
        members.append(replace(member, learner=learner))
    states = {}
    for spec in document["inputs"].values():
        spec["encode"] = []
    for name, encoder in extraction.encoders.items():
        with _refusing(f"inputs.{name}: {encoder.plugin_name}"):
            stand_in = encoder.for_export()
        document["inputs"][name]["encode"] = [plain(stand_in)]
        if stand_in.exported:
            states[name] = vars(stand_in)["state"]
    blend, preparation = replace(blend, members=members), _self_contained(preparation)
    return {"recipe": Recipe.from_dict(document), "blend": blend, "preparation": preparation, "exported": states}


def is_on_another_backend(recipe: Recipe) -> bool:
    """Whether the model runs on JAX or PyTorch here. The converter reads only TensorFlow's graphs."""
    return needs_keras(recipe) and backend.name() != "tensorflow"


def export_on_tensorflow(save: Callable[[Path], None], path: Path) -> None:
    """Export through the command, since a process cannot change its backend."""
    with TemporaryDirectory(prefix="kmm-") as folder:
        save(saved := Path(folder, "model.kmm"))
        command = [sys.executable, "-P", "-m", "kmm", "export", str(saved), f"--out={path}"]
        process = subprocess.run(command, capture_output=True, text=True, check=False)
    if process.returncode:
        problems = [line.removeprefix("kmm: ") for line in process.stderr.splitlines() if line.startswith("kmm: ")]
        raise KmmError(*problems or [f"kmm export failed: {process.stderr[-1000:]}"])


def _exported_network(learner: Learner | Baseline, recipe: Recipe, preparation: Preparation) -> Learner | Baseline:
    from kmm.network.exporting import exported_network
    from kmm.network.learner import NetworkLearner

    if not isinstance(learner, NetworkLearner):
        raise KmmError(f"the learner {learner.plugin_name} is not kmm's own network.")
    for _, component, role in components(recipe):
        if role == "encoder" and lookup(component.name, EncodingStep).whole_graph:
            raise KmmError(f"{component.name} runs the whole graph with every batch.")
    ragged = [name for name, route in preparation.chains.items() if route.preparers[-1].ragged]
    return exported_network(learner, recipe, ragged)


def _self_contained(preparation: Preparation) -> Preparation:
    routes = [*preparation.chains.values(), *preparation.rows]
    stand_ins = {preparer: preparer.for_export() for route in routes for preparer in route.preparers}

    def along(route: Route) -> Route:
        return replace(route, preparers=tuple(stand_ins[preparer] for preparer in route.preparers))

    chains = {name: along(route) for name, route in preparation.chains.items()}
    return replace(preparation, chains=chains, rows=[along(route) for route in preparation.rows])


def _layers_of(recipe: Recipe) -> str:
    names = (named.component.name for named in components(recipe) if named.role in ("encoder", "fusion"))
    return ", ".join(dict.fromkeys(names))


@contextmanager
def _refusing(what: str) -> Iterator[None]:
    try:
        yield
    except KmmError as error:
        raise KmmError(f"{what} cannot be exported: {error}", _INSTEAD) from error
