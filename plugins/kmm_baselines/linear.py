"""Penalised logistic and Cox regression."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

import kmm
from kmm.toolkit.settings import Split
from kmm_baselines.likelihoods import likelihood
from kmm_baselines.ridge import Ridge, linear_scores
from kmm_baselines.splines import CURVES, learn_curves, with_curves

# With a strength of 1, each input's part of the score has the variance 1 under the prior that the penalty stands for.
_STRENGTHS = np.geomspace(100, 1e-4, 13)
_PATIENCE = 2
# So strong that the curves stay straight.
_STRAIGHT = 1e6
_INPUT_FACTOR, _INPUT_STEPS = 5.0, 4
# A gain in log-likelihood below this is not worth a step that sets one input apart.
_WORTHWHILE = 0.5
# Akaike's price for the one more strength that curves need.
_WORTH_BENDING = 1.0


class _Trial(NamedTuple):
    loss: float
    strengths: np.ndarray
    coefficients: list[np.ndarray]
    scores: list[np.ndarray]


class _Search:
    """Looks for the strength of each input's penalty that gives the least loss on all splits' validation rows."""

    def __init__(self, blocks: Sequence[kmm.FeatureBlock], labels: kmm.Labels, splits: Sequence[Split]) -> None:
        matrices = [block.one_hot() for block in blocks]
        self.ridges = [Ridge([matrix[rows] for matrix in matrices], labels.take(rows)) for rows, _ in splits]
        self.checks = [([m[rows] for m in matrices], likelihood(labels.take(rows)), len(rows)) for _, rows in splits]
        names, inputs = np.unique([block.input for block in blocks], return_inverse=True)
        self.inputs = np.repeat(inputs, [matrix.shape[1] for matrix in matrices])
        self.variances = np.bincount(self.inputs, self.ridges[0].variance, len(names)).clip(min=0.1)
        self.is_curves = names == CURVES

    def best(self) -> _Trial:
        """Weaken all inputs' penalties together, then the curves' from a straight fit, then move each input's alone."""
        best = self._weaken(~self.is_curves, None)
        if self.is_curves.any():
            curved = self._weaken(self.is_curves, best)
            best = curved if curved.loss < best.loss - _WORTH_BENDING else best
        for one in np.eye(len(self.is_curves))[~self.is_curves] if (~self.is_curves).sum() > 1 else ():
            moved = self._follow(best, _INPUT_FACTOR**one)
            best = self._follow(best, _INPUT_FACTOR**-one) if moved is best else moved
        return best

    def _weaken(self, moving: np.ndarray, start: _Trial | None) -> _Trial:
        """Lower the marked strengths while that helps. The others stay as in `start`, or keep the curves straight."""
        path: list[_Trial] = []
        for strength in _STRENGTHS:
            strengths = np.where(moving, strength, start.strengths if start else _STRAIGHT)
            path.append(self._try(strengths, path[-1] if path else start))
            best = min(path, key=lambda trial: trial.loss)
            if all(trial is not best for trial in path[-_PATIENCE:]):
                break
        return best

    def _follow(self, best: _Trial, factors: np.ndarray) -> _Trial:
        for _ in range(_INPUT_STEPS):
            trial = self._try(best.strengths * factors, best)
            if trial.loss > best.loss - _WORTHWHILE:
                break
            best = trial
        return best

    def _try(self, strengths: np.ndarray, near: _Trial | None) -> _Trial:
        penalties = (strengths * self.variances)[self.inputs]
        starts = near.coefficients if near else [ridge.start for ridge in self.ridges]
        trial, total = _Trial(0.0, strengths, [], []), 0.0
        for ridge, start, (matrices, loss, samples) in zip(self.ridges, starts, self.checks, strict=True):
            trial.coefficients.append(ridge.fit(penalties, start))
            trial.scores.append(linear_scores(matrices, trial.coefficients[-1], samples))
            total += loss(trial.scores[-1])[0]
        return trial._replace(loss=total)


class _Linear(kmm.Learner):
    steadiness = 3.0

    def __init__(self, splines: bool = True) -> None:
        self.splines = splines

    def suits(self, outcome: kmm.Outcome, labels: kmm.Labels) -> bool:
        return outcome.width == 1 and (labels.time is None) == isinstance(self, Logistic)

    def fit(
        self, features: kmm.Features, labels: kmm.Labels, outcome: kmm.Outcome, splits: Sequence[Split]
    ) -> list[np.ndarray]:
        # The optimiser's products are small, so BLAS's threads only spin, and on a busy machine stall for minutes.
        with threadpool_limits(1, "blas"):
            curves = learn_curves(features.blocks()) if self.splines else []
            best = _Search(with_curves(features.blocks(), curves), labels, splits).best()
        self.state = {"curves": curves, "coefficients": np.mean(best.coefficients, axis=0)}
        return [scores[:, None] for scores in best.scores]

    def score(self, features: kmm.Features) -> np.ndarray:
        matrices = [block.one_hot() for block in with_curves(features.blocks(), self.state["curves"])]
        return linear_scores(matrices, self.state["coefficients"], len(features))[:, None]


@kmm.register("logistic")
class Logistic(_Linear):
    """Ridge logistic regression with splines, each input's penalty chosen on the validation patients.

    A table gives its newest row and a summary of earlier ones, text its TF-IDF weights, and events and vectors their
    mean and their last.

    Args:
        splines: Let each of a table's numbers with ten or more values bend, as a restricted cubic spline with four
            knots. The curves have a penalty of their own. Beyond 300 such numbers, all stay straight.

    Example:
        >>> import kmm
        >>> kmm.Recipe.load("recipe.yaml").override({"learners": [Logistic(splines=False)]}).learners
        (Component({'logistic': {'splines': False}}),)
    """

    title = "Logistic regression"


@kmm.register("cox")
class Cox(_Linear):
    """Ridge Cox regression up to the horizon, with Efron's rule for ties, and the features and tuning of `logistic`.

    Args:
        splines: As for `logistic`.

    Example:
        >>> import kmm
        >>> outcome = {"kind": "survival", "column": "died", "time": "days", "horizon": 365}
        >>> kmm.Recipe(outcome=outcome, inputs={"clinical": kmm.Table(columns=["age"])}, learners=[Cox()]).learners
        (Component('cox'),)
    """

    title = "Cox regression"
