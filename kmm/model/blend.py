"""Calibrating learners and weighing them into one model, on the validation patients' scores."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from kmm.base.minimising import minimise
from kmm.cohorts.cohort import Labels
from kmm.roles.calibration import Calibration
from kmm.roles.features import Features
from kmm.roles.learner import Baseline, Learner
from kmm.roles.outcome import Outcome

# What it costs in log-likelihood to move the weights from their shares, by the square of the distance. With few
# validation events, a learner's lead is more often luck in its own choices, so only a large one counts.
_PULL, _PULL_WITH_FEW_EVENTS, _ENOUGH_EVENTS = 8, 16, 100


@dataclass(frozen=True, eq=False)
class Member:
    """A fitted learner with its calibration, and its weight in the blend."""

    learner: Learner | Baseline
    calibration: Calibration
    weight: float = 0.0

    def raw_scores(self, features: Features, width: int) -> np.ndarray:
        """Return the learner's `(samples, width)` scores before calibration."""
        if isinstance(self.learner, Baseline):
            return widened(self.learner.score(features.cohort), width)
        return np.reshape(self.learner.score(features), (len(features), width))


def widened(scores: np.ndarray, width: int) -> np.ndarray:
    """Return a baseline's one score as the first of `width`. Calibration gives the others their level."""
    return np.pad(np.reshape(scores, (-1, 1)), [(0, 0), (0, width - 1)])


@dataclass(frozen=True, eq=False)
class Blend:
    """The weighted mean of the members' calibrated scores, and the last calibration, which every sample passes.

    Attributes:
        usual_inputs: Those that few training samples lacked. Only the network has learned to do without one, through
            input dropout, so for a sample that lacks one it has all of the weight.
        alone: The line that then takes the place of the network's own. The last calibration allows for the caution of
            a mean, which the network alone does not have.
    """

    members: Sequence[Member]
    calibration: Calibration
    usual_inputs: Sequence[str] = ()
    alone: Calibration | None = None

    @property
    def network(self) -> Member | None:
        return next((member for member in self.members if member.learner.takes == "tokens"), None)

    def lacking(self, features: Features) -> np.ndarray:
        """Mark the samples that the network scores alone."""
        lacking = np.zeros(len(features), bool)
        for name in self.usual_inputs if self.alone else ():
            lacking |= features.cohort.inputs[name].lengths == 0
        return lacking

    def scores(self, raw_scores: dict[Member, np.ndarray], lacking: np.ndarray) -> np.ndarray:
        """Blend the members' scores. Those of a member without weight may be left out, unless it is the network."""
        weighted = [member.weight * member.calibration(raw_scores[member]) for member in self.members if member.weight]
        scores = np.sum(weighted, axis=0)
        if self.alone and self.network:
            scores = np.where(lacking[:, None], self.alone(raw_scores[self.network]), scores)
        return self.calibration(scores)


def fit_blend(
    outcome: Outcome, labels: Labels, raw_scores: dict[Member, np.ndarray], usual_inputs: Sequence[str]
) -> Blend:
    """Weigh calibrated members by their scores of the validation samples."""
    if len(raw_scores) == 1:
        return Blend([replace(member, weight=1.0) for member in raw_scores], Calibration())
    scores = np.stack([member.calibration(raw) for member, raw in raw_scores.items()], axis=-1)
    weights = blend_weights(outcome, labels, scores, [member.learner.steadiness for member in raw_scores])
    members = [replace(member, weight=float(weight)) for member, weight in zip(raw_scores, weights, strict=True)]
    blend = Blend(members, outcome.calibrate(labels, scores @ weights), usual_inputs)
    if blend.network is None:
        return blend
    return replace(blend, alone=blend.network.calibration.before(blend.calibration))


def blend_weights(outcome: Outcome, labels: Labels, scores: np.ndarray, shares: Sequence[float]) -> np.ndarray:
    """Return non-negative weights, summing to 1, for `(samples, width, learners)` scores, drawn towards `shares`."""
    prior = np.array(shares) / sum(shares)
    strength = _PULL if outcome.rarer_class_size(labels) >= _ENOUGH_EVENTS else _PULL_WITH_FEW_EVENTS

    def objective(weights: np.ndarray) -> float:
        pull = strength * float(np.sum((weights - prior) ** 2))
        return (pull - outcome.log_likelihood(labels, scores @ weights)) / len(scores)

    weights = minimise(objective, prior, bounds=[(0, 1)] * len(prior), tol=1e-12)
    return weights / weights.sum() if weights.any() else prior
