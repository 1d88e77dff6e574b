"""What follows from the thresholds that a clinician states: the groups between them, and flagging from each."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd

from kmm.base.privacy import FEW_PATIENTS
from kmm.evaluation.decision import net_benefit_at
from kmm.evaluation.estimate import Estimate
from kmm.evaluation.groups import count_patients
from kmm.evaluation.metrics import as_columns
from kmm.evaluation.observed import Observed
from kmm.evaluation.repeats import mean_table
from kmm.evaluation.threshold import threshold_metrics

_OF_FLAGGING = ("net_benefit", "net_benefit_all", "gain", "sensitivity", "specificity", "ppv", "npv")


def risk_groups(observed: Observed, risks: np.ndarray, thresholds: Sequence[float]) -> pd.DataFrame:
    """Return a row for each group, from the lowest. A group holds the risks from its `threshold` up to the next.

    Beside its own size and risk stands what follows from flagging it and every higher group, which the lowest lacks.
    """
    edges = sorted(thresholds)
    groups = np.searchsorted(edges, risks, "right")
    rows = []
    for number, threshold in enumerate([0.0, *edges]):
        inside, flagged = (groups == number) & observed.known, (groups >= number) & observed.known
        part = observed.take(np.flatnonzero(inside))
        row = {"group": _name(edges, number), "threshold": threshold, "samples": len(part)}
        estimates = {"share": observed.at_start.share(inside)} | dict.fromkeys(["observed", *_OF_FLAGGING], Estimate())
        predicted = np.nan
        if part.patient_count >= FEW_PATIENTS:
            weights = part.starting_weights
            predicted = np.average(risks[inside], weights=weights if weights.any() else None)
            estimates["observed"] = part.share(part.event)
        sides = [count_patients(observed.patients[side]) for side in (flagged, observed.known & ~flagged)]
        if number and not any(0 < patients < FEW_PATIENTS for patients in sides):
            estimates |= _of_flagging(observed, flagged, threshold)
        suppressed = "too few patients" if 0 < part.patient_count < FEW_PATIENTS else ""
        rows.append(row | {"predicted": predicted} | as_columns(estimates) | {"suppressed": suppressed})
    return pd.DataFrame(rows)


def mean_groups(repeats: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Return the mean of the repeats' `risk_groups`."""
    mean, by_group = mean_table(repeats, ["group"]), pd.concat(repeats).groupby(level=0)
    predicted = by_group["predicted"].mean().where(mean["predicted"].notna())
    return mean.assign(samples=by_group["samples"].mean().round().astype(int), predicted=predicted)


def percent(risk: float) -> str:
    return f"{100 * risk:.6g}%"


def _name(edges: Sequence[float], number: int) -> str:
    if not number:
        return f"Under {percent(edges[0])}"
    lower = percent(edges[number - 1])
    return f"{lower} or more" if number == len(edges) else f"{lower} to under {percent(edges[number])}"


def _of_flagging(observed: Observed, flagged: np.ndarray, threshold: float) -> dict[str, Estimate]:
    """`gain` is the net benefit beyond that of flagging everyone or nobody, whichever is the better."""
    own, everyone = (net_benefit_at(observed, marked, threshold) for marked in (flagged, observed.known))
    gain = own - everyone if everyone.value > 0 else own
    estimates = {"net_benefit": own.interval(), "net_benefit_all": everyone.interval(), "gain": gain.interval()}
    estimates |= threshold_metrics(observed, flagged)
    return {name: estimates[name] for name in _OF_FLAGGING}
