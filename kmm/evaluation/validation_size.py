"""How many held-out patients it takes to measure a model precisely.

The criteria are those of Riley and others, for an event, and of Archer and others, for an amount (both Statistics in
Medicine 2021). Each function returns the patients that each criterion asks for.
"""

from __future__ import annotations

import math

import numpy as np
from scipy.special import expit

from kmm.evaluation.development_size import ERROR_SPREAD, FOR_ERROR_SPREAD, Needs
from kmm.evaluation.estimate import Z

RATIO = "Observed / expected is known to within 0.1"
SLOPE = "The calibration slope is known to within 0.1"
RANKING = "AUROC is known to within 0.05"
R2 = "R\N{SUPERSCRIPT TWO} is known to within 0.05"
LEVEL = "The mean error is known to within 0.1 standard deviations"


def for_an_event(risk: float, auroc: float, log_odds: np.ndarray, weights: np.ndarray | None = None) -> Needs:
    """`risk` is the overall one. `log_odds` are the model's predictions, which are taken to be calibrated."""
    information = expit(log_odds) * expit(-log_odds)
    weights = information * (1 / len(log_odds) if weights is None else weights / weights.sum())
    on_slope = weights @ (log_odds - np.average(log_odds, weights=weights)) ** 2
    # Newcombe's variance of AUROC is a / n + b / n², so the size that gives a wanted variance solves a quadratic.
    placements = (1 - auroc) / (2 - auroc) + auroc / (1 + auroc)
    spread, wanted = auroc * (1 - auroc) / (risk * (1 - risk)), (0.05 / Z) ** 2
    a, b = spread * placements / 2, spread * (1 - placements)
    return {
        RATIO: (1 - risk) / risk * (Z / math.asinh(0.1)) ** 2,
        SLOPE: (Z / 0.1) ** 2 / on_slope if on_slope > 1e-12 else math.inf,
        RANKING: (a + math.sqrt(a**2 + 4 * wanted * b)) / (2 * wanted),
    }


def for_an_amount(r2: float) -> Needs:
    """The predictions are taken to be calibrated."""
    return {
        R2: 4 * r2 * (1 - r2) ** 2 * (Z / 0.05) ** 2,
        LEVEL: (1 - r2) * (Z / 0.1) ** 2,
        SLOPE: 1 + (1 - r2) / r2 * (Z / 0.1) ** 2 if r2 else math.inf,
        ERROR_SPREAD: FOR_ERROR_SPREAD + 1,
    }
