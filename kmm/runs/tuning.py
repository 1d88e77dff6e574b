"""Searching a recipe's settings inside one training side."""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from kmm.base.cache import digest
from kmm.base.errors import KmmError
from kmm.base.snapshots import Snapshots
from kmm.base.terminal import log, progress
from kmm.cohorts.splits import validation_splits
from kmm.recipe.merging import value_at
from kmm.recipe.tuning import Span
from kmm.runs.checking import Checked, SharedWork
from kmm.runs.training import Training

# Keeps the trials' seed apart from every repeat's.
_OTHER_SEED = 1_000_003


class Trial(NamedTuple):
    """Settings by their dotted keys, and the model's mean loss on validation samples; or `None`, and why it failed."""

    settings: Mapping[str, Any]
    loss: float | None
    failure: str = ""


def best(trials: list[Trial]) -> Trial:
    """Return the trial with the least loss, and of equals the first."""
    return min(trials, key=lambda trial: math.inf if trial.loss is None else trial.loss)


def tuned(training: Training, fold: int | None, saved: Snapshots) -> tuple[Training, list[Trial]]:
    """Return the training with the settings that validate best on this fold's training side, and all trials.

    Without a `tune` block, it is the one that was given.
    """
    if training.checked.recipe.tune is None:
        return training, []
    with training.watch.stage("tune"):
        trials = _search(training.checked, fold, saved)
    if (chosen := best(trials)).loss is None:
        raise KmmError(f"tune: every trial failed. The first did so with: {chosen.failure}")
    return training.on(training.checked.with_settings(chosen.settings)), trials


def run_trial(
    checked: Checked, fold: int | None, settings: Mapping[str, Any], saved: Snapshots, earlier: SharedWork
) -> Trial:
    """Fit the model with these settings. `earlier` keeps what this side's other trials have fitted, to save time.

    The best of many trials has been lucky with its seed and its validation patients, so a calibration fitted there
    would trust it too far. Trials therefore have their own seed and divide the training rows anew. Patients who only
    validate the final fit take no part.
    """
    rows, splits = checked.training_side(fold)
    rows = rows[np.unique(np.concatenate([split.train for split in splits]))]
    patients, labels = checked.cohort.patients[rows], checked.labels.take(rows)
    seed = (checked.recipe.train.seed + _OTHER_SEED) % 2**31
    try:
        training = Training(checked.with_settings({**settings, "train.seed": seed}), shared=earlier)
        splits = validation_splits(patients, labels, training.checked.recipe.train, np.zeros(len(rows), bool))
        same_network = all(place.startswith("learners.") for place in settings)
        side = replace(training.side_of(rows, splits), same_network=same_network)
        fitted = training.fitter.fit(side, saved, with_baselines=False)
    except KmmError as error:
        log.warning("A trial failed, and is passed over: %s", error)
        return Trial(settings, None, str(error))
    total = fitted.model.outcome.log_likelihood(labels.take(side.validation_rows), fitted.validation_scores)
    return Trial(settings, -total / len(side.validation_rows))


def _search(checked: Checked, fold: int | None, saved: Snapshots) -> list[Trial]:
    """The sampler is seeded, so a run that resumes tells it the saved losses and is asked the same again."""
    import optuna

    recipe = checked.recipe
    assert recipe.tune is not None
    space, count = recipe.tune.space, recipe.tune.trials
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    sampler = optuna.samplers.TPESampler(n_startup_trials=min(10, 1 + count // 2), seed=recipe.train.seed)
    study = optuna.create_study(sampler=sampler)
    if all(span.choices for span in space.values()) and math.prod(len(own.choices) for own in space.values()) <= count:
        first = [dict(zip(space, picks, strict=True)) for picks in itertools.product(*map(_numbers, space.values()))]
        count = len(first)
    else:
        first = [_as_written(recipe.to_dict(), space)]
    for parameters in first:
        study.enqueue_trial(parameters)

    trials: dict[str, Trial] = {}
    earlier = SharedWork()
    for _ in progress(range(count), "tuning", unit="trial"):
        asked = study.ask()
        settings = {place: _suggest(asked, place, span) for place, span in space.items()}
        if (key := digest(settings)[:12]) not in trials:
            place = saved.at(f"trial {len(trials)} {key}")
            if (state := place.read()) is None:
                state = run_trial(checked, fold, settings, place, earlier)._asdict()
                place.write(state)
            trials[key] = Trial(**state)
        loss = trials[key].loss
        study.tell(asked, math.inf if loss is None else loss)
    return list(trials.values())


def _numbers(span: Span) -> range:
    """Optuna knows a choice by its number, since a choice may be a list or a map."""
    return range(len(span.choices or ()))


def _as_written(document: Mapping[str, Any], space: Mapping[str, Span]) -> dict[str, Any]:
    """The recipe's own values, where the space has them. They make the first trial."""
    parameters = {}
    for place, span in space.items():
        own = value_at(document, place)
        if span.choices and own in span.choices:
            parameters[place] = span.choices.index(own)
        elif span.low is not None and span.high is not None and own is not None and span.low <= own <= span.high:
            parameters[place] = own
    return parameters


def _suggest(asked: Any, place: str, span: Span) -> Any:
    if span.choices:
        return span.choices[asked.suggest_categorical(place, _numbers(span))]
    if isinstance(span.low, int):
        return asked.suggest_int(place, span.low, span.high, log=span.log)
    value = asked.suggest_float(place, span.low, span.high, log=span.log)
    return float(np.clip(float(f"{value:.3g}"), span.low, span.high))
