"""How strong a model is, in the terms that the criteria of sample size take: C, R² and the spread of its log-odds."""

from __future__ import annotations

import math

import numpy as np
from scipy.optimize import brentq
from scipy.special import entr, expit, logit, ndtri


def typical_log_odds(auroc: float, risk: float) -> tuple[np.ndarray, np.ndarray]:
    """Return log-odds and their shares, for a score that is normal with one variance in cases and in controls."""
    apart = math.sqrt(2) * ndtri(auroc)
    scores = np.linspace(-7, 7 + apart, 400)
    density = (1 - risk) * np.exp(-(scores**2) / 2) + risk * np.exp(-((scores - apart) ** 2) / 2)
    return logit(risk) + apart * (scores - apart / 2), density / density.sum()


def r2_of_auroc(auroc: float, risk: float) -> float:
    """Return the Cox-Snell R² of such a score (Riley, Van Calster and Collins 2021)."""
    log_odds, shares = typical_log_odds(auroc, risk)
    left = shares @ (entr(expit(log_odds)) + entr(expit(-log_odds)))
    return float(-math.expm1(-2 * (entr(risk) + entr(1 - risk) - left)))


def auroc_of_r2(r2: float, risk: float) -> float:
    return float(brentq(lambda auroc: r2_of_auroc(auroc, risk) - r2, 0.5, 1 - 1e-9, xtol=1e-6))


def r2_of_c_index(c_index: float, events_per_patient: float) -> float:
    """Return the Cox-Snell R² for time to event, by way of Royston's D and O'Quigley's R² (Riley and others 2019)."""
    separation = 5.5 * (c_index - 0.5) + 10.26 * (c_index - 0.5) ** 3
    return 1 - (1 + separation**2 * math.pi / 8) ** -events_per_patient
