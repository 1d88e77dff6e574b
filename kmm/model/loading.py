"""`kmm.load`."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from kmm.base import registry
from kmm.base.errors import KmmError, suggest
from kmm.base.state import State
from kmm.base.terminal import log
from kmm.features.extraction import Extraction
from kmm.features.preparation import Preparation
from kmm.model import format_1
from kmm.model.blend import Blend, Member
from kmm.model.fitting import new_learner
from kmm.model.model import Model
from kmm.model.resolution import check_backend
from kmm.model.sourcing import as_saved
from kmm.model.storing import read_graph, read_model
from kmm.network import backend as backends
from kmm.network.hub import pinned
from kmm.recipe.creation import restore
from kmm.recipe.locations import WEIGHTS
from kmm.recipe.recipe import Recipe
from kmm.recipe.threshold import ThresholdRule, stated_thresholds
from kmm.roles.calibration import Calibration
from kmm.roles.outcome import Outcome

_CHANGEABLE = (
    r"checks|data\.(?!source$).+|evaluate\.(subgroups|subsets|explain|threshold)"
    r"|inputs\.[^.]+\.(file|column|pattern|time|available|code|value|joined_by)"
)


def load(
    path: str | Path,
    *,
    backend: str | None = None,
    weights: Mapping[str, str | Path] | None = None,
    overrides: Mapping[str, Any] | None = None,
) -> Model:
    """Open a `model.kmm`, or the one in a run folder. No code from the file is run.

    Args:
        path: The file, or the run's folder. A model of an earlier format is converted as it is read.
        backend: `tensorflow`, `jax` or `torch`; it need not be the one that trained the model.
        weights: By input, the folder that holds its pretrained weights on this machine. They must be the same weights.
        overrides: Changes to how new data are read or reported on: `checks`, `data.*`, an input's `file`, `column`,
            `pattern`, `time`, `available`, `code`, `value` or `joined_by`, and `evaluate.subgroups`, `subsets`,
            `explain` or `threshold`, which must then be a risk or a list of risks.

    Returns:
        The model, ready to predict.

    Raises:
        KmmError: If the file is damaged or in a newer format, or a plugin or file that it needs is missing.

    Example:
        >>> load("runs/example", overrides={"checks": "flag"})
        <kmm.Model 'example' on clinical>
    """
    path = Path(path).expanduser()
    if path.is_dir():
        path /= "model.kmm"
    state = read_model(path)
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


def _restore(state: State, path: Path, weights: Mapping[str, str | Path], overrides: Mapping[str, Any]) -> Model:
    if missing := list(_missing_plugins(state["plugins"])):
        raise KmmError(*missing)
    if fixed := [key for key in overrides if not re.fullmatch(_CHANGEABLE, key)]:
        raise KmmError(f"{fixed[0]} is part of the trained model. Only how data are read and reported on can change.")
    recipe = _recipe(state, weights)
    if state.get("exported") is None:
        check_backend(recipe)
    extraction = Extraction(recipe, state.get("exported"))
    if extraction.fine_tunes:  # building the network reads its published files
        extraction.require(state["checkpoints"])
    if state["format"] == 1:
        state = format_1.converted(state, recipe)
        recipe = _recipe(state, weights)
    saved_rule, recipe = recipe.evaluate.threshold, recipe.override(overrides)
    graph = None if state["graph"] is None else read_graph(path, recipe, state["graph"])
    return Model(
        recipe=recipe,
        outcome=restore(recipe.target, Outcome, state["outcome"]),
        preparation=Preparation.restore(recipe, state["preparation"], graph),
        blend=_blend(state["blend"], recipe),
        thresholds=_thresholds(state["thresholds"], saved_rule, recipe.evaluate.threshold),
        profile=state["profile"],
        expectations=state["expectations"],
        checkpoints=state["checkpoints"],
        simulated=state["simulated"],
        descent=state.get("descent", []),
        exported=state.get("exported"),
        file=path.resolve(),
    )


def _thresholds(saved: Mapping[str, float], saved_rule: ThresholdRule, rule: ThresholdRule) -> Mapping[str, float]:
    if rule == saved_rule:
        return saved
    if not saved:
        raise KmmError("evaluate.threshold: this model predicts an amount, so it has no threshold.")
    if not stated_thresholds(rule):
        raise KmmError("evaluate.threshold: a trained model takes only a risk or a list of risks, such as 0.1.")
    return dict.fromkeys(saved, stated_thresholds(rule)[0])


def _recipe(state: State, weights: Mapping[str, str | Path]) -> Recipe:
    recipe = as_saved(Recipe.from_dict(state["recipe"]))
    if "threshold" not in recipe.evaluate.model_fields_set:  # saved when there was no other rule
        recipe = recipe.override({"evaluate.threshold": "f1"})
    for name, checkpoint in state["checkpoints"].items():
        recipe = _with_weights(recipe, name, partial(pinned, checkpoint=checkpoint))
    for name, folder in weights.items():
        if name not in state["checkpoints"]:
            raise KmmError(f"the input {name!r} has no pretrained weights. {suggest(name, state['checkpoints'])}")
        recipe = _with_weights(recipe, name, partial(_moved_to, folder))
    return recipe


def _blend(state: State, recipe: Recipe) -> Blend:
    members = []
    for component, saved in zip(recipe.learners or (), state["members"], strict=True):
        learner = new_learner(component, recipe)
        learner.state = saved["state"]
        learner.check_state()
        members.append(Member(learner, Calibration(*saved["calibration"]), saved["weight"]))
    alone = state["alone"] and Calibration(*state["alone"])
    return Blend(members, Calibration(*state["calibration"]), state["usual_inputs"], alone)


def _moved_to(folder: str | Path, weights: str) -> str:
    return str(Path(folder).expanduser().absolute())


def _with_weights(recipe: Recipe, name: str, change: Callable[[str], str]) -> Recipe:
    """Change the `weights` of the input's pretrained encoder, and of any preparer that reads the same files."""
    changes = {
        f"inputs.{name}.{role}.{step.name}.{WEIGHTS}": change(step.settings[WEIGHTS])
        for role in ("prepare", "encode")
        for step in getattr(recipe.inputs[name], role)
        if WEIGHTS in step.settings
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
