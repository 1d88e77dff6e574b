"""Penalised logistic, Cox and linear regression."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import kmm
from kmm.toolkit.printing import Coefficients
from kmm.toolkit.settings import Split
from kmm_baselines.penalties import Search
from kmm_baselines.ridge import linear_scores
from kmm_baselines.splines import count_curve_parameters, learn_curves, unfolded, with_curves
from kmm_baselines.stages import objectives_by_split


class _Regression(kmm.Learner):
    steadiness = 3.0
    is_regression = True

    def __init__(self, splines: bool = True) -> None:
        self.splines = splines

    def fit(
        self, features: kmm.Features, labels: kmm.Labels, outcome: kmm.Outcome, splits: Sequence[Split]
    ) -> list[np.ndarray]:
        # The optimiser's products are small, so BLAS's threads only spin, and on a busy machine stall for minutes.
        with threadpool_limits(1, "blas"):
            curves = learn_curves(features.blocks()) if self.splines else []
            blocks = with_curves(features.blocks(), curves)
            matrices, inputs = [block.one_hot() for block in blocks], [block.input for block in blocks]
            trials = [
                Search(matrices, inputs, splits, training, validation).best()
                for training, validation in objectives_by_split(outcome, labels, splits)
            ]
        coefficients = np.hstack([np.mean(trial.coefficients, axis=0) for trial in trials])
        self.state = {"curves": curves, "coefficients": coefficients}
        return [np.hstack(parts) for parts in zip(*(trial.scores for trial in trials), strict=True)]

    def curve_parameters(self, columns: Sequence[pd.Series]) -> int:
        return count_curve_parameters(columns) if self.splines else 0

    def score(self, features: kmm.Features) -> np.ndarray:
        matrices = [block.one_hot() for block in with_curves(features.blocks(), self.state["curves"])]
        return linear_scores(matrices, self.state["coefficients"], len(features))

    def coefficients(self, blocks: Sequence[kmm.FeatureBlock]) -> Coefficients:
        return unfolded(blocks, self.state["curves"], self.state["coefficients"])


@kmm.register("logistic")
class Logistic(_Regression):
    """Ridge logistic regression with splines, each input's penalty chosen on the validation patients.

    A table gives its newest row and a summary of earlier ones, text its TF-IDF weights, events their `summaries`, and
    vectors their mean and their last.

    Several classes get a multinomial regression, and several labels one regression each. Ordered classes get
    proportional odds, from which the fit departs where that helps.

    Args:
        splines: Let each number with ten or more values bend, as a restricted cubic spline with four knots: a
            table's, and the summaries of the 40 commonest measurements. The curves have a penalty of their own.
            Beyond 300 such numbers, all stay straight.

    Example:
        >>> import kmm
        >>> kmm.Recipe.load("recipe.yaml").override({"learners": [Logistic(splines=False)]}).learners
        (Component({'logistic': {'splines': False}}),)
    """

    title = "Logistic regression"

    def suits(self, outcome: kmm.Outcome, labels: kmm.Labels) -> bool:
        return labels.time is None and labels.amount is None


@kmm.register("cox")
class Cox(_Regression):
    """Ridge Cox regression up to the horizon, with Efron's rule for ties, and the features and tuning of `logistic`.

    A competing event gets a regression of its own. With several horizons, effects change over time where that helps.

    Args:
        splines: As for `logistic`.

    Example:
        >>> import kmm
        >>> outcome = {"kind": "survival", "column": "died", "time": "days", "horizon": 365}
        >>> kmm.Recipe(outcome=outcome, inputs={"clinical": kmm.Table(columns=["age"])}, learners=[Cox()]).learners
        (Component('cox'),)
    """

    title = "Cox regression"

    def suits(self, outcome: kmm.Outcome, labels: kmm.Labels) -> bool:
        return labels.time is not None


@kmm.register("linear")
class Linear(_Regression):
    """Ridge regression of an amount, on the outcome's own scale and loss, with the features and tuning of `logistic`.

    Args:
        splines: As for `logistic`.

    Example:
        >>> import kmm
        >>> outcome = {"kind": "regression", "column": "days"}
        >>> kmm.Recipe(outcome=outcome, inputs={"clinical": kmm.Table(columns=["age"])}, learners=[Linear()]).learners
        (Component('linear'),)
    """

    title = "Linear regression"

    def suits(self, outcome: kmm.Outcome, labels: kmm.Labels) -> bool:
        return labels.amount is not None
