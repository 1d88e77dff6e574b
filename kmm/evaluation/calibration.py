"""Whether risks can be taken at face value."""

from __future__ import annotations

import math

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from kmm.base.privacy import FEW_PATIENTS
from kmm.evaluation.estimate import Estimate, Statistic, Z
from kmm.evaluation.groups import count_patients
from kmm.evaluation.observed import Observed
from kmm.evaluation.splines import spline_terms

_PATIENTS_PER_BIN = 25
_EVENTS_TO_SMOOTH = 20


def calibration_metrics(observed: Observed, risks: np.ndarray) -> dict[str, Estimate]:
    """The slope is that of a logistic fit on the risks' log-odds. The intercept is fitted with the slope held at 1."""
    odds, ones = _log_odds(risks), np.ones(len(risks))
    slope = Statistic()
    if np.ptp(odds) > 1e-9:
        scaled = _last_coefficient(observed, np.stack([ones, (odds - odds.mean()) / odds.std()]))
        slope = Statistic(float(scaled.value / odds.std()), scaled.influence / odds.std())
    return {
        "calibration_slope": slope.interval(),
        "calibration_intercept": _last_coefficient(observed, ones[None], odds).interval(),
        "observed_expected": _observed_expected(observed, risks),
    }


def calibration_bins(observed: Observed, risks: np.ndarray) -> pd.DataFrame:
    """Return the mean risk and the observed, or Aalen-Johansen, risk in up to ten bins of equal size."""
    observed, risks = _labelled(observed, risks)
    if not len(observed):
        return pd.DataFrame(columns=["samples", "patients", "predicted", *Estimate().as_columns("observed")])
    bins = equal_bins(risks, observed.patients)
    rows = []
    for number in np.unique(bins):
        part = observed.take(members := np.flatnonzero(bins == number))
        sizes = {"samples": len(part), "patients": part.patient_count}
        weights = part.starting_weights
        predicted = np.average(risks[members], weights=weights if weights.any() else None)
        rows.append(sizes | {"predicted": predicted} | part.share(part.event).as_columns("observed"))
    return pd.DataFrame(rows)


def equal_bins(risks: np.ndarray, patients: np.ndarray) -> np.ndarray:
    """Return each sample's bin, of up to ten that follow the risks and are equal in size."""
    count = int(np.clip(count_patients(patients) // _PATIENTS_PER_BIN, 1, 10))
    bins = np.searchsorted(np.quantile(risks, np.arange(1, count) / count), risks)
    # Tied risks can leave a bin with a handful of patients, who then join the nearest.
    for number in np.unique(bins):
        others = bins[~(inside := bins == number)]
        if len(others) and count_patients(patients[inside]) < FEW_PATIENTS:
            bins[inside] = others[np.lexsort([others, np.abs(others - number)])[0]]
    return bins


def calibration_curve(observed: Observed, risks: np.ndarray) -> pd.DataFrame:
    """Return the observed risk along a restricted cubic spline, or no rows if the data cannot bear one.

    Each point has its own 95% interval, from the sandwich variance of the spline's coefficients, on the log-odds.
    """
    nothing = pd.DataFrame(columns=["predicted", *Estimate().as_columns("observed")])
    if min(np.count_nonzero(observed.cases), np.count_nonzero(observed.controls)) < _EVENTS_TO_SMOOTH:
        return nothing
    observed, risks = _labelled(observed, risks)
    odds = _log_odds(risks)
    knots = np.quantile(odds, [0.05, 0.35, 0.65, 0.95])
    if np.diff(knots).min() < 1e-6:
        return nothing

    def basis(values: np.ndarray) -> np.ndarray:
        terms = np.vstack([values - knots[0], spline_terms(values, knots).T]) / np.ptp(knots)
        return np.vstack([np.ones(len(values)), terms])

    if (fit := _fit(observed, design := basis(odds))) is None:
        return nothing
    grid = np.linspace(np.quantile(risks, 0.01), np.quantile(risks, 0.99), 80)
    (coefficients, covariance, residuals), along = fit, basis(_log_odds(grid))
    influences = np.array([observed.statistic(0, own).influence for own in covariance @ design * residuals])
    centre, margin = coefficients @ along, Z * np.sqrt((influences @ influences.T @ along * along).sum(axis=0))
    return pd.DataFrame(np.c_[grid, expit(np.c_[centre, centre - margin, centre + margin])], columns=nothing.columns)


def _labelled(observed: Observed, risks: np.ndarray) -> tuple[Observed, np.ndarray]:
    return observed.take(np.flatnonzero(observed.known)), risks[observed.known]


def _log_odds(risks: np.ndarray) -> np.ndarray:
    return logit(np.clip(risks, 1e-7, 1 - 1e-7))


def _observed_expected(observed: Observed, risks: np.ndarray) -> Estimate:
    seen, expected = observed.mean(observed.event), observed.starting_mean(risks)
    if not expected.value:
        return Estimate()
    ratio, factor = seen.value / expected.value, math.exp((seen.log() - expected.log()).margin)
    return Estimate(ratio, ratio / factor, ratio * factor)


def _last_coefficient(observed: Observed, design: np.ndarray, offset: np.ndarray | float = 0.0) -> Statistic:
    if (fit := _fit(observed, design, offset)) is None:
        return Statistic()
    coefficients, covariance, residuals = fit
    return observed.statistic(coefficients[-1], covariance[-1] @ design * residuals)


def _fit(
    observed: Observed, design: np.ndarray, offset: np.ndarray | float = 0.0
) -> tuple[np.ndarray, np.ndarray, np.ndarray] | None:
    """Fit a weighted logistic regression by Newton's method. `design` has a row per term.

    Returns the coefficients, the inverse of the information and the weighted residuals, or None if no maximum exists.
    """
    if not observed.both_classes:
        return None
    coefficients = np.zeros(len(design))
    for _ in range(30):
        chance = expit(coefficients @ design + offset)
        residuals = observed.cases - observed.weights * chance
        information = design * (observed.weights * chance * (1 - chance)) @ design.T
        if not np.linalg.cond(information) < 1e12:
            return None
        covariance = np.linalg.inv(information)
        step = covariance @ (design @ residuals)
        if np.abs(step).max() < 1e-8:
            return coefficients + step, covariance, residuals
        # An offset can start the fit far out, from where a full step overshoots.
        coefficients += step / max(1.0, np.abs(step @ design).mean() / 2)
    return None
