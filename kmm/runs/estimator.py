"""Any recipe as a scikit-learn classifier."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from kmm.base.errors import KmmError
from kmm.model import sourcing
from kmm.recipe.creation import create
from kmm.recipe.recipe import Recipe, RecipeLike, as_recipe
from kmm.roles.outcome import Outcome
from kmm.runs.checking import check, check_recipes, each_variant
from kmm.runs.training import Training


class Classifier(ClassifierMixin, BaseEstimator):
    """Fits a recipe's model on the samples in a DataFrame. Holding samples out is left to scikit-learn.

    Where patients repeat, give scikit-learn a splitter that groups them. After `fit`, `model_` is the `kmm.Model`.

    Args:
        recipe: A `Recipe`, a shipped recipe's name or a file. Its `evaluate` block says only which baselines to blend.
        overrides: Changes to it, as for `Recipe.override`, which a parameter search can vary.

    Example:
        >>> import pandas as pd
        >>> patients = pd.read_csv("patients.csv")
        >>> classifier = Classifier("recipe.yaml").fit(patients.drop(columns="died"), patients["died"])
        >>> classifier.predict_proba(patients.head()).shape
        (5, 2)
    """

    def __init__(self, recipe: RecipeLike, overrides: dict[str, Any] | None = None) -> None:
        self.recipe, self.overrides = recipe, overrides

    def fit(self, X: pd.DataFrame, y: Any) -> Self:
        """Fit the recipe's model, and return this classifier.

        Args:
            X: The samples, with the columns that the recipe names.
            y: Two classes, of which the later in sorted order is the event. It replaces the outcome's column.

        Raises:
            KmmError: If `y` has other than two classes, or the recipe or the data have a problem.
        """
        self.classes_, events = np.unique(np.asarray(y), return_inverse=True)
        if not isinstance(X, pd.DataFrame) or len(self.classes_) != 2:
            raise KmmError("The classifier needs X as a DataFrame, and exactly two classes in y.")
        recipe = self._recipe()
        check_recipes({recipe.name: recipe})
        column = create(recipe.target, Outcome).columns[0]
        checked = check(recipe, X.assign(**{column: events}), held_out=False)
        if len(checked.cohort) != len(X) or (checked.labels.event != events[checked.order]).any():
            raise KmmError(
                "The classifier takes every row of X with its y. Remove the settings under data that select rows or "
                "compute the outcome, such as include and exclude."
            )
        self.model_ = Training(checked).fit(None).model
        return self

    def predict_proba(self, X: pd.DataFrame) -> np.ndarray:
        """Return the `(samples, 2)` probabilities of `classes_`."""
        check_is_fitted(self)
        risks = self.model_.predict(X)["risk"].to_numpy()
        return np.stack([1 - risks, risks], axis=1)

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        """The class at the threshold that the validation patients chose."""
        return self.classes_[(self.predict_proba(X)[:, 1] >= self.model_.threshold).astype(int)]

    def _recipe(self) -> Recipe:
        recipe = next(iter(each_variant(as_recipe(self.recipe).override(self.overrides or {})).values()))
        document = sourcing.located(recipe, None).to_dict()
        document["outcome"].pop("positive", None)
        return Recipe.from_dict(document | {"evaluate": {"baselines": recipe.evaluate.baselines}})
