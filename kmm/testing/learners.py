"""Conformance checks for learners and baselines."""

from collections.abc import Mapping
from copy import copy, deepcopy
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.metrics import roc_auc_score

from kmm.cohorts.cohort import Cohort, Labels
from kmm.cohorts.splits import Split
from kmm.evaluation.observed import happened
from kmm.features.preparation import Preparation, PreparedFeatures
from kmm.model.blend import widened
from kmm.model.fitting import fit_learner, new_learner
from kmm.model.resolution import resolve
from kmm.model.sourcing import with_outcome_settled
from kmm.recipe.component import Component
from kmm.recipe.creation import create
from kmm.recipe.recipe import Recipe
from kmm.roles.learner import Baseline, Learner, Scorer
from kmm.roles.outcome import Outcome
from kmm.testing.assertions import check, fresh, require, require_private, same, saved_and_read
from kmm.testing.cohorts import INPUTS, invented_cohort, with_only
from kmm.testing.examples import RARE_NUMBER, RARE_WORD

_ROWS = np.arange(600)
_MARKER = np.random.default_rng(0).normal(size=len(_ROWS))
_QUICK_TRAINING = {"epochs": 3, "batch_size": 16, "learning_rate": 0.02}
# Loose enough for the reduced precision that GPUs use for float32 products.
_TOLERANCE = 2e-3


def check_learner(
    learner: type[Learner | Baseline] | Learner | Baseline, /, outcome: Mapping[str, Any] | None = None, **settings: Any
) -> None:
    """Check a learner's or a baseline's shapes, learning, absent input, independence, saving, privacy and validation.

    It is fitted on invented patients with a table and a note, and scores them without their outcome. A baseline may
    read their column `score`. The learner and the outcome must be registered, since a recipe names them.

    Args:
        learner: The class, or an instance whose settings are copied.
        outcome: A recipe's `outcome` block, on the columns that `check_outcome` lists. By default a binary one.
        **settings: The learner's constructor's arguments.

    Raises:
        AssertionError: A check failed. The message names it.

    Example:
        >>> import kmm, kmm_baselines
        >>> kmm.testing.check_learner(kmm_baselines.Logistic)
        >>> survival = {"kind": "survival", "column": "status", "time": "time", "horizon": 5}
        >>> kmm.testing.check_learner(kmm_baselines.Cox, outcome=survival)
    """
    plugin = fresh(learner, Scorer, settings)
    with check(plugin, "declarations"):
        trial = _Trial(plugin, outcome or {"column": "event"})
    trial.run()


