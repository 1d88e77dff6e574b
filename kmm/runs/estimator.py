"""Any recipe as a scikit-learn estimator."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from kmm.base.errors import KmmError
from kmm.evaluation.discrimination import harrell_c
from kmm.evaluation.observed import Observed
from kmm.runs.estimator_base import RecipeEstimator, as_columns, joined


class Classifier(ClassifierMixin, RecipeEstimator):
    """Fits a recipe's model on the samples in a DataFrame. Holding samples out is left to scikit-learn.

    Where patients repeat, give scikit-learn a splitter that groups them. After `fit`, `model_` is the `kmm.Model`.

    `y` is two classes, which `predict` parts at the recipe's threshold; more classes, which are ordinal if the recipe
    or an ordered categorical says so; or columns of 0, 1 and NaN for several labels. In a pipeline, use
    `set_output(transform="pandas")`.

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

    def fit(self, X: pd.DataFrame, y: Any) -> Self:
        """Fit the recipe's model, and return this classifier.

        Args:
            X: The samples, with the columns that the recipe names.
            y: It replaces the outcome's column. Of two classes, the later in sorted order is the event. More classes
                are ordinal if the recipe says so, or if `y` is an ordered categorical. Several columns of 0 and 1,
                with NaN for unknown, are several labels.

        Raises:
            KmmError: If `y` has one class or a missing one, or the recipe or the data have a problem.
        """
        recipe, outcome, columns = self._given()
        self.classes_: Any
        if np.ndim(y) == 2 and np.shape(y)[1] > 1:
            named = isinstance(y, pd.DataFrame) and all(isinstance(name, str) for name in y)
            columns = tuple(y) if named else tuple(f"label_{number}" for number in range(np.shape(y)[1]))
            self.classes_ = [np.array([0, 1]) for _ in columns]
            self._fit(recipe, {"kind": "multilabel", "columns": list(columns)}, X, as_columns(y, columns))
            return self

        values = as_columns(y, columns[:1])
        if values.isna().to_numpy().any() or values[columns[0]].nunique() < 2:
            raise KmmError("The classifier needs a class for every sample in y, and at least two classes in all.")
        self.classes_, first_rows, codes = np.unique(np.ravel(y), return_index=True, return_inverse=True)
        if outcome["kind"] not in ("multiclass", "ordinal"):
            if len(self.classes_) == 2:
                outcome.pop("positive", None)
                values[columns[0]] = codes
            elif isinstance(kind := values[columns[0]].dtype, pd.CategoricalDtype) and kind.ordered:
                order = [name for name in kind.categories.tolist() if name in self.classes_]
                outcome = {"kind": "ordinal", "column": columns[0], "order": order}
            else:
                outcome = {"kind": "multiclass", "column": columns[0]}
        self._class_numbers = self._fit(recipe, outcome, X, values).event[first_rows]
        return self

    def predict_proba(self, X: pd.DataFrame) -> np.ndarray:
        """Return a row for each sample, with the probability of each of `classes_`, or of each of several labels."""
        check_is_fitted(self, "model_")
        if isinstance(self.classes_, list):
            return self._by_view(X)
        if columns := list(self.model_.outcome.class_columns.values()):
            chances = self._predictions(X)[columns].to_numpy()[:, self._class_numbers]
            return chances / chances.sum(axis=1, keepdims=True)  # The recipe may list a class that `y` lacks.
        risks = self._by_view(X)[:, 0]
        return np.column_stack([1 - risks, risks])[:, self._class_numbers]

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        """The likeliest class. An event or a label is predicted from the threshold that `evaluate.threshold` sets."""
        chances = self.predict_proba(X)
        if isinstance(self.classes_, list):
            return (chances >= list(self.model_.thresholds.values())).astype(int)
        if self.model_.outcome.class_columns:
            return self.classes_[chances.argmax(axis=1)]
        return self.classes_[(chances[:, 1] >= self.model_.threshold).astype(int)]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags


