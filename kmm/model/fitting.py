"""The whole procedure on one training side: prepare, fit the learners, calibrate, blend, choose the thresholds."""

from __future__ import annotations

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from kmm.base.archive import encoded
from kmm.base.cache import digest
from kmm.base.errors import KmmError
from kmm.base.snapshots import Snapshots
from kmm.base.terminal import Stopwatch
from kmm.cohorts.cohort import Cohort, Labels
from kmm.cohorts.expectations import learn_expectations
from kmm.cohorts.profile import profile
from kmm.cohorts.splits import Split
from kmm.evaluation.threshold import choose_threshold
from kmm.evaluation.view import Predictions
from kmm.features.chain import chains_of
from kmm.features.extraction import Checkpoints
from kmm.features.preparation import FittedPreparers, Preparation, PreparedFeatures
from kmm.model.blend import Member, fit_blend, widened
from kmm.model.model import Model
from kmm.recipe.component import Component, plain
from kmm.recipe.creation import create
from kmm.recipe.recipe import Recipe
from kmm.roles.calibration import Calibration
from kmm.roles.features import Features
from kmm.roles.learner import Baseline, Epoch, Learner
from kmm.roles.outcome import Outcome

_RARELY_ABSENT = 0.05


class FittedLearner(NamedTuple):
    """A learner, and each validation sample's mean score over its fits that did not train on that sample."""

    learner: Learner | Baseline
    validation_scores: np.ndarray


@dataclass(frozen=True, eq=False)
class TrainingSide:
    """The samples that a model is fitted on, none of them held out.

    Attributes:
        splits: How they divide for validation, once for each bag.
        preparers, learners: What has been fitted on them so far. A study's variants share these.
        same_network: Whether all who share them have the same network, which `learners` then keeps too.
    """

    cohort: Cohort
    labels: Labels
    splits: Sequence[Split]
    preparers: FittedPreparers = field(default_factory=dict)
    learners: dict[str, FittedLearner] = field(default_factory=dict)
    same_network: bool = False

    @property
    def training_rows(self) -> np.ndarray:
        return np.unique(np.concatenate([split.train for split in self.splits]))

    @property
    def validation_rows(self) -> np.ndarray:
        return np.unique(np.concatenate([split.validation for split in self.splits]))


class Fitted(NamedTuple):
    """A model, the baselines that are only compared with it, its learners' epochs, and its validation scores."""

    model: Model
    baselines: list[Member]
    epochs: list[Epoch]
    validation_scores: np.ndarray


