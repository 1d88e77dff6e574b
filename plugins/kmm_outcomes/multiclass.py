"""One of several classes that have no order."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.special import softmax

import kmm
from kmm.toolkit.outcomes import Objective
from kmm.toolkit.printing import Formula
from kmm_outcomes.cells import Value
from kmm_outcomes.classes import Classes


@kmm.register("multiclass")
class Multiclass(Classes):
    """One of several classes, such as a diagnosis. A prediction has `p_CLASS` for each, and these sum to 1.

    Args:
        column: The column that holds the class.
        classes: Its values. By default those in the data, each of which five patients must share.

    Example:
        >>> import kmm
        >>> outcome = {"kind": "multiclass", "column": "site"}
        >>> recipe = kmm.Recipe.load("recipe.yaml").override({"outcome": outcome, "learners": ["logistic"]})
        >>> list(kmm.run(recipe, out="runs/sites").model.predict("patients.csv"))
        ['id', 'p_east', 'p_north', 'p_south', 'flags']
    """

    setting = "classes"

    def __init__(self, column: str, classes: tuple[Value, ...] | None = None) -> None:
        self.column, self.classes = column, classes

    @property
    def width(self) -> int:
        return len(self.names)

    def settle(self, cohort: kmm.Cohort) -> Mapping[str, Any]:
        return {} if self.classes else {"classes": self.classes_in(cohort)}

    def loss(self, targets: Any, scores: Any, ops: Any) -> Any:
        shifted = scores - ops.max(scores, axis=1, keepdims=True)
        normaliser = ops.log(ops.sum(ops.exp(shifted), axis=1, keepdims=True))
        return normaliser - ops.sum(targets * shifted, axis=1, keepdims=True)

    def objectives(self, labels: kmm.Labels) -> list[Objective]:
        return [_Softmax(labels.event, self.width)]

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        return softmax(scores, axis=1)

    def formula(self, reference: np.ndarray) -> Formula:
        """Each linear predictor is the log-odds of a class against the first."""
        (first, *others), each = self.names, np.eye(self.width)
        predictors = {f"lp_{name}": own - each[0] for name, own in zip(others, each[1:], strict=True)}
        lines = [f"p_{first} = 1 / (1 + {' + '.join(f'exp({name})' for name in predictors)})"]
        return Formula(
            predictors,
            {name: weights @ reference for name, weights in predictors.items()},
            lines + [f"p_{name} = p_{first} * exp(lp_{name})" for name in others],
            {f"lp_{name}": f"Odds ratio, {name} against {first}" for name in others},
        )

    def views(self, labels: kmm.Labels) -> Mapping[str, kmm.View]:
        return {
            name: kmm.View(kmm.Labels((labels.event == number).astype(np.int8)), (column,), f"{self.column} is {name}")
            for number, (name, column) in enumerate(self.class_columns.items())
        }


class _Softmax(Objective):
    def __init__(self, classes: np.ndarray, width: int) -> None:
        self._own = np.arange(len(classes)), classes
        self.start = np.log((np.bincount(classes, minlength=width) + 0.5) / (len(classes) / width + 0.5))

    def loss(self, scores: np.ndarray) -> tuple[float, np.ndarray]:
        # With a row for each class, NumPy sums along its fast axis.
        shifted = np.array(scores.T, order="C")
        shifted -= shifted.max(axis=0)
        odds = np.exp(shifted)
        totals = odds.sum(axis=0)
        slopes = (odds / totals).T
        slopes[self._own] -= 1
        return float(np.log(totals).sum() - shifted.T[self._own].sum()), slopes

    def curvatures(self, scores: np.ndarray, slopes: np.ndarray) -> np.ndarray:
        return np.abs(slopes) * (1 - np.abs(slopes))
