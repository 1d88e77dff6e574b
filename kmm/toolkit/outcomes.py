"""The likelihoods that outcomes hand to learners, and the calibration that follows from them."""

from kmm.roles.calibration import Calibration, calibrate_by
from kmm.roles.hazards import LARGEST_SCORE, LogHazards, RiskSets
from kmm.roles.objective import LogOdds, Objective, shares_of

__all__ = [
    "LARGEST_SCORE", "Calibration", "LogHazards", "LogOdds", "Objective", "RiskSets", "calibrate_by", "shares_of",
]  # fmt: skip
