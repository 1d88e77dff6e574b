"""The settings that `tune` searches when the recipe names none."""

from typing import Any

import kmm


def default_space(recipe: kmm.Recipe) -> dict[str, Any]:
    """Return a space for a resolved recipe's learners. It holds the recipe's own values, which are tried first."""
    space: dict[str, Any] = {}
    names = [learner.name for learner in recipe.learners or ()]
    for position, learner in enumerate(recipe.learners or ()):
        place, own = f"learners.{learner.name if names.count(learner.name) == 1 else position}", learner.settings
        if learner.name == "network":
            space |= _network(recipe)
        elif learner.name == "lightgbm":
            space |= {
                f"{place}.leaves": _among(own["leaves"], 2, 4, 8, 16, 48),
                f"{place}.min_leaf": _among(own["min_leaf"], 10, 30, 100),
                f"{place}.feature_share": _among(own["feature_share"], 0.2, 0.5, 1.0),
                f"{place}.l2": _among(own["l2"], 0.1, 1.0, 30.0, 100.0),
            }
        elif learner.name in ("logistic", "cox", "linear") and own["splines"]:
            space[f"{place}.splines"] = _among(True, False)  # every fit chooses its own penalties
    return space


def _network(recipe: kmm.Recipe) -> dict[str, Any]:
    train, fusion = recipe.train, recipe.fusion
    space = {"train.learning_rate": _around(train.learning_rate, 5), "train.l2": _around(train.l2, 30)}
    if train.pretrained_rate:
        space["train.pretrained_rate"] = _around(train.pretrained_rate, 5)
    if fusion is not None and "dropout" in fusion.settings:
        space[f"fusion.{fusion.name}.dropout"] = {"low": 0.0, "high": max(0.6, fusion.settings["dropout"])}
    if fusion is not None and fusion.name == "concat":
        space["fusion.concat.units"] = _among(list(fusion.settings["units"]), [16], [64], [256], [128, 64])
    return space


def _among(own: Any, *others: Any) -> dict[str, Any]:
    return {"choices": [own, *(other for other in others if other != own)]}


def _around(own: float, factor: float) -> dict[str, Any]:
    if not own:
        return _among(own, 0.0001, 0.001, 0.01)
    return {"low": float(f"{own / factor:.2g}"), "high": float(f"{own * factor:.2g}"), "log": True}