class Fitter:
    """A resolved recipe's way of fitting. Its learners keep what they compile from one training side to the next."""

    def __init__(self, recipe: Recipe, checkpoints: Checkpoints, watch: Stopwatch | None = None) -> None:
        assert recipe.learners is not None
        self._recipe, self._checkpoints, self._watch = recipe, checkpoints, watch or Stopwatch()
        self._parts = recipe.learners
        self._unfitted = {part: new_learner(part, recipe) for part in (*recipe.learners, *recipe.baselines)}

    def prepare(self, side: TrainingSide) -> tuple[Outcome, Preparation]:
        """Fit the outcome and the preparers on the training rows."""
        outcome = create(self._recipe.target, Outcome)
        outcome.fit(side.labels.take(side.training_rows))
        return outcome, Preparation.fit(self._recipe, side.cohort.take(side.training_rows), side.preparers)

    def fit(self, side: TrainingSide, snapshots: Snapshots, with_baselines: bool) -> Fitted:
        """The model can score a cohort. To be saved, or to read new data, it must first be `described`."""
        recipe, labels = self._recipe, side.labels.take(side.validation_rows)
        with self._watch.stage("prepare"):
            outcome, preparation = self.prepare(side)
        features = PreparedFeatures(preparation, side.cohort)
        parts, baselines = {}, []
        for component in self._unfitted if with_baselines else self._parts:
            learner, scores = self._fit_learner(component, features, outcome, side, snapshots)
            encoded(learner.state, learner.plugin_name)  # so that no run trains every fold and then cannot save
            as_trained = learner.takes == "tokens" and not recipe.train.calibrate
            member = Member(learner, Calibration() if as_trained else outcome.calibrate(labels, scores))
            if component in self._parts:
                parts[member] = scores
            else:
                baselines.append(member)

        absent = {name: np.mean(side.cohort.inputs[name].lengths[side.training_rows] == 0) for name in recipe.inputs}
        usual_inputs = [name for name, share in absent.items() if share < _RARELY_ABSENT]
        blend = fit_blend(outcome, labels, parts, usual_inputs)
        raw_scores = dict(zip(blend.members, parts.values(), strict=True))
        blended = blend.scores(raw_scores, blend.lacking(features)[side.validation_rows])
        outcome.finish(labels, blended)
        predictions = outcome.predict(blended)
        model = Model(
            recipe=recipe,
            outcome=outcome,
            preparation=preparation,
            blend=blend,
            thresholds=choose_thresholds(recipe, outcome, labels, predictions, side.labels),
            profile={},
            expectations={},
            checkpoints=self._checkpoints,
            simulated=side.cohort.simulated,
        )
        learners = [member.learner for member in (*parts, *baselines) if isinstance(member.learner, Learner)]
        return Fitted(model, baselines, [epoch for learner in learners for epoch in learner.epochs], blended)

    def _fit_learner(
        self, component: Component, features: Features, outcome: Outcome, side: TrainingSide, snapshots: Snapshots
    ) -> FittedLearner:
        learner = copy(self._unfitted[component])
        if isinstance(learner, Learner):
            learner.snapshots = snapshots
        if learner.takes == "tokens" and not side.same_network:
            with self._watch.stage("train"):
                return fit_learner(learner, features, side.labels, outcome, side.splits)
        key = digest([self._rows_recipe(), plain(component)])
        if key not in side.learners:
            # Bags that share supplied validation samples differ only in their seed, which only the network has.
            distinct = list({split.validation.tobytes(): split for split in side.splits}.values())
            with self._watch.stage("baselines"):
                side.learners[key] = fit_learner(learner, features, side.labels, outcome, distinct)
        return side.learners[key]

    def _rows_recipe(self) -> object:
        """All of the recipe that decides the rows of features."""
        return {
            name: self._recipe.inputs[name].to_plain() | {"encode": plain(chain.pretrained)}
            for name, chain in chains_of(self._recipe).items()
        }


def described(model: Model, side: TrainingSide) -> Model:
    """Add what the model knows of its training samples, which one that only scores a fold or a trial does without."""
    summaries = profile(side.cohort.take(side.training_rows), model.recipe.inputs)
    return replace(model, profile=summaries, expectations=learn_expectations(model.recipe, side.cohort))


def choose_thresholds(
    recipe: Recipe, outcome: Outcome, labels: Labels, predictions: Predictions, training_side: Labels
) -> dict[str, float]:
    """Return the threshold of each view of an event. `labels` and `predictions` are the validation samples'."""
    rule, whole_side = recipe.evaluate.threshold, outcome.views(training_side)
    return {
        name: choose_threshold(rule, view.labels, view.risks(predictions), whole_side[name].labels)
        for name, view in outcome.views(labels).items()
        if view.labels.amount is None
    }


def new_learner(component: Component, recipe: Recipe) -> Learner | Baseline:
    """Return an unfitted learner or baseline of a resolved recipe."""
    learner: Learner | Baseline = create(component, "learner")
    if isinstance(learner, Learner):
        learner.follow(recipe)
    return learner


def fit_learner(
    learner: Learner | Baseline, features: Features, labels: Labels, outcome: Outcome, splits: Sequence[Split]
) -> FittedLearner:
    """Fit a learner, and pool its splits' validation scores in the order of the rows."""
    if isinstance(learner, Baseline):
        by_split = [widened(scores, outcome.width) for scores in learner.fit(features.cohort, labels, outcome, splits)]
    else:
        by_split = learner.fit(features, labels, outcome, splits)
    if [np.size(scores) for scores in by_split] != [len(split.validation) * outcome.width for split in splits]:
        raise KmmError(
            f"{learner.plugin_name}.fit must return, for each split, a (validation samples, {outcome.width}) array."
        )
    scores = np.concatenate([np.reshape(scores, (-1, outcome.width)) for scores in by_split])
    if not np.isfinite(scores).all():
        raise KmmError(f"{learner.plugin_name}.fit gave a score that is missing or infinite.")
    _, sample, fits = np.unique(
        np.concatenate([split.validation for split in splits]), return_inverse=True, return_counts=True
    )
    return FittedLearner(learner, np.stack([np.bincount(sample, column) / fits for column in scores.T], axis=1))
