"""Recalibrating a fitted model on a new site's patients."""

from __future__ import annotations

from copy import deepcopy
from dataclasses import replace

import numpy as np

from kmm.cohorts.cohort import Labels
from kmm.evaluation.observed import Observed
from kmm.model.fitting import choose_thresholds
from kmm.model.model import Model
from kmm.roles.calibration import Calibration

# With fewer events, the error of a new slope would outweigh most faults that it could mend.
EVENTS_FOR_A_SLOPE = 100


def allows_slope(model: Model, labels: Labels) -> bool:
    """Classes share one slope, and so do horizons. Each of several labels has its own, so each needs the events."""
    outcome = model.outcome
    if labels.amount is not None or outcome.class_columns or outcome.first_view_leads:
        return outcome.rarer_class_size(labels) >= EVENTS_FOR_A_SLOPE
    each = [Observed(view.labels) for view in outcome.views(labels).values()]
    return all(min(own.event.sum(), (own.known & ~own.event).sum()) >= EVENTS_FOR_A_SLOPE for own in each)


def recalibrated(model: Model, labels: Labels, scores: np.ndarray, with_slope: bool) -> tuple[Model, Calibration]:
    """Return the model under which its own `scores` fit these labels best, and the line that moves them there."""
    outcome = deepcopy(model.outcome)
    line = outcome.calibrate(labels, scores) if with_slope else outcome.relevel(labels, scores)
    if with_slope:
        outcome.finish(labels, line(scores))
    blend = replace(model.blend, calibration=model.blend.calibration.then(line))
    thresholds = choose_thresholds(model.recipe, outcome, labels, outcome.predict(line(scores)), labels)
    return replace(model, outcome=outcome, blend=blend, thresholds=thresholds, file=None), line
