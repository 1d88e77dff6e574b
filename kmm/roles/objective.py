"""What a regression or boosted trees minimise: a loss of some of an outcome's scores, with its derivatives."""

from collections.abc import Callable

import numpy as np
from scipy.special import expit

from kmm.base.minimising import minimise

_STEP = 1e-3
_LEAST_CURVATURE = 1e-3


class Objective:
    """The negative log-likelihood of some samples' labels, as a function of their `(samples, width)` scores.

    Attributes:
        start: The `(width,)` scores that fit best if all samples get the same.
        departures: How many of the last scores only refine the first, as when an effect changes over time. Learners
            hold them back unless they help on the validation samples.

    Example:
        >>> import numpy as np
        >>> class Squares(Objective):
        ...     def __init__(self, amounts):
        ...         self.amounts, self.start = amounts[:, None], amounts.mean(keepdims=True)
        ...     def loss(self, scores):
        ...         return np.sum((scores - self.amounts) ** 2) / 2, scores - self.amounts
        ...     def curvatures(self, scores, slopes):
        ...         return np.ones_like(scores)
        >>> Squares(np.array([1.0, 3.0])).width
        1
    """

    start: np.ndarray
    departures: int = 0

    @property
    def width(self) -> int:
        return len(self.start)

    def loss(self, scores: np.ndarray) -> tuple[float, np.ndarray]:
        """Return the loss in all, and its slope with respect to each score."""
        raise NotImplementedError

    def curvatures(self, scores: np.ndarray, slopes: np.ndarray) -> np.ndarray:
        """Return how fast each of these slopes rises with its own score, or a stand-in that is never negative."""
        raise NotImplementedError


class LogOdds(Objective):
    """The logistic likelihood of an event.

    Args:
        event: 0 or 1 for each sample.
        known: Marks the samples that count, if not all do.

    Example:
        >>> import numpy as np
        >>> LogOdds(np.array([0, 1])).loss(np.zeros((2, 1)))[1].ravel()
        array([ 0.5, -0.5])
    """

    def __init__(self, event: np.ndarray, known: np.ndarray | None = None) -> None:
        self.event = event[:, None].astype(float)
        self.weights = np.ones_like(self.event) if known is None else known[:, None].astype(float)
        events = np.sum(self.weights * self.event)
        self.start = np.log([(events + 0.5) / (self.weights.sum() - events + 0.5)])

    def loss(self, scores: np.ndarray) -> tuple[float, np.ndarray]:
        softplus = np.maximum(scores, 0) + np.log1p(np.exp(-np.abs(scores)))
        losses = self.weights * (softplus - self.event * scores)
        return float(losses.sum()), self.weights * (expit(scores) - self.event)

    def curvatures(self, scores: np.ndarray, slopes: np.ndarray) -> np.ndarray:
        return np.abs(slopes) * (1 - np.abs(slopes))


class Differenced(Objective):
    """Any loss that has a term for each sample, with derivatives by finite differences."""

    def __init__(self, losses: Callable[[np.ndarray], np.ndarray], samples: int, width: int) -> None:
        self._losses, self._steps = losses, _STEP * np.eye(width)

        def when_alike(score: np.ndarray) -> float:
            return float(losses(np.tile(score, (samples, 1))).sum() + score @ score / 50)

        self.start = minimise(when_alike, np.zeros(width))

    def loss(self, scores: np.ndarray) -> tuple[float, np.ndarray]:
        return float(self._losses(scores).sum()), (self._moved(scores, 1) - self._moved(scores, -1)) / (2 * _STEP)

    def curvatures(self, scores: np.ndarray, slopes: np.ndarray) -> np.ndarray:
        bend = self._moved(scores, 1) + self._moved(scores, -1) - 2 * self._losses(scores)
        return np.maximum(bend / _STEP**2, _LEAST_CURVATURE)

    def _moved(self, scores: np.ndarray, direction: int) -> np.ndarray:
        return np.hstack([self._losses(scores + direction * step) for step in self._steps])


def shares_of(objectives: list[Objective], scores: np.ndarray) -> list[tuple[Objective, np.ndarray]]:
    """Pair each of an outcome's objectives with its own columns of the scores.

    Args:
        objectives: What `Outcome.objectives` returned.
        scores: The `(samples, outcome.width)` scores.

    Example:
        >>> import numpy as np
        >>> two = [LogOdds(np.array([0, 1])), LogOdds(np.array([1, 1]))]
        >>> [own.shape for _, own in shares_of(two, np.zeros((2, 2)))]
        [(2, 1), (2, 1)]
    """
    ends = np.cumsum([objective.width for objective in objectives])
    return list(zip(objectives, np.split(scores, ends[:-1], axis=1), strict=True))
