"""Metrics within parts of the held-out samples."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd

from kmm.evaluation.estimate import Estimate
from kmm.evaluation.groups import divide, suppress
from kmm.evaluation.held_out import HeldOut
from kmm.evaluation.metrics import RANKINGS, as_columns, measure
from kmm.evaluation.observed import Observed

# These do not reveal how many events a group had.
_DISCREET = (*RANKINGS, "calibration_slope")


def by_fold(observed: Observed, held_out: HeldOut) -> pd.DataFrame:
    rows = []
    for fold in np.unique(held_out.folds):
        sizes, metrics = _measure_part(observed, held_out, members := held_out.folds == fold)
        rows.append({"fold": fold, **sizes, "threshold": held_out.thresholds[members][0], **as_columns(metrics)})
    return pd.DataFrame(rows)


def by_subgroup(
    observed: Observed, held_out: HeldOut, attributes: pd.DataFrame, other_classes: Sequence[np.ndarray] = ()
) -> pd.DataFrame:
    """Return a row for each group of each column. `suppressed` says why any of its values were left empty."""
    rows = []
    for column in attributes:
        groups = divide(attributes[column], observed.patients)
        small, hidden = suppress(groups, observed.event, observed.patients, other_classes)
        for code, name in enumerate(groups.names):
            sizes, metrics = _measure_part(observed, held_out, groups.codes == code)
            reason = ""
            if hidden[code]:
                reason = "too few patients" if small[code] else "would reveal a small group"
                shown = () if small[code] else _DISCREET
                metrics = {metric: value if metric in shown else Estimate() for metric, value in metrics.items()}
                sizes["events"] = None
            rows.append({"column": column, "group": name, **sizes, **as_columns(metrics), "suppressed": reason})
    return pd.DataFrame(rows).astype({"events": "Int64"}) if rows else pd.DataFrame()


def _measure_part(
    observed: Observed, held_out: HeldOut, members: np.ndarray
) -> tuple[dict[str, int | None], dict[str, Estimate]]:
    part = observed.take(rows := np.flatnonzero(members))
    metrics = measure(part, held_out.risks[rows], held_out.thresholds[rows])
    return {"samples": len(part), "patients": part.patient_count, "events": int(part.event.sum())}, metrics