class Regressor(RegressorMixin, RecipeEstimator):
    """As `Classifier`, for an amount. It predicts the median unless the recipe's `outcome.estimate` is `mean`.

    Args:
        recipe: A `Recipe`, a shipped recipe's name or a file. Its outcome is taken as a `regression`.
        overrides: Changes to it, as for `Recipe.override`, which a parameter search can vary.

    Example:
        >>> import pandas as pd
        >>> patients = pd.read_csv("patients.csv")
        >>> regressor = Regressor("recipe.yaml", {"learners": ["linear"]}).fit(patients, patients["days"])
        >>> regressor.predict_interval(patients.head()).shape
        (5, 2)
    """

    def fit(self, X: pd.DataFrame, y: Any) -> Self:
        """Fit the recipe's model, and return this regressor.

        Args:
            X: The samples, with the columns that the recipe names.
            y: Each sample's amount. It replaces the outcome's column.
        """
        recipe, outcome, columns = self._given()
        if outcome["kind"] != "regression":
            outcome = {"kind": "regression", "column": columns[0]}
        self._fit(recipe, outcome, X, as_columns(y, columns[:1]))
        return self

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        """Return each sample's predicted amount."""
        return self._by_view(X)[:, 0]

    def predict_interval(self, X: pd.DataFrame) -> np.ndarray:
        """Return the `(samples, 2)` ends of each sample's 90% prediction interval."""
        return self._predictions(X)[["low", "high"]].to_numpy()


class SurvivalEstimator(RecipeEstimator):
    """As `Classifier`, for time to event. Its `score` is the C statistic up to the first horizon.

    `y` holds the status, the follow-up and any entry, as columns or a structured array. `predict` gives the risk by the
    first horizon, and `predict_risks` by each.

    Args:
        recipe: A `Recipe`, a shipped recipe's name or a file, whose outcome gives the horizons and competing events.
        overrides: Changes to it, as for `Recipe.override`, which a parameter search can vary.

    Example:
        >>> import pandas as pd
        >>> patients = pd.read_csv("patients.csv")
        >>> outcome = {"kind": "survival", "column": "died", "time": "days", "horizon": [365, 90]}
        >>> estimator = SurvivalEstimator("recipe.yaml", {"outcome": outcome, "learners": ["cox"]})
        >>> estimator.fit(patients, patients[["died", "days"]]).predict_risks(patients.head()).shape
        (5, 2)
    """

    def fit(self, X: pd.DataFrame, y: Any) -> Self:
        """Fit the recipe's model, and return this estimator.

        Args:
            X: The samples, with the columns that the recipe names.
            y: The status, the length of follow-up and any entry: in that order, or under the recipe's names. It may be
                a DataFrame, an array of columns, or a structured array such as scikit-survival's.

        Raises:
            KmmError: If the recipe's outcome has no horizon, or the recipe or the data have a problem.
        """
        recipe, outcome, columns = self._given()
        if "horizon" not in outcome:
            raise KmmError(
                "SurvivalEstimator needs a recipe with an outcome such as "
                "{kind: survival, column: status, time: days, horizon: 365}."
            )
        values = as_columns(y, columns)
        if values[columns[0]].dtype == bool:
            outcome.pop("positive", None)
        self._fit(recipe, outcome, X, values)
        return self

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        """Return each sample's risk of the event by the first horizon."""
        return self.predict_risks(X)[:, 0]

    def predict_risks(self, X: pd.DataFrame) -> np.ndarray:
        """Return the `(samples, horizons)` risks, in the order of the recipe's horizons."""
        return self._by_view(X)

    def score(self, X: pd.DataFrame, y: Any) -> float:
        """Return Harrell's C or, with competing events, Wolbers's.

        Args:
            X: The samples.
            y: Their outcomes, as for `fit`.
        """
        check_is_fitted(self, "model_")
        outcome = self.model_.outcome
        cohort = self.model_.read(joined(X, as_columns(y, outcome.columns)), "evaluate")
        view = next(iter(outcome.views(outcome.labels(cohort)).values()))
        return harrell_c(Observed(view.labels), view.risks(self.model_.score(cohort).predictions)).value
