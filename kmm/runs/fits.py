"""The jobs of a run: a fold, the model of all samples, and a trial. Any process may do any of them, in any order."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from kmm.base.cache import digest
from kmm.base.errors import KmmError
from kmm.base.snapshots import Snapshots
from kmm.base.state import State
from kmm.base.terminal import Stopwatch, log
from kmm.cohorts.splits import validation_splits
from kmm.jobs.job import Kept
from kmm.model.model import Model
from kmm.network import devices
from kmm.runs import scoring
from kmm.runs.checking import SharedWork
from kmm.runs.training import Ready, Training


class Done(NamedTuple):
    """What a job gives: its result, the seconds of its stages, and its model if that was asked for."""

    state: State
    seconds: Mapping[str, float]
    model: Model | None = None


class Trial(NamedTuple):
    """Settings by their dotted keys, and the model's mean loss on validation samples; or `None`, and why it failed."""

    settings: Mapping[str, Any]
    loss: float | None
    failure: str = ""

    @classmethod
    def failed(cls, settings: Mapping[str, Any], error: KmmError) -> Trial:
        log.warning("A trial failed, and is passed over: %s", error)
        return cls(settings, None, str(error))


def fit_side(
    ready: Ready, fold: int | None, saved: Snapshots, kept: Kept, in_study: bool = False, with_model: bool = False
) -> Done:
    """Fit a fold's model and score its held-out samples or, with `None`, fit the model of all samples."""
    checked, watch = ready.checked, kept.setdefault("watch", Stopwatch())
    watch.stages = {}
    training = Training(ready, watch, kept.setdefault("study", SharedWork()) if in_study else None)
    training.fitter = _latest(kept, "fitter", digest(checked.recipe.to_dict()), lambda: training.fitter)
    with devices.crowding(ready.crowded):
        fitted = training.fit(fold, saved, for_use=with_model)
    state = {"epochs": fitted.epochs, "checkpoints": ready.checkpoints, "devices": devices.current().describe()}
    if fold is not None:
        with watch.stage("evaluate"):
            rows, folds = checked.folds.test(fold), len(checked.folds)
            state |= scoring.score(fitted.model, fitted.baselines, ready.cohort, checked.labels, rows, folds)
    return Done(state, watch.stages, fitted.model if with_model else None)


def run_trial(
    ready: Ready, rows: np.ndarray, settings: Mapping[str, Any], search: str, saved: Snapshots, kept: Kept
) -> Done:
    """Fit the model, which has these settings, on `rows`. The trials of one `search` share what they have fitted."""
    checked, watch = ready.checked, Stopwatch()
    patients, labels = checked.cohort.patients[rows], checked.labels.take(rows)
    try:
        training = Training(ready, shared=_latest(kept, "search", search, SharedWork))
        splits = validation_splits(patients, labels, checked.recipe.train, np.zeros(len(rows), bool))
        same_network = all(place.startswith("learners.") for place in settings)
        side = replace(training.side_of(rows, splits), same_network=same_network)
        with devices.crowding(ready.crowded):
            fitted = training.fitter.fit(side, saved, with_baselines=False)
    except KmmError as error:
        trial = Trial.failed(settings, error)
    else:
        total = fitted.model.outcome.log_likelihood(labels.take(side.validation_rows), fitted.validation_scores)
        trial = Trial(settings, -total / len(side.validation_rows))
    return Done(trial._asdict(), {"tune": watch.seconds})


def _latest(kept: Kept, what: str, key: str, make: Callable[[], Any]) -> Any:
    """Only one of each is kept, since it may hold compiled networks."""
    if key not in kept.get(what, {}):
        kept[what] = {key: make()}
    return kept[what][key]
