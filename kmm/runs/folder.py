"""A finished run or study, read from its folder."""

from __future__ import annotations

import json
from dataclasses import dataclass
from functools import cached_property
from html import escape
from pathlib import Path
from typing import Any

import pandas as pd

from kmm.base.errors import KmmError
from kmm.model.loading import load
from kmm.model.model import Model
from kmm.model.sourcing import natural
from kmm.recipe.recipe import Recipe

_HEADLINE = {
    "c_index": "Harrell's C to the horizon",
    "c_index_all_follow_up": "Harrell's C over all follow-up",
    "auroc": "AUROC",
    "auprc": "AUPRC",
    "brier": "Brier score",
    "log_loss": "Log loss",
    "calibration_slope": "Calibration slope",
    "observed_expected": "Observed / expected",
}


@dataclass(frozen=True, repr=False)
class _Folder:
    folder: Path

    def __post_init__(self) -> None:
        object.__setattr__(self, "folder", Path(self.folder))
        if not (self.folder / "run.json").is_file():
            raise KmmError(f"{self.folder} holds no finished run. If one was interrupted there, repeat its command.")

    def _result(self, name: str) -> Path:
        if not (self.folder / name).is_file():
            raise KmmError(f"{self.folder} has lost its {name}. Restore that, or repeat the command that made the run.")
        return self.folder / name

    @property
    def report(self) -> Path:
        return self.folder / "report.html"

    @cached_property
    def recipe(self) -> Recipe:
        return Recipe.load(self._result("recipe.yaml"))

    @cached_property
    def provenance(self) -> dict[str, Any]:
        """The content of run.json."""
        return json.loads((self.folder / "run.json").read_bytes())

    def summary(self) -> pd.DataFrame:
        raise NotImplementedError

    def _title(self) -> str:
        return f"{self.provenance['name']}{' (simulated data)' if self.provenance['simulated'] else ''}"

    def __repr__(self) -> str:
        table = self.summary().to_string(index=False, float_format="{:.3f}".format, na_rep="")
        return f"{self._title()}\n{table}\nReport: {self.report}"

    def _repr_html_(self) -> str:
        table = self.summary().to_html(index=False, float_format="{:.3f}".format, na_rep="", border=0)
        return f"<h4>{escape(self._title())}</h4>{table}<p>Report: <code>{escape(str(self.report))}</code></p>"


class Run(_Folder):
    """One recipe's results. `Run(folder)` opens those of an earlier run."""

    @cached_property
    def metrics(self) -> dict[str, dict[str, Any]]:
        """Each metric's `value`, `low` and `high` on the held-out samples.

        A summary over sites also has `prediction_low`, `prediction_high`, `pooled` and `sites`.
        """
        return json.loads(self._result("metrics.json").read_bytes())

    @cached_property
    def predictions(self) -> pd.DataFrame:
        """`id`, `patient`, `fold`, `label` and `risk` of every held-out sample, in the data's order."""
        text = {"id": "string", "patient": "string"}
        frame = pd.read_csv(self._result("predictions.csv"), dtype=text | {"site": "string"}, na_filter=False)
        frame.columns = frame.columns.str.removeprefix("'")
        if "site" in frame:
            text["site"] = "string"
        return frame.assign(**{column: natural(frame[column].str.removeprefix("'")) for column in text})

    @cached_property
    def model(self) -> Model:
        return load(self.folder / "model.kmm")

    def summary(self) -> pd.DataFrame:
        """The headline metrics with their 95% intervals and, with sites, the prediction intervals for a new one."""
        views = self.metrics.get("views")
        titles = _HEADLINE | {key: f"AUROC, {key[6:]}" for key in self.metrics if key.startswith("auroc_")}
        if views is not None:
            titles = {key: title if key == "log_loss" else f"Mean {title}" for key, title in titles.items()}
        elif "c_index_all_follow_up" not in self.metrics:  # In version 0.1.0, c_index was that.
            titles["c_index"] = titles["c_index_all_follow_up"]
        rows = [{"metric": title, **self.metrics[key]} for key, title in titles.items() if key in self.metrics]
        for view, metrics in (views or {}).items():
            keys = "c_index" if "c_index" in metrics else "auroc", "calibration_slope", "observed_expected"
            rows += [{"metric": f"{view}: {_HEADLINE[key]}", **metrics[key]} for key in keys]
        table = pd.DataFrame(rows)
        if "pooled" in table:
            table["metric"] += table["pooled"].notna().map({True: ", average site", False: ""})
        numbers = table.filter(["value", "low", "high", "prediction_low", "prediction_high"]).astype(float)
        return table[["metric"]].join(numbers)


class Study(_Folder):
    """The results of a recipe with variants. `Study(folder)` opens those of an earlier study."""

    @cached_property
    def runs(self) -> dict[str, Run]:
        return {name: Run(self.folder / name) for name in self.recipe.variants}

    @cached_property
    def comparison(self) -> pd.DataFrame:
        """Each variant's metrics and intervals, and its paired difference from the lead."""
        return pd.read_csv(self._result("comparison.csv"), dtype={"variant": "string"})

    def summary(self) -> pd.DataFrame:
        metric = "c_index" if "c_index" in self.comparison else "auroc"
        columns = [name + end for name in (metric, "difference") for end in ("", "_low", "_high")]
        return self.comparison.filter(["variant", *columns, f"{metric}_prediction_low", f"{metric}_prediction_high"])
