"""What the scikit-learn estimators share: fitting a recipe to `X` and `y`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from kmm.base.errors import KmmError
from kmm.base.snapshots import Snapshots
from kmm.base.terminal import Stopwatch
from kmm.cohorts.cohort import Labels
from kmm.jobs.executor import carry_out
from kmm.model import sourcing
from kmm.recipe.creation import create
from kmm.recipe.recipe import Recipe, RecipeLike, as_recipe
from kmm.roles.outcome import Outcome
from kmm.runs.checking import check, check_recipes, lead_of
from kmm.runs.training import Training
from kmm.runs.tuning import tuned


class RecipeEstimator(BaseEstimator):
    """Fits a recipe's model with `y` in place of the outcome's columns."""

    def __init__(self, recipe: RecipeLike, overrides: dict[str, Any] | None = None) -> None:
        self.recipe, self.overrides = recipe, overrides

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.target_tags.required = True
        return tags

    def _given(self) -> tuple[Recipe, dict[str, Any], tuple[str, ...]]:
        """Return the recipe, and its outcome's settings and columns."""
        recipe = lead_of(as_recipe(self.recipe).override(self.overrides or {}))
        return recipe, {"kind": "binary"} | recipe.to_dict()["outcome"], create(recipe.target, Outcome).columns

    def _fit(self, recipe: Recipe, outcome: Mapping[str, Any], X: pd.DataFrame, y: pd.DataFrame) -> Labels:
        """Fit `model_` for this outcome, and return its labels in the order of `X`."""
        kept = {"baselines": recipe.evaluate.baselines, "threshold": recipe.evaluate.threshold}
        changes = {"outcome": outcome, "evaluate": kept}
        recipe = Recipe.from_dict(sourcing.located(recipe, None).to_dict() | changes)
        check_recipes({recipe.name: recipe})
        checked = check(recipe, joined(X, y), held_out=False)
        places = np.argsort(checked.order)
        read = checked.cohort.attributes.take(places)
        if not all(np.array_equal(pd.factorize(read[name])[0], pd.factorize(y[name])[0]) for name in y):
            raise KmmError(
                "An estimator takes every row of X with its y. Remove the settings under data that select rows or "
                "compute the outcome, such as include and exclude, and leave out rows whose outcome is unknown."
            )
        search = tuned(Training(checked).ready(), None, Snapshots(), Stopwatch())
        ready, _ = carry_out(search, recipe.tune.trials if recipe.tune else 0)
        self.model_ = Training(ready).fit(None).model
        self._view_columns = [view.columns for view in self.model_.outcome.views(checked.labels).values()]
        return checked.labels.take(places)

    def _predictions(self, X: pd.DataFrame) -> pd.DataFrame:
        check_is_fitted(self, "model_")
        return self.model_.predict(_frame(X))

    def _by_view(self, X: pd.DataFrame) -> np.ndarray:
        predictions = self._predictions(X)
        return np.column_stack([predictions[list(columns)].sum(axis=1) for columns in self._view_columns])


def _frame(X: Any) -> pd.DataFrame:
    if not isinstance(X, pd.DataFrame):
        raise KmmError(
            "X must be a DataFrame, since a recipe names its columns. "
            'In a pipeline, call set_output(transform="pandas").'
        )
    return X


def as_columns(y: Any, names: Sequence[str]) -> pd.DataFrame:
    """Return `y` under the outcome's names: by name if it has them all, and else by position."""
    columns = pd.DataFrame(y).reset_index(drop=True)
    if set(names) <= set(columns):
        return columns[list(names)].copy()
    if columns.shape[1] != len(names):
        raise KmmError(f"y has {columns.shape[1]} columns, but the outcome has {len(names)}: {', '.join(names)}.")
    return columns.set_axis(list(names), axis=1)


def joined(X: Any, y: pd.DataFrame) -> pd.DataFrame:
    if len(_frame(X)) != len(y):
        raise KmmError(f"X has {len(X):,} rows, but y has {len(y):,}.")
    return X.assign(**{name: y[name].array for name in y})
