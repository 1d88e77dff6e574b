"""Every metric of one model's held-out risks."""

from __future__ import annotations

import math
from collections.abc import Mapping

import numpy as np

from kmm.evaluation import bootstrap
from kmm.evaluation.calibration import calibration_metrics
from kmm.evaluation.discrimination import auprc, auroc, harrell_c
from kmm.evaluation.estimate import Estimate
from kmm.evaluation.observed import Observed
from kmm.evaluation.threshold import threshold_metrics

RANKINGS = ("c_index", "c_index_all_follow_up", "auroc")

# The criteria in which lower is better.
ERRORS = ("rmse", "mae")


def measure(
    observed: Observed, risks: np.ndarray, thresholds: np.ndarray | None = None, seed: int | None = None
) -> dict[str, Estimate]:
    """Return the metrics by name.

    Args:
        thresholds: Each sample's decision threshold. Without them, the metrics that need one are left out.
        seed: Seeds the patient bootstrap of AUROC. Without it, AUROC has a sandwich interval like the rest.
    """
    risks = np.asarray(risks, float)
    metrics = {}
    if observed.labels.time is not None:
        metrics["c_index"] = harrell_c(observed, risks).interval(0, 1)
        metrics["c_index_all_follow_up"] = harrell_c(observed, risks, all_follow_up=True).interval(0, 1)
    metrics["auroc"] = area = auroc(observed, risks).interval(0, 1)
    if seed is not None and bootstrap.suits(observed) and not math.isnan(area.low):
        metrics["auroc"] = bootstrap.percentiles(area.value, *bootstrap.resample(observed, seed, risks))
    metrics["auprc"] = auprc(observed, risks).logit_interval()
    metrics["brier"] = observed.mean((observed.event - risks) ** 2).logit_interval()
    if thresholds is not None:
        metrics |= threshold_metrics(observed, risks >= thresholds)
    return metrics | calibration_metrics(observed, risks)


def as_columns(metrics: Mapping[str, Estimate]) -> dict[str, float]:
    """Flatten metrics into a table's row: `auroc`, `auroc_low`, `auroc_high` and so on."""
    return {column: value for name, estimate in metrics.items() for column, value in estimate.as_columns(name).items()}