class _Trial:
    """A learner with the resolved recipe, outcome and preparers that a run would give it."""

    def __init__(self, plugin: Scorer, outcome: Mapping[str, Any]) -> None:
        self.plugin, self.component = plugin, Component.of(plugin)
        blocks = {"outcome": outcome, "inputs": INPUTS, "train": _QUICK_TRAINING, "evaluate": {"baselines": False}}
        recipe = Recipe.from_dict(blocks | {"learners": [self.component]})
        self.columns = (*create(recipe.target, Outcome).columns, *plugin.columns)
        self.cohort = with_only(invented_cohort(_MARKER, 3 * _MARKER), self.columns)
        recipe = with_outcome_settled(recipe, self.cohort)
        self.outcome = create(recipe.target, Outcome)
        self.labels = self.outcome.labels(self.cohort)
        self.outcome.fit(self.labels)
        self.recipe = resolve(recipe, self.cohort, self.labels)
        self.preparation = Preparation.fit(self.recipe, self.cohort, {})
        self.unfitted = new_learner(self.component, self.recipe)
        self.unfitted.check(self.cohort)
        if isinstance(self.unfitted, Learner):
            self.unfitted.rehearse(self._features(self.cohort.take(_ROWS[:8])))

    def run(self) -> None:
        plugin, learner, features = self.plugin, copy(self.unfitted), self._features(self.cohort)
        validation = _ROWS[400:]
        arrays = self._arrays(features)
        before = deepcopy(arrays)
        with check(plugin, "shapes"):
            splits = [Split(_ROWS[:400], validation), Split(_ROWS[:380], validation)]
            validated = fit_learner(learner, features, self.labels, self.outcome, splits).validation_scores
            require(isinstance(getattr(learner, "state", None), dict), "fit must set self.state to a dictionary.")
            state = deepcopy(learner.state)
            scores = self._score(learner, features)
            require(
                scores.shape == (len(_ROWS), self.outcome.width), f"score returns {scores.shape}, not (samples, width)."
            )
        with check(plugin, "shared features"):
            require(same(arrays, before), "it changes the features, which other learners read too. Copy them first.")
        with check(plugin, "scoring"):
            require(same(learner.state, state), "score changes its state.")
            require(same(self._score(learner, features), scores, _TOLERANCE), "a second call gives other scores.")
        with check(plugin, "predicting without the outcome"):
            new = with_only(self.cohort, plugin.columns)
            require(same(self._score_cohort(learner, new), scores, _TOLERANCE), "its scores depend on the outcome.")
        with check(plugin, "absent input"):
            self._check_absent(learner, new.take(_ROWS[:8]))
        with check(plugin, "independence from the batch"):
            for rows in (_ROWS[:1], _ROWS[1:2], _ROWS[2:3], _ROWS[::-1]):
                alike = same(self._score_cohort(learner, new.take(rows)), scores[rows], _TOLERANCE)
                require(alike, "a sample's score depends on the other samples, or on their order.")
        with check(plugin, "learning"):
            self._check_learning(validated, scores[validation], validation)
        with check(plugin, "saving"):
            restored = new_learner(self.component, self.recipe)
            restored.state = saved_and_read(learner.state)
            restored.check_state()
            alike = same(self._score_cohort(restored, new), scores, _TOLERANCE)
            require(alike, "a loaded learner scores otherwise. Keep all that it learns in self.state.")
        with check(plugin, "privacy"):
            # The outlier is the largest number of all, also once it is scaled.
            scaled = [float(array.max()) for array in before if array.dtype.kind == "f" and array.size]
            require_private(learner.state, [RARE_WORD], [RARE_NUMBER, max(scaled, default=RARE_NUMBER)])
        with check(plugin, "validation scores"):
            self._check_validation()
        with check(plugin, "refitting"):
            alike = same(self._score_cohort(learner, new), scores, _TOLERANCE)
            require(alike, "fitting a copy of it changed its scores. Let fit make a new self.state.")

    def _features(self, cohort: Cohort) -> PreparedFeatures:
        return PreparedFeatures(self.preparation, cohort)

    def _arrays(self, features: PreparedFeatures) -> list[Any]:
        """The arrays that it shares with other learners."""
        if self.plugin.takes == "tokens":
            return [array for prepared in features.tokens().values() for array in prepared.arrays.values()]
        return [block.matrix for block in features.blocks()]

    def _score(self, learner: Learner | Baseline, features: PreparedFeatures) -> np.ndarray:
        if isinstance(learner, Baseline):
            return widened(learner.score(features.cohort), self.outcome.width)
        return learner.score(features)

    def _score_cohort(self, learner: Learner | Baseline, cohort: Cohort) -> np.ndarray:
        return self._score(learner, self._features(cohort))

    def _check_absent(self, learner: Learner | Baseline, cohort: Cohort) -> None:
        absent = {name: records.where(np.zeros(len(records.frame), bool)) for name, records in cohort.inputs.items()}
        for lacking in (*({name: records} for name, records in absent.items()), absent):
            scores = self._score_cohort(learner, replace(cohort, inputs={**cohort.inputs, **lacking}))
            require(np.isfinite(scores).all(), f"a sample without {' and '.join(lacking)} gets NaN or infinity.")

    def _check_learning(self, validated: np.ndarray, scores: np.ndarray, rows: np.ndarray) -> None:
        auroc = max(self._aurocs(self.cohort, rows, scores))
        require(auroc > 0.7, f"its AUROC is {auroc:.2f} on a plain signal. A higher score must mean a higher risk.")
        labels = self.labels.take(rows)
        calibration = self.outcome.calibrate(labels, validated)
        expected, predictions = (self.outcome.predict(calibration(own)) for own in (validated, scores))
        for view in self.outcome.views(labels).values():
            unit = 1 if view.labels.amount is None else 2 * view.labels.amount.std()
            require(
                np.abs(view.risks(predictions) - view.risks(expected)).mean() < 0.04 * unit,
                "score is not on the scale of the validation scores, which calibrate it. Return the mean of the fits.",
            )

    def _check_validation(self) -> None:
        """In the large part alone the marker lowers the risk, which only a fit that saw that part can know."""
        small, large = _ROWS[:200], _ROWS[200:]
        cohort = with_only(invented_cohort(_MARKER, np.r_[2 * _MARKER[small], -4 * _MARKER[large]]), self.columns)
        splits = [Split(small, large), Split(large, small)]
        labels = self.outcome.labels(cohort)
        scores = fit_learner(
            copy(self.unfitted), self._features(cohort), labels, self.outcome, splits
        ).validation_scores
        require(
            np.mean(self._aurocs(cohort, large, scores[large])) < 0.65,
            "they come from a fit that saw those rows. Score each split's validation rows by that split's own fit.",
        )

    def _aurocs(self, cohort: Cohort, rows: np.ndarray, scores: np.ndarray) -> list[float]:
        """One for each of the outcome's views."""
        views = self.outcome.views(self.outcome.labels(cohort).take(rows)).values()
        return [roc_auc_score(_high(view.labels), view.risks(self.outcome.predict(scores))) for view in views]


def _high(labels: Labels) -> np.ndarray:
    return happened(labels) if labels.amount is None else labels.amount > np.median(labels.amount)
