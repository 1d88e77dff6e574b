"""Choosing a regression's penalties on the validation rows."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from kmm.toolkit.outcomes import Objective
from kmm.toolkit.settings import Split
from kmm_baselines.ridge import Ridge, linear_scores
from kmm_baselines.splines import CURVES

# With a strength of 1, each input's part of the score has the variance 1 under the prior that the penalty stands for.
_STRENGTHS = np.geomspace(100, 1e-4, 13)
_PATIENCE = 2
# So strong that the curves stay straight, and the departures flat.
_OFF = 1e6
_INPUT_FACTOR, _INPUT_STEPS = 5.0, 4
# A gain in log-likelihood below this is not worth a step that sets one input apart.
_WORTHWHILE = 0.5
# Akaike's price for the one more strength that curves need, and so do departures.
_WORTH_FREEING = 1.0
# Strengths that lose this much on the first splits are not fitted on the rest, and no weaker ones are tried.
_HOPELESS = 5.0
# The furthest of a text's many weights takes long to settle, and hardly moves a score.
_TOLERANCE, _TOLERANCE_OF_MANY, _MANY = 0.02, 0.1, 5000


class PenaltyTrial(NamedTuple):
    """Each split's fit and validation scores under these strengths: one for each input, and last the departures'."""

    strengths: np.ndarray
    coefficients: list[np.ndarray]
    scores: list[np.ndarray]
    losses: list[float]

    @property
    def loss(self) -> float:
        return sum(self.losses)


class Search:
    """Looks for the strength of each input's penalty that gives the least loss on all splits' validation rows.

    Args:
        matrices, inputs: The features, and the name of the input that each matrix belongs to.
        splits: The rows of each fit.
        training, validation: Each split's objective on those rows.
    """

    def __init__(
        self,
        matrices: Sequence[Any],
        inputs: Sequence[str],
        splits: Sequence[Split],
        training: Sequence[Objective],
        validation: Sequence[Objective],
    ) -> None:
        self.ridges = [
            Ridge([matrix[rows] for matrix in matrices], objective, len(rows))
            for (rows, _), objective in zip(splits, training, strict=True)
        ]
        self.checks = [
            ([matrix[rows] for matrix in matrices], objective, len(rows))
            for (_, rows), objective in zip(splits, validation, strict=True)
        ]
        names, numbers = np.unique(inputs, return_inverse=True)
        self.inputs = np.repeat(numbers, [matrix.shape[1] for matrix in matrices])
        self.variances = np.bincount(self.inputs, self.ridges[0].variance, len(names)).clip(min=0.1)
        self.is_curves, self.is_input = np.r_[names == CURVES, False], np.r_[names != CURVES, False]
        self.is_departure = np.arange(training[0].width)[::-1] < training[0].departures

    def best(self) -> PenaltyTrial:
        """Weaken all inputs' penalties together, then the curves' and the departures', then move each input's alone."""
        best = self._weaken(self.is_input, None)
        if self.is_curves.any():
            best = self._free(self.is_curves, best)
        if self.is_departure.any():
            best = self._free(~self.is_input & ~self.is_curves, best)
        for one in np.eye(len(self.is_input))[self.is_input] if self.is_input.sum() > 1 else ():
            moved = self._follow(best, _INPUT_FACTOR**one)
            best = self._follow(best, _INPUT_FACTOR**-one) if moved is best else moved
        return best

    def _free(self, moving: np.ndarray, best: PenaltyTrial) -> PenaltyTrial:
        freed = self._weaken(moving, best)
        return freed if freed.loss < best.loss - _WORTH_FREEING else best

    def _weaken(self, moving: np.ndarray, start: PenaltyTrial | None) -> PenaltyTrial:
        """Lower the marked strengths while that helps. The others stay as in `start`, or off."""
        path: list[PenaltyTrial] = []
        best = None
        for strength in _STRENGTHS:
            strengths = np.where(moving, strength, start.strengths if start else _OFF)
            if (trial := self._try(strengths, path[-1] if path else start, rival=best)) is None:
                break
            path.append(trial)
            best = min(path, key=lambda trial: trial.loss)
            if all(trial is not best for trial in path[-_PATIENCE:]):
                break
        assert best is not None
        return best

    def _follow(self, best: PenaltyTrial, factors: np.ndarray) -> PenaltyTrial:
        for _ in range(_INPUT_STEPS):
            trial = self._try(best.strengths * factors, best, rival=best)
            if trial is None or trial.loss > best.loss - _WORTHWHILE:
                break
            best = trial
        return best

    def _try(self, strengths: np.ndarray, near: PenaltyTrial | None, rival: PenaltyTrial | None) -> PenaltyTrial | None:
        """Fit each split, starting from `near`. Return `None` as soon as that is far behind `rival`."""
        main = strengths[:-1, None]
        # An effect that turns may cancel out in the main score, so departures go by their own strength. Curves that
        # stay straight there stay so here.
        departing = np.maximum(strengths[-1], main * self.is_curves[:-1, None])
        by_weight = np.where(self.is_departure, departing, main)[self.inputs]
        penalties = by_weight * self.variances[self.inputs, None]
        starts = near.coefficients if near else [ridge.start for ridge in self.ridges]
        tolerance = _TOLERANCE_OF_MANY if len(penalties) > _MANY else _TOLERANCE
        trial = PenaltyTrial(strengths, [], [], [])
        for ridge, start, (matrices, objective, samples) in zip(self.ridges, starts, self.checks, strict=True):
            trial.coefficients.append(ridge.fit(penalties, start, tolerance))
            trial.coefficients[-1][:-1][by_weight >= _OFF] = 0  # all but 0, and would clutter a printed equation
            trial.scores.append(linear_scores(matrices, trial.coefficients[-1], samples))
            trial.losses.append(objective.loss(trial.scores[-1])[0])
            if rival and trial.loss > sum(rival.losses[: len(trial.losses)]) + _HOPELESS:
                return None
        return trial
