"""Conformance checks for outcomes."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.optimize import minimize

from kmm.base.errors import KmmError
from kmm.cohorts.cohort import Cohort, Labels
from kmm.evaluation.observed import Observed
from kmm.evaluation.view import Predictions, View
from kmm.roles.objective import shares_of
from kmm.roles.outcome import Outcome
from kmm.testing.assertions import check, fresh, require, require_private, same, saved_and_read, unchanged
from kmm.testing.cohorts import invented_cohort, with_only
from kmm.testing.examples import RARE_NUMBER, RARE_WORD

_HIGH_RISK = np.arange(6000) % 2 == 0
_LARGEST_ERROR = 0.03


def check_outcome(outcome: type[Outcome] | Outcome, /, **settings: Any) -> None:
    """Check an outcome's labels, shapes, independence from the batch, saving, privacy, calibration and loss.

    Its settings name columns of invented patients: `event` (0 or 1), `grade` (mild, moderate or severe), `amount`, and
    `status` (0 or 1) or `cause` (0, 1 or 2) with `time` (up to 12 years). It need not be registered. Keras is imported
    only for the last check, that the loss is the same there as in NumPy.

    Args:
        outcome: The class, or an instance whose settings are copied.
        **settings: Its constructor's arguments.

    Raises:
        AssertionError: A check failed. The message names it.

    Example:
        >>> import kmm, kmm_outcomes
        >>> kmm.testing.check_outcome(kmm_outcomes.Survival, column="status", time="time", horizon=5)
    """
    unsettled = fresh(outcome, Outcome, settings)
    with check(unsettled, "declarations"):
        log_odds = np.where(_HIGH_RISK, 1.0, -1.0)
        cohort = with_only(invented_cohort(log_odds, log_odds), unsettled.columns)
        given = {name: value for name, value in unsettled.given_settings().items() if value is not None}
        settled = saved_and_read(dict(unsettled.settle(cohort))) | given
        fitted = fresh(unsettled, Outcome, settled)
        require(fitted.width >= 1, "width must be at least 1 once its settings are settled.")
    with check(fitted, "labels"):
        labels = fitted.labels(cohort)
        _check_labels(fitted, cohort, labels)
    with check(fitted, "missing outcomes"):
        _check_missing(fitted, cohort)
    scores = np.random.default_rng(0).normal(size=(len(labels), fitted.width))
    with check(fitted, "shapes"):
        fitted.fit(labels)
        with unchanged(fitted.state, "only fit may change its state."):
            _check_shapes(fitted, labels, scores)
    with check(fitted, "extreme scores"):
        _check_extremes(fitted, labels, scores)
    with check(fitted, "independence from the batch"):
        _check_independence(fitted, labels, scores)
    with check(fitted, "saving"):
        restored = fresh(unsettled, Outcome, settled)
        restored.state = saved_and_read(fitted.state)
        require(
            same(restored.predict(scores), fitted.predict(scores), 1e-6),
            "a loaded outcome, which has seen no labels, predicts otherwise. Keep all that it learns in self.state.",
        )
    with check(fitted, "privacy"):
        require_private([settled, fitted.state], [RARE_WORD], [RARE_NUMBER])
    with check(fitted, "calibration"):
        _check_calibration(fitted, labels)
    with check(fitted, "objectives"):
        _check_objectives(fitted, labels.take(np.arange(300)), scores[:300])
    with check(fitted, "the loss in Keras"):
        _check_keras_loss(fitted, labels, scores)


def _check_labels(outcome: Outcome, cohort: Cohort, labels: Labels) -> None:
    require(isinstance(labels, Labels), "labels must return a kmm.Labels.")
    event = labels.event
    numbered = isinstance(event, np.ndarray) and event.shape == (len(cohort),) and event.dtype.kind in "iu"
    require(numbered and event.min() >= 0, "Labels.event must be an array with an integer from 0 for each sample.")
    # New data may come in another order, and lack a class.
    for rows in (np.arange(len(cohort))[::-1], np.flatnonzero(event != event.min()) if event.any() else np.arange(9)):
        require(
            same(outcome.labels(cohort.take(rows)).event, event[rows]),
            "a sample's label depends on the other samples. Return the classes from settle, and number them by that.",
        )


def _check_missing(outcome: Outcome, cohort: Cohort) -> None:
    gapped = cohort.attributes.copy()
    gapped.iloc[1] = np.nan
    with suppress(KmmError):
        views = outcome.views(outcome.labels(replace(cohort, attributes=gapped))).values()
        require(
            all(view.labels.known is not None and not view.labels.known[1] for view in views),
            "labels must raise KmmError for a sample whose outcome is missing, or its views mark it as not known.",
        )


def _check_shapes(outcome: Outcome, labels: Labels, scores: np.ndarray) -> None:
    size, targets = len(labels), outcome.targets(labels)
    require(
        targets.ndim == 2 and len(targets) == size and targets.dtype == np.float32,
        "targets must return a float32 (samples, columns) array.",
    )
    if outcome.takes_class_weight and outcome.width == 1:
        require(
            same(targets[:, 0] > 0, labels.event > 0),
            "column 0 of the targets must be the event, or else takes_class_weight must be False.",
        )
    require(outcome.targets_given(labels, labels, scores).shape == targets.shape, "targets_given must match targets.")
    shape = np.shape(outcome.loss(targets, scores, np))
    require(shape == (size, 1), f"loss returns {shape}, not (samples, 1).")
    predictions = outcome.predict(scores)
    for name, column in predictions.items():
        require(
            np.shape(column) == (size,), f"the prediction {name!r} has the shape {np.shape(column)}, not (samples,)."
        )
        require(name not in ("id", "patient", "fold", "spread", "flags"), f"kmm has its own column {name!r}.")
    views = outcome.views(labels)
    require(views, "views must return at least one view.")
    for name, view in views.items():
        require(
            set(view.columns) <= set(predictions),
            f"the view {name!r} needs the columns {view.columns!r}, but predict gives {tuple(predictions)!r}.",
        )
        yes_or_no = len(view.labels) == size and np.isin(view.labels.event, (0, 1)).all()
        require(yes_or_no, f"the view {name!r} must have an event of 0 or 1 for each sample.")


def _check_extremes(outcome: Outcome, labels: Labels, scores: np.ndarray) -> None:
    for name, view in outcome.views(labels).items():
        risks = view.risks(outcome.predict(10 * scores))
        possible = (risks >= 0) & (risks <= 1 + 1e-6) if view.labels.amount is None else np.isfinite(risks)
        require(possible.all(), f"the view {name!r} has a risk that is not from 0 to 1, or an infinite amount.")
    losses = outcome.loss(outcome.targets(labels), (10 * scores).clip(-15, 15).astype(np.float32), np)
    require(np.isfinite(losses).all(), "the loss is NaN or infinite for a score between -15 and 15.")


def _check_independence(outcome: Outcome, labels: Labels, scores: np.ndarray) -> None:
    targets, predictions = outcome.targets(labels), outcome.predict(scores)
    losses = outcome.loss(targets, scores, np)
    for rows in (np.array([0]), np.array([1]), np.arange(50)[::-1]):
        expected = {name: column[rows] for name, column in predictions.items()}
        require(same(outcome.predict(scores[rows]), expected, 1e-6), "a prediction depends on the other samples.")
        require(
            same(outcome.loss(targets[rows], scores[rows], np), losses[rows], 1e-6), "a loss depends on other samples."
        )


def _check_calibration(outcome: Outcome, labels: Labels) -> None:
    """Give two groups the scores that training would, calibrate them, and compare each risk with what happened."""
    groups, targets = {"high": _HIGH_RISK, "low": ~_HIGH_RISK}, outcome.targets(labels)
    scores = np.zeros((len(labels), outcome.width))
    for members in groups.values():
        scores[members] = _best_score(outcome, targets[members])
    scores = outcome.calibrate(labels, scores)(scores)
    outcome.finish(labels, scores)
    predictions = outcome.predict(scores)
    for name, view in outcome.views(labels).items():
        for group, members in groups.items():
            if view.labels.amount is not None:
                _check_interval(view, predictions, members)
                continue
            observed = Observed(view.labels.take(np.flatnonzero(members)))
            true_risk, risk = observed.mean(observed.event).value, view.risks(predictions)[members].mean()
            require(
                abs(risk - true_risk) < _LARGEST_ERROR,
                f"patients at {group} risk get {risk:.2f} for {name or 'the event'}, which {true_risk:.2f} of them "
                "had. The loss must favour scores that predict well, and log_likelihood must be a true likelihood.",
            )


def _check_interval(view: View, predictions: Predictions, members: np.ndarray) -> None:
    if view.interval is not None:
        low, high = (predictions[column] for column in view.interval)
        covered = np.mean((low <= view.labels.amount) & (view.labels.amount <= high), where=members)
        require(abs(covered - 0.9) < _LARGEST_ERROR, f"its 90% interval holds {covered:.0%} of one group's amounts.")


def _check_objectives(outcome: Outcome, labels: Labels, scores: np.ndarray) -> None:
    objectives = outcome.objectives(labels)
    require(sum(objective.width for objective in objectives) == outcome.width, "their widths must add up to width.")
    for objective, own in shares_of(objectives, scores):
        slopes, step = objective.loss(own)[1], 1e-4 * np.random.default_rng(1).normal(size=own.shape)
        change = (objective.loss(own + step)[0] - objective.loss(own - step)[0]) / 2
        require(np.isclose(change, np.sum(slopes * step), rtol=0.01), "an objective's slopes are not its loss's.")
        require(np.all(objective.curvatures(own, slopes) > -1e-9), "an objective has a negative curvature.")


def _best_score(outcome: Outcome, targets: np.ndarray) -> np.ndarray:
    def mean_loss(score: np.ndarray) -> float:
        return float(np.mean(outcome.loss(targets, np.tile(score, (len(targets), 1)), np)))

    return minimize(mean_loss, np.zeros(outcome.width), bounds=[(-10, 10)] * outcome.width).x


def _check_keras_loss(outcome: Outcome, labels: Labels, scores: np.ndarray) -> None:
    from kmm.network.encoder import keras  # slow, and needed by no other check

    targets, scores, ops = outcome.targets(labels), scores.astype(np.float32), keras.ops
    # Symbolic tensors refuse NumPy's functions, as a compiled training step does.
    outcome.loss(keras.Input(targets.shape[1:]), keras.Input(scores.shape[1:]), ops)
    losses = ops.convert_to_numpy(outcome.loss(ops.convert_to_tensor(targets), ops.convert_to_tensor(scores), ops))
    require(same(losses, outcome.loss(targets, scores, np), 1e-3), "the loss differs between keras.ops and NumPy.")
