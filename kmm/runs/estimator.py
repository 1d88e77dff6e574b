"""Any recipe as a scikit-learn classifier."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from kmm.base.errors import KmmError
from kmm.base.snapshots import Snapshots
from kmm.cohorts.audit.audit import audit
from kmm.cohorts.expectations import with_levels
from kmm.cohorts.splits import TRAIN, validation_splits
from kmm.features.extraction import Extraction
from kmm.model import sourcing
from kmm.model.resolution import resolve
from kmm.recipe.creation import create
from kmm.recipe.recipe import Recipe, RecipeLike, as_recipe
from kmm.runs.checking import check_recipes, each_variant
from kmm.runs.rehearsal import require_inputs


class Classifier(ClassifierMixin, BaseEstimator):
    """Fits a recipe's model on the samples in a DataFrame. Holding samples out is left to scikit-learn.

    Where patients repeat, give scikit-learn a splitter that groups them. After `fit`, `model_` is the `kmm.Model`.

    Args:
        recipe: A `Recipe`, a shipped recipe's name or a file. Its `evaluate` block says only which baselines to blend.
        overrides: Changes to it, as for `Recipe.override`, which a parameter search can vary.
    """

    def __init__(self, recipe: RecipeLike, overrides: dict[str, Any] | None = None) -> None:
        self.recipe, self.overrides = recipe, overrides

    def fit(self, X: pd.DataFrame, y: Any) -> Self:
        """`y` has two classes, of which the later in sorted order is the event. It replaces the outcome's column."""
        from kmm.model.fitting import Procedure

        self.classes_, events = np.unique(np.asarray(y), return_inverse=True)
        if not isinstance(X, pd.DataFrame) or len(self.classes_) != 2:
            raise KmmError("The classifier needs X as a DataFrame, and exactly two classes in y.")
        recipe = self._recipe()
        check_recipes({recipe.name: recipe})
        outcome = create(recipe.target)
        cohort = sourcing.read(recipe, X.assign(**{outcome.columns[0]: events}))
        if selecting := [key for key in ("readmission", "include", "exclude") if recipe.data.get(key)]:
            raise KmmError(f"The classifier takes every row of X with its y. Remove data.{selecting[0]}.")
        cohort = cohort.take(sourcing.canonical_order(recipe, cohort))
        require_inputs(cohort)
        labels = outcome.labels(cohort)
        audit(cohort, labels, outcome_columns=outcome.columns, folds=np.full(len(cohort), TRAIN))
        recipe = with_levels(resolve(recipe, cohort, labels), cohort)
        extraction = Extraction(recipe, baselines=recipe.train.blend)
        splits = validation_splits(cohort.patients, labels, recipe.train, np.zeros(len(cohort), bool))
        procedure = Procedure(recipe, extraction.checkpoints())
        self.model_ = procedure.fit(extraction(cohort, cache=True), labels, splits, Snapshots(), {}, False).model
        return self

    def predict_proba(self, X: pd.DataFrame) -> np.ndarray:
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
