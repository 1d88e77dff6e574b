"""Fitting chained equations with miceforest, and keeping them as text."""

import re
import warnings
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from kmm.toolkit.settings import State

_LEAF = 20
_TREES = {
    "boosting": "gbdt",
    "learning_rate": 0.2,
    "num_leaves": 12,
    "min_data_in_leaf": _LEAF,
    "min_data_in_bin": 5,
    "max_bin": 63,
    "lambda_l2": 5.0,
    "bagging_freq": 0,
    "feature_fraction_bynode": 1.0,
    "feature_pre_filter": False,
    "deterministic": True,
    "force_row_wise": True,
    "num_threads": 1,
}
_EARLY_ROUNDS = 12
_ROUNDS = (3, 6, 12, 25, 50)
_CHECKED_EVERY = 7


def fit_equations(values: np.ndarray, classes: np.ndarray, iterations: int) -> list[State]:
    """Return an equation for each column of `values`, whose categories are 0 to `classes` - 1, and numbers have 0.

    An equation has a `start` (the median or mode), the `trees` that improve on it, if any do, and what a draw needs:
    a number's residual `spread`, or a category's `shares`. One row in seven is kept from miceforest. Its cells are
    hidden from their equations in turn, to choose the number of trees and measure the spread.
    """
    equations = [_plain(column[~np.isnan(column)], count) for column, count in zip(values.T, classes, strict=True)]
    checked = np.arange(len(values)) % _CHECKED_EVERY == 0
    fitting, truth = values[~checked], values[checked]
    usable = [place for place, column in enumerate(fitting.T) if _can_split(column[~np.isnan(column)])]
    if len(usable) < 2:
        return equations
    boosters = _boosters(fitting[:, usable], classes[usable], iterations)
    for place, (booster, inputs) in zip(usable, boosters, strict=True):
        equations[place] |= {"trees": _text(booster), "inputs": np.array(usable)[inputs]}
    filled = np.where(np.isnan(truth), [equation["start"] for equation in equations], truth)
    for _ in range(2):
        for place in usable:
            gaps = np.isnan(truth[:, place])
            filled[gaps, place] = likeliest(expect(equations[place], filled[gaps]))
    for place, (booster, _) in zip(usable, boosters, strict=True):
        seen = ~np.isnan(truth[:, place])
        equations[place] = _pruned(equations[place], booster, filled[seen], truth[seen, place])
    return equations


def expect(equation: State, rows: np.ndarray, rounds: int | None = None) -> np.ndarray:
    """Return each row's expected number or, for a category, its `(rows, classes)` probabilities."""
    if not (equation["trees"] and len(rows)):
        prior: Any = equation.get("shares", equation["start"])
        return np.broadcast_to(prior, (len(rows), *np.shape(prior)))
    predicted = _booster(equation["trees"]).predict(rows[:, equation["inputs"]], num_iteration=rounds, num_threads=1)
    return np.stack([1 - predicted, predicted], axis=1) if len(equation.get("shares", ())) == 2 else predicted


def likeliest(expected: np.ndarray) -> np.ndarray:
    return expected if expected.ndim == 1 else expected.argmax(axis=1)


def _plain(column: np.ndarray, classes: int) -> State:
    if not classes:
        return {"start": float(np.median(column)), "spread": float(column.std()), "trees": None}
    shares = np.bincount(column.astype(int), minlength=classes) / len(column)
    return {"start": int(shares.argmax()), "shares": shares, "trees": None}


def _can_split(column: np.ndarray) -> bool:
    return len(column) >= 2 * _LEAF and column.min() < column.max()


def _boosters(values: np.ndarray, classes: np.ndarray, iterations: int) -> list[tuple[Any, list[int]]]:
    """Return each column's last model and the columns that it reads."""
    import miceforest

    names = [f"c{place}" for place in range(len(classes))]
    columns = {}
    for name, column, count in zip(names, values.T, classes, strict=True):
        if count:
            columns[name] = pd.Categorical.from_codes(np.nan_to_num(column, nan=-1).astype(int), range(count))
        else:
            columns[name] = column
    frame = pd.DataFrame(columns)
    with warnings.catch_warnings(action="ignore"):
        kernel = miceforest.ImputationKernel(frame, variable_schema=names, mean_match_candidates=0, random_state=0)
        # Earlier iterations only supply the last one's predictors, so they are rough and skip the complete columns.
        if iterations > 1 and kernel.imputed_variables:
            idle = {name: {"num_iterations": 1} for name in names if name not in kernel.imputed_variables}
            rough = _TREES | {"num_iterations": _EARLY_ROUNDS, "learning_rate": 0.3}
            kernel.mice(iterations - 1, variable_parameters=idle, **rough)
        kernel.mice(1, num_iterations=_ROUNDS[-1], **_TREES)
    boosters = [kernel.get_model(name, 0) for name in names]
    return [(booster, [int(name[1:]) for name in booster.feature_name()]) for booster in boosters]


def _pruned(equation: State, booster: Any, rows: np.ndarray, truth: np.ndarray) -> State:
    """Return the equation with the number of trees, possibly none, that has the least error on these cells."""
    plain = equation | {"trees": None}
    if not len(rows):
        return plain

    def error(expected: np.ndarray) -> float:
        wanted = truth if expected.ndim == 1 else truth[:, None] == np.arange(expected.shape[1])
        return float(np.mean((expected - wanted) ** 2))

    errors = {0: error(expect(plain, rows))} | {rounds: error(expect(equation, rows, rounds)) for rounds in _ROUNDS}
    rounds = min(errors, key=errors.__getitem__)
    if not rounds:
        return plain
    pruned = equation | {"trees": _text(booster, rounds)}
    return pruned | {"spread": errors[rounds] ** 0.5} if "spread" in equation else pruned


def _text(booster: Any, rounds: int | None = None) -> str:
    """Return only the trees: each feature's range, which LightGBM also writes, would show single patients' values."""
    text = booster.model_to_string(num_iteration=rounds)
    trees = text[: text.index("\nfeature_importances:")]
    no_ranges = " ".join(["none"] * booster.num_feature())
    return re.sub("(?<=\nfeature_infos=).*", no_ranges, trees)


@lru_cache(maxsize=512)
def _booster(text: str) -> Any:
    import lightgbm

    return lightgbm.Booster(model_str=text)
