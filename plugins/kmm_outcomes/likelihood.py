"""What the outcomes' likelihoods share."""

from typing import Any

import numpy as np

import kmm
from kmm.toolkit.outcomes import Calibration, calibrate_by, shares_of


class ByObjectives(kmm.Outcome):
    """An outcome whose `objectives` are its likelihood, so that their slopes can speed up its calibration."""

    takes_class_weight = False

    def log_likelihood(self, labels: kmm.Labels, scores: np.ndarray) -> float:
        return -sum(objective.loss(own)[0] for objective, own in shares_of(self.objectives(labels), scores))

    def calibrate(self, labels: kmm.Labels, scores: np.ndarray) -> Calibration:
        return calibrate_by(self.objectives(labels), scores)


def softplus(values: Any, ops: Any) -> Any:
    return np.logaddexp(0, values) if ops is np else ops.softplus(values)
