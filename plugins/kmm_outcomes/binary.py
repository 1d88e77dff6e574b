"""A yes-or-no outcome."""

from typing import Any

import numpy as np
from scipy.special import expit

import kmm
from kmm.toolkit.printing import Formula
from kmm_outcomes.events import Spelling, event_title, read_events
from kmm_outcomes.likelihood import softplus


@kmm.register("binary")
class Binary(kmm.Outcome):
    """An event that did or did not happen. Scores are log-odds.

    Args:
        column: The column that holds it.
        positive: The value, or values, that mean it happened. Not needed for 0/1, yes/no or true/false.

    Example:
        >>> import kmm
        >>> recipe = kmm.Recipe.load("recipe.yaml").override({"outcome": {"column": "site", "positive": "north"}})
        >>> sorted(kmm.cohort(recipe).samples["label"].unique().tolist())
        [0, 1]
    """

    def __init__(self, column: str, positive: Spelling = None) -> None:
        self.column, self.positive = column, positive

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.column,)

    @property
    def title(self) -> str:
        return event_title(self.column, self.positive)

    def labels(self, cohort: kmm.Cohort) -> kmm.Labels:
        return read_events(cohort, self.column, self.positive)

    def targets(self, labels: kmm.Labels) -> np.ndarray:
        return labels.event[:, None].astype(np.float32)

    def loss(self, targets: Any, scores: Any, ops: Any) -> Any:
        return softplus(scores, ops) - targets * scores

    def log_likelihood(self, labels: kmm.Labels, scores: np.ndarray) -> float:
        return float(np.sum(labels.event * scores[:, 0] - np.logaddexp(0, scores[:, 0])))

    def risk(self, scores: np.ndarray) -> np.ndarray:
        return expit(scores)

    def formula(self, reference: np.ndarray) -> Formula:
        return Formula({"lp": np.ones(1)}, {"lp": reference[0]}, ["risk = 1 / (1 + exp(-lp))"], {"lp": "Odds ratio"})
