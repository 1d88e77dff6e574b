"""Searching a recipe's settings inside one training side."""

from __future__ import annotations

import itertools
import math
import uuid
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from kmm.base.cache import digest
from kmm.base.errors import KmmError
from kmm.base.snapshots import Snapshots
from kmm.base.state import State
from kmm.base.terminal import Stopwatch
from kmm.jobs.job import Job, Plan
from kmm.recipe.merging import value_at
from kmm.recipe.tuning import Span
from kmm.runs.fits import Done, Trial, run_trial
from kmm.runs.training import Ready

# Keeps the trials' seed apart from every repeat's.
_OTHER_SEED = 1_000_003
# So many guided trials are chosen at once, and may run at once. It is fixed, so that no result depends on the jobs.
_ROUND = 4


def best(trials: list[Trial]) -> Trial:
    """Return the trial with the least loss, and of equals the first."""
    return min(trials, key=lambda trial: math.inf if trial.loss is None else trial.loss)


def tuned(ready: Ready, fold: int | None, saved: Snapshots, watch: Stopwatch) -> Plan[tuple[Ready, list[Trial]]]:
    """Return the data under the settings that validate best on this fold's training side, and all trials.

    Without a `tune` block, they are those that were given.
    """
    if ready.checked.recipe.tune is None:
        return ready, []
    trials = yield from _Search(ready, fold, saved, watch).plan()
    if (chosen := best(trials)).loss is None:
        raise KmmError(f"tune: every trial failed. The first did so with: {chosen.failure}")
    return ready.with_settings(chosen.settings), trials


class _Search:
    """The sampler is seeded, so a run that resumes tells it the saved losses and is asked the same again.

    The best of many trials has been lucky with its seed and its validation patients, so a calibration fitted there
    would trust it too far. Trials therefore have their own seed and divide the training rows anew. Patients who only
    validate the final fit take no part.
    """

    def __init__(self, ready: Ready, fold: int | None, saved: Snapshots, watch: Stopwatch) -> None:
        self._ready, self._recipe, self._saved, self._watch = ready, ready.checked.recipe, saved, watch
        rows, splits = ready.checked.training_side(fold)
        self._rows = rows[np.unique(np.concatenate([split.train for split in splits]))]
        self._name = uuid.uuid4().hex
        self._trials: dict[str, Trial] = {}

    def plan(self) -> Plan[list[Trial]]:
        import optuna

        assert self._recipe.tune is not None
        space, count = self._recipe.tune.space, self._recipe.tune.trials
        unguided = min(10, 1 + count // 2)
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        study = optuna.create_study(
            sampler=optuna.samplers.TPESampler(n_startup_trials=unguided, seed=self._recipe.train.seed)
        )
        if math.prod(len(span.choices) if span.choices else math.inf for span in space.values()) <= count:
            first = [
                dict(zip(space, picks, strict=True)) for picks in itertools.product(*map(_numbers, space.values()))
            ]
            count = unguided = len(first)
        else:
            first = [_as_written(self._recipe.to_dict(), space)]
        for parameters in first:
            study.enqueue_trial(parameters)

        for start, end in itertools.pairwise([0, *range(unguided, count, _ROUND), count]):
            asked = []
            for _ in range(start, end):
                one = study.ask()
                asked.append((one, {place: _suggest(one, place, span) for place, span in space.items()}))
            yield from self._try([settings for _, settings in asked])
            for one, settings in asked:
                loss = self._trials[_key(settings)].loss
                study.tell(one, math.inf if loss is None else loss)
        return list(self._trials.values())

    def _try(self, each: list[dict[str, Any]]) -> Plan[None]:
        """Add a trial for each of these settings that has none."""
        jobs, seed = {}, (self._recipe.train.seed + _OTHER_SEED) % 2**31
        for settings in each:
            if (key := _key(settings)) in self._trials:
                continue
            number, self._trials[key] = len(self._trials), Trial(settings, None)
            try:
                ready = self._ready.with_settings({**settings, "train.seed": seed})
            except KmmError as error:
                self._trials[key] = Trial.failed(settings, error)
                continue
            jobs[key] = Job(
                title=f"{self._recipe.name}: {', '.join(self._saved.at(f'trial {number}').place)}",
                work=partial(run_trial, ready, self._rows, settings, self._name),
                saved=self._saved.at(f"trial {number} {key}"),
                kin=self._saved.place,
                receive=self._receive,
            )
        states = yield list(jobs.values())
        self._trials |= {key: Trial(**state) for key, state in zip(jobs, states, strict=True)}

    def _receive(self, done: Done) -> State:
        self._watch.add(done.seconds)
        return done.state


def _key(settings: Mapping[str, Any]) -> str:
    return digest(settings)[:12]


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
