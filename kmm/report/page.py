"""A run's report."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from kmm.evaluation.metrics import measure
from kmm.evaluation.observed import Observed
from kmm.files.writing import write_text
from kmm.report.evidence import Evidence


def write_report(folder: Path, evidence: Evidence) -> dict[str, dict[str, float | None]]:
    """Write report.html, and return the content of metrics.json."""
    held = evidence.held_out
    observed = Observed(held.labels, held.patients)
    metrics = measure(observed, held.risks, held.thresholds, evidence.seed)
    for name in evidence.subsets:
        rows = np.flatnonzero(evidence.cohort.attributes[name].to_numpy()[evidence.rows] == 1)
        metrics[f"auroc_{name}"] = measure(observed.take(rows), held.risks[rows], seed=evidence.seed)["auroc"]
    write_text(folder / "report.html", f"<!doctype html><p>AUROC {metrics['auroc'].value:.3f}")
    return {name: estimate.as_json() for name, estimate in metrics.items()}
