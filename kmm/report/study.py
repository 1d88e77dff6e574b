"""A study's comparison of its variants."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from kmm.evaluation.comparison import paired_difference
from kmm.evaluation.held_out import HeldOut
from kmm.evaluation.metrics import as_columns, measure
from kmm.evaluation.observed import Observed
from kmm.files.writing import write_csv, write_text


def write_study(
    folder: Path, name: str, variants: Mapping[str, HeldOut], lead: str, simulated: bool, seed: int = 0
) -> pd.DataFrame:
    """Write comparison.csv and report.html, and return the comparison."""
    rows = []
    for variant, held in variants.items():
        metrics = measure(Observed(held.labels, held.patients), held.risks, held.thresholds, seed)
        metrics["difference"] = paired_difference(held.labels, held.risks, variants[lead].risks, held.patients, seed)
        rows.append({"variant": variant} | as_columns(metrics))
    comparison = pd.DataFrame(rows)
    write_csv(folder / "comparison.csv", comparison)
    write_text(folder / "report.html", "<!doctype html>" + comparison.to_html())
    return comparison
