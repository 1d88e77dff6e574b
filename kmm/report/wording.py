"""How metrics and numbers are written, the same in sentences, tables and figures."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

from kmm.evaluation.estimate import Estimate
from kmm.evaluation.groups import decimals

UNDEFINED = "\N{EN DASH}"
SUPPRESSED = "suppressed"

TITLES = {
    "c_index": "Harrell's C to the horizon",
    "c_index_all_follow_up": "Harrell's C over all follow-up",
    "auroc": "AUROC",
    "auprc": "AUPRC",
    "brier": "Brier score",
    "net_benefit": "Net benefit",
    "log_loss": "Log loss",
    "accuracy": "Accuracy",
    "misclassification": "Misclassification",
    "precision": "Precision",
    "recall": "Recall",
    "f1": "F1",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "ppv": "PPV",
    "npv": "NPV",
    "calibration_slope": "Calibration slope",
    "calibration_intercept": "Calibration intercept",
    "observed_expected": "Observed / expected",
    "weighted_kappa": "Weighted kappa",
    "rmse": "Root mean squared error",
    "mae": "Mean absolute error",
    "r2": "R\N{SUPERSCRIPT TWO}",
    "coverage": "Interval coverage",
    "interval_width": "Mean interval width",
    "mean_error": "Mean error",
    "share_above": "Share above the prediction",
}

# What a headline metric says, and what it should be.
MEANINGS = {
    "c_index": "How often it ranks two patients in the right order. 0.5 is chance.",
    "c_index_all_follow_up": "The same, with the events after the horizon too.",
    "auroc": "How often it ranks a patient with the event above one without. 0.5 is chance.",
    "auprc": "The average share of flagged patients with the event. Chance is the event rate.",
    "brier": "The mean squared error of the risks. 0 is perfect.",
    "log_loss": "The error of the probabilities. 0 is perfect.",
    "accuracy": "How often the most probable class is the right one.",
    "weighted_kappa": "Agreement with the true class. 0 is chance, 1 is perfect.",
    "calibration_slope": "Should be 1. Below 1, the predictions are too extreme.",
    "observed_expected": "Events seen over events predicted. Should be 1. Above 1, the risks are too low.",
    "rmse": "The usual size of an error, with large ones counting more.",
    "mae": "The average size of an error, in the outcome's unit.",
    "r2": "The share of the outcome's variation that it explains.",
    "coverage": "The share of outcomes inside their predicted range. Should be 0.9.",
    "interval_width": "How wide that range is, in the outcome's unit.",
}

_COARSE = ("calibration_slope", "calibration_intercept", "observed_expected")
_IN_UNITS = ("rmse", "mae", "mean_error", "interval_width", "amount")
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f\ud800-\udfff\ufffe\uffff]")


def titles(*, means: bool = False, ordered: bool = False, competing: bool = False) -> dict[str, str]:
    """Return `TITLES` for an outcome that is judged by means over views, has ordered classes or competing events."""
    own = {name: title.replace("Harrell's", "Wolbers's") if competing else title for name, title in TITLES.items()}
    if means:
        own |= {name: f"Mean {own[name]}" for name in ("c_index", "auroc", "auprc")}
    return own | {"c_index": "C over the classes"} if ordered else own


def inline(title: str) -> str:
    """Write a metric's title inside a sentence."""
    return re.sub(r"^(Mean|Root) ", lambda word: word[0].lower(), title)


def printable(text: str) -> str:
    """Replace the characters that neither HTML nor SVG may hold."""
    return _UNPRINTABLE.sub("\N{REPLACEMENT CHARACTER}", text)


def number(value: float, digits: int = 3, signed: bool = False) -> str:
    if not math.isfinite(value):
        return UNDEFINED
    return f"{value:{'+' if signed and value else 'z'},.{digits}f}".replace("-", "\N{MINUS SIGN}")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun if count == 1 else plural(noun)}"


def plural(noun: str) -> str:
    return noun + ("es" if noun.endswith("s") else "s")


def listed(names: Iterable[str], conjunction: str = "and") -> str:
    *others, last = names
    return f"{', '.join(others)} {conjunction} {last}" if others else last


def estimate_in(row: Mapping[str, Any], name: str) -> Estimate:
    return Estimate(row[name], row[f"{name}_low"], row[f"{name}_high"])


def parts(estimate: Estimate, name: str = "") -> tuple[str, str]:
    """Write a value and its interval, to the precision that suits the metric. Differences carry their sign."""
    signed = name.endswith(("difference", "drop"))
    digits = 2 if name.startswith(_COARSE) else 3
    if name.startswith(("brier_difference", "net_benefit_difference")):
        digits = 4
    if name.startswith(_IN_UNITS):
        size = max((abs(part) for part in estimate if math.isfinite(part)), default=0)
        digits = max(decimals(size) + 1, 0)
    value, low, high = (number(part, digits, signed) for part in estimate)
    return value, "" if UNDEFINED in (value, low, high) else f"{low} to {high}"


def phrase(estimate: Estimate, name: str = "") -> str:
    value, interval = parts(estimate, name)
    return f"{value} ({interval})" if interval else value


def cell(row: Mapping[str, Any], column: str, metric: str = "") -> tuple[str, str]:
    """Write a table's cell: its value, and its interval if the row holds one. A `difference` is one in `metric`."""
    value = row[column]
    if pd.isna(value):
        return SUPPRESSED if row.get("suppressed") else UNDEFINED, ""
    if f"{column}_low" in row:
        return parts(estimate_in(row, column), f"{metric}_{column}" if column == "difference" else column)
    if isinstance(value, float):
        return number(value), ""
    return f"{value:,}" if isinstance(value, int) else str(value), ""
