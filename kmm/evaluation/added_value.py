"""What one model adds to another beyond ranking: paired differences in the Brier score and in net benefit."""

from __future__ import annotations

import numpy as np

from kmm.evaluation.decision import net_benefit_at
from kmm.evaluation.estimate import Estimate
from kmm.evaluation.observed import Observed


def brier_difference(observed: Observed, risks: np.ndarray, other: np.ndarray) -> Estimate:
    """Return the Brier score of `risks` minus that of `other`."""
    return observed.mean((observed.event - risks) ** 2 - (observed.event - other) ** 2).interval(-1, 1)


def benefits(observed: Observed, risks: np.ndarray, other: np.ndarray, threshold: float) -> dict[str, Estimate]:
    """Return the net benefit of `risks`, and that minus the net benefit of `other`."""
    own, theirs = (net_benefit_at(observed, each >= threshold, threshold) for each in (risks, other))
    return {"net_benefit": own.interval(), "net_benefit_difference": (own - theirs).interval()}
