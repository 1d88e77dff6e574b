"""Which files in a run's folder are kmm's own. Its `run.json` lists them, each with its hash, under `files`."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from kmm.base.cache import file_digest

SUBFOLDERS = ("figures", "tables")
TOP_LEVEL = (
    "run.json",
    "recipe.yaml",
    "metrics.json",
    "predictions.csv",
    "comparison.csv",
    "model.kmm",
    "model.patient-data.kmm",
    "report.html",
    "model-card.html",
)

# A figure or table, the run's own or a view's, or a view's page.
_BELOW_THE_TOP = re.compile(r"(views/[\w-]+/)?(figures|tables)/[^/\\]+|views/[\w-]+/report\.html")

# Version 0.1.0 listed nothing. These are the names that it wrote.
_UNLISTED_STUDY = (
    "recipe.yaml", "report.html", "comparison.csv",
    "figures/forest.svg", "figures/differences.svg", "figures/precision_recall_f1.svg",
)  # fmt: skip
_UNLISTED_RUN = (
    "recipe.yaml", "report.html", "metrics.json", "predictions.csv", "model.kmm", "model.patient-data.kmm",
    "figures/flow.svg", "figures/roc.svg", "figures/precision_recall.svg", "figures/calibration.svg",
    "figures/decision_curve.svg", "figures/subgroups.svg", "figures/worth.svg", "figures/learning_curves.svg",
    "tables/metrics.csv", "tables/folds.csv", "tables/baselines.csv", "tables/flow.csv", "tables/counts.csv",
    "tables/sides.csv", "tables/table1.csv", "tables/missingness.csv", "tables/audit.csv", "tables/curves.csv",
    "tables/calibration.csv", "tables/decision_curve.csv", "tables/subgroups.csv", "tables/worth.csv",
    "tables/shift.csv", "tables/imputations.csv", "tables/learning_curves.csv",
)  # fmt: skip


def hashes(folder: Path) -> dict[str, str]:
    """The hash of every file under `folder`, by its path from there."""
    paths = sorted(path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): file_digest(path) for path in paths}


def own_files(record: Mapping[str, Any]) -> set[str]:
    """The files of the run whose `run.json` holds `record`. No name reaches outside the places that kmm writes to."""
    names = record.get("files", _UNLISTED_RUN if "thresholds" in record else _UNLISTED_STUDY)
    return {"run.json", *filter(_is_result, names)}


def _is_result(name: str) -> bool:
    return name in TOP_LEVEL or bool(_BELOW_THE_TOP.fullmatch(name))
