"""One of several classes that have an order."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, logit

import kmm
from kmm.toolkit.outcomes import Objective
from kmm.toolkit.printing import Formula
from kmm_outcomes.cells import Value
from kmm_outcomes.classes import Classes
from kmm_outcomes.likelihood import softplus


@kmm.register("ordinal")
class Ordinal(Classes):
    """One of several ordered classes, such as a triage level. A prediction has `p_CLASS` for each.

    The first score raises the log-odds of every cut alike, as in a proportional-odds model. The others widen or narrow
    each inner class, so the odds need not be proportional, and no probability can be negative.

    Args:
        column: The column that holds the class.
        order: Its values, from the lowest to the highest. Numbers are by default in ascending order.

    Example:
        >>> import numpy as np
        >>> grades = Ordinal("grade", order=("mild", "moderate", "severe"))
        >>> {name: chance.round(2).item() for name, chance in grades.predict(np.zeros((1, 2))).items()}
        {'p_mild': 0.41, 'p_moderate': 0.17, 'p_severe': 0.41}
    """

    setting = "order"
    ordered = first_score_ranks = True

    def __init__(self, column: str, order: tuple[Value, ...] | None = None) -> None:
        self.column, self.classes = column, order

    @property
    def width(self) -> int:
        return len(self.names) - 1

    def settle(self, cohort: kmm.Cohort) -> Mapping[str, Any]:
        if self.classes:
            return {}
        if cohort.attributes[self.column].dtype.kind not in "fiu":
            raise kmm.KmmError(
                f"outcome.order: the classes of {self.column!r} are not numbers, so their order is open. "
                "List them from the lowest to the highest, as in order: [mild, moderate, severe]."
            )
        return {"order": self.classes_in(cohort)}

    def loss(self, targets: Any, scores: Any, ops: Any) -> Any:
        """An inner class's probability is that of passing the cut below, not the one above, and its width's sigmoid."""
        cuts = _cuts(scores, ops)
        ends = targets[:, 1:] * softplus(-cuts, ops) + targets[:, :-1] * softplus(cuts, ops)
        between = targets[:, 1:-1] * softplus(-scores[:, 1:], ops)
        return ops.sum(ends, axis=1, keepdims=True) + ops.sum(between, axis=1, keepdims=True)

    def objectives(self, labels: kmm.Labels) -> list[Objective]:
        return [_Cumulative(self, self.targets(labels).astype(float))]

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        at_least = np.pad(expit(_cuts(scores, np)), [(0, 0), (1, 1)], constant_values=[(0, 0), (1, 0)])
        return np.maximum(at_least[:, :-1] - at_least[:, 1:], 0)

    def formula(self, reference: np.ndarray) -> Formula:
        """`lp` is the mean log-odds of the cuts. Each inner class's `gap` gives the distance between its two cuts."""
        first, *inner, last = self.names
        names = ["lp", *(f"gap_{name}" for name in inner)]
        raised = [f" + width_{name} * {self.width - place} / {self.width}" for place, name in enumerate(inner, 1)]
        lines = [f"width_{name} = log(1 + exp(gap_{name}))" for name in inner]
        lines.append(f"cut_{self.names[1]} = lp{''.join(raised)}")
        lines += [f"cut_{upper} = cut_{name} - width_{name}" for name, upper in pairwise(self.names[1:])]
        lines += [f"from_{name} = 1 / (1 + exp(-cut_{name}))" for name in self.names[1:]]
        lines.append(f"p_{first} = 1 - from_{self.names[1]}")
        lines += [f"p_{name} = from_{name} - from_{upper}" for name, upper in pairwise(self.names[1:])]
        return Formula(
            dict(zip(names, np.eye(self.width), strict=True)),
            dict(zip(names, reference, strict=True)),
            [*lines, f"p_{last} = from_{last}"],
            {"lp": "Odds ratio, of a later class"},
        )

    def views(self, labels: kmm.Labels) -> Mapping[str, kmm.View]:
        columns, views = tuple(self.class_columns.values()), {}
        # On a scale that counts down, as triage levels do, what lies beyond 3 is 2.
        beyond = "lower" if (np.diff(pd.to_numeric(list(self.names), errors="coerce")) < 0).all() else "higher"
        for number, name in list(enumerate(self.names))[1:]:
            cut = name if number == self.width else f"{name} or {beyond}"
            reached = kmm.Labels((labels.event >= number).astype(np.int8))
            views[cut] = kmm.View(reached, columns[number:], f"{self.column} is {cut}")
        return views


def _cuts(scores: Any, ops: Any) -> Any:
    """The log-odds of each class or a higher one, from the second class on. Their mean is the first score."""
    if scores.shape[1] == 1:
        return scores
    return scores[:, :1] - ops.matmul(softplus(scores[:, 1:], ops), _lowering(scores.shape[1]))


def _lowering(cuts: int) -> np.ndarray:
    """How much each inner class's width lowers each cut's log-odds."""
    above = np.triu(np.ones((cuts - 1, cuts), np.float32), 1)
    return above - above.mean(axis=1, keepdims=True)


class _Cumulative(Objective):
    def __init__(self, outcome: Ordinal, targets: np.ndarray) -> None:
        self._outcome, self._targets, self._lowering = outcome, targets, _lowering(outcome.width)
        counts = targets.sum(axis=0) + 0.5
        cuts = logit(1 - counts.cumsum()[:-1] / counts.sum())
        self.start, self.departures = np.r_[cuts.mean(), np.log(np.expm1(-np.diff(cuts)))], outcome.width - 1

    def loss(self, scores: np.ndarray) -> tuple[float, np.ndarray]:
        targets, passing, widening = self._targets, expit(_cuts(scores, np)), expit(scores[:, 1:])
        by_cut = targets[:, :-1] * passing - targets[:, 1:] * (1 - passing)
        by_width = -(by_cut @ self._lowering.T) * widening - targets[:, 1:-1] * (1 - widening)
        return float(self._outcome.loss(targets, scores, np).sum()), np.column_stack([by_cut.sum(axis=1), by_width])

    def curvatures(self, scores: np.ndarray, slopes: np.ndarray) -> np.ndarray:
        targets, passing, widening = self._targets, expit(_cuts(scores, np)), expit(scores[:, 1:])
        by_cut = (targets[:, :-1] + targets[:, 1:]) * passing * (1 - passing)
        by_width = (by_cut @ self._lowering.T**2) * widening**2 + targets[:, 1:-1] * widening * (1 - widening)
        return np.column_stack([by_cut.sum(axis=1), by_width])
