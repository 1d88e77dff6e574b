"""Converting a model of format 1, in which the network was the model and baselines were attached to it."""

from __future__ import annotations

from typing import Any

from kmm.base.state import State
from kmm.cohorts.profile import RECORDS, Profile
from kmm.cohorts.scales import UsualRange
from kmm.features.extraction import vectors_key
from kmm.features.preparation import Preparation
from kmm.recipe.component import Component, plain
from kmm.recipe.creation import create, in_full
from kmm.recipe.inputs import Long
from kmm.recipe.recipe import Recipe
from kmm.roles.calibration import Calibration

# Its regression and trees had these preparers of their own, whatever the recipe named.
_OWN_PREPARERS = {"table": "scale", "text": "ngrams", "events": "daily_bins", "vectors": "stack"}
_REGRESSIONS = ("logistic", "cox")


def converted(state: State, recipe: Recipe) -> State:
    """Return the content of a format-1 file as format 2 would hold it. `recipe` can build its network here."""
    network = create("network")
    network.follow(recipe)
    bags = [network.with_names(state["layout"], weights) for weights in state["bags"]]
    members = [
        {
            "state": {"layout": state["layout"], "bags": bags, "offset": 0.0},
            "calibration": state["network_calibration"],
            "weight": 1 - sum(weight for *_, weight in state["rivals"]),
        }
    ]
    learners: list[Any] = ["network"]
    own_preparers = {}
    for written, learned, calibration, weight in state["rivals"]:
        component = Component.of(written)
        if component.name in (*_REGRESSIONS, "lightgbm"):
            own_preparers = learned.pop("features")
        if component.name in _REGRESSIONS:
            component, learned["curves"] = Component(component.name, splines=False), []
        learners.append(in_full(component))
        members.append({"state": learned, "calibration": calibration, "weight": weight})

    # A sample without a usual input went around the last calibration.
    alone = Calibration(*state["network_calibration"]).before(Calibration(*state["calibration"]))
    changes = {"learners": learners, "evaluate.baselines": False} | _left_open(state, recipe)
    return {key: state[key] for key in ("plugins", "graph", "outcome", "profile", "checkpoints", "simulated")} | {
        "recipe": Recipe.from_dict(state["recipe"]).override(plain(changes)).to_dict(),
        "preparation": {"chains": state["preparers"], "rows": _routes_to_rows(own_preparers, recipe)},
        "blend": {
            "members": members,
            "calibration": state["calibration"],
            "usual_inputs": state["usual_inputs"],
            "alone": alone if state["rivals"] else None,
        },
        "thresholds": {"": state["threshold"]},
        "expectations": _expectations(state["profile"]),
    }


def _routes_to_rows(own_preparers: State, recipe: Recipe) -> list[State]:
    return [
        {
            "input": name,
            "records": vectors_key(name) if recipe.inputs[name].kind == "image" else name,
            "history": learned["history"],
            "shared": 0,
            "own": [{"component": _OWN_PREPARERS[learned["kind"]], "state": learned["state"]}],
        }
        for name, learned in sorted(own_preparers.items())
    ]


def _left_open(state: State, recipe: Recipe) -> dict[str, Any]:
    """Return what the recipe did not settle about long files, as far as the fitted preparers reveal it."""
    chains = Preparation.restore(recipe, {"chains": state["preparers"], "rows": []}, None).chains
    changes: dict[str, Any] = {}
    for name, spec in recipe.inputs.items():
        if isinstance(spec, Long) and spec.file is not None:
            implied = {"coverage": 1 - state["profile"][name][RECORDS]["missing"]}
            for preparer in chains[name].preparers:
                implied |= preparer.implied_settings()
            changes |= {f"inputs.{name}.{key}": value for key, value in implied.items() if getattr(spec, key) is None}
    return changes


def _expectations(profile: Profile) -> State:
    """What can be told of new data from the means, variances and commonest levels."""
    expectations: State = {name: {} for name in profile}
    for name, variables in profile.items():
        for column, summary in variables.items():
            if sum(summary.get("levels", {}).values()) > 0.999:
                expectations[name][column] = {"levels": sorted(summary["levels"]), "rare": 0.0}
            elif summary.get("variance"):
                mean, reach = summary["mean"], 10 * summary["variance"] ** 0.5
                usual = UsualRange(lowest=mean - reach, highest=mean + reach, p1=0, p5=0, median=mean, p95=0, p99=0)
                expectations[name][column] = {"scale": list(usual)}
    return expectations
