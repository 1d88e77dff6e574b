"""The units of a run's work. Each follows from its arguments alone, and may be done in any order."""

from __future__ import annotations

from kmm.base.snapshots import Snapshots
from kmm.base.state import State
from kmm.base.terminal import log
from kmm.model.fitting import Fitted
from kmm.model.model import Model
from kmm.runs import scoring
from kmm.runs.training import Training
from kmm.runs.tuning import tuned


def fit_side(training: Training, fold: int | None, saved: Snapshots) -> tuple[Training, Fitted, State]:
    """Tune, if the recipe says so, and fit a fold's model or, with `None`, that of all samples.

    Returns:
        The training under the chosen settings, what it fitted, and what the report states of that.
    """
    checked = training.checked
    log.info("%s: %s, %d samples", checked.recipe.name, ", ".join(saved.place), len(checked.training_side(fold)[0]))
    training, trials = tuned(training, fold, saved)
    fitted = training.fit(fold, saved)
    return training, fitted, {"trials": trials, "epochs": fitted.epochs, "checkpoints": training.checkpoints}


def score_fold(training: Training, fold: int, saved: Snapshots) -> tuple[Model, State]:
    """Fit a fold's model, and score its held-out samples."""
    training, fitted, state = fit_side(training, fold, saved)
    folds, labels = training.checked.folds, training.checked.labels
    with training.watch.stage("evaluate"):
        rows = folds.test(fold)
        state |= scoring.score(fitted.model, fitted.baselines, training.cohort, labels, rows, len(folds))
    return fitted.model, state
