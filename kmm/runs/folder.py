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
from kmm.report.wording import TITLES

_HEADLINE = (
    "c_index", "c_index_all_follow_up", "auroc", "auprc", "brier", "log_loss", "calibration_slope", "observed_expected",
)  # fmt: skip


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
        """The path of report.html."""
        return self.folder / "report.html"

    @cached_property
    def recipe(self) -> Recipe:
        """The recipe as it was run. A single run's has every default written out."""
        return Recipe.load(self._result("recipe.yaml"))

    @cached_property
    def provenance(self) -> dict[str, Any]:
        """The content of run.json: versions, hashes of the data, times and thresholds."""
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
    """One recipe's results. `kmm.run` and `kmm.evaluate` return one. Printing it shows its `summary`.

    Args:
        folder: The folder of a finished run.

    Raises:
        KmmError: If the folder holds no finished run. Each attribute does so if the file that it reads is gone.

    Example:
        >>> import kmm
        >>> run = kmm.Run("runs/example")
        >>> run.recipe.name, run.report.name, run.provenance["simulated"]
        ('example', 'report.html', False)
    """

    @cached_property
    def metrics(self) -> dict[str, dict[str, Any]]:
        """Each metric's `value`, `low` and `high` on the held-out samples.

        A summary over sites also has `prediction_low`, `prediction_high`, `pooled` and `sites`. An outcome with
        several views has the means over them and `log_loss`, and under `views` each view's own metrics by its name.

        Example:
            >>> import kmm
            >>> auroc = kmm.Run("runs/example").metrics["auroc"]
            >>> auroc["low"] < auroc["value"] < auroc["high"]
            True
        """
        return json.loads(self._result("metrics.json").read_bytes())

    @cached_property
    def predictions(self) -> pd.DataFrame:
        """Every held-out sample's label and the outcome's columns, such as `risk`, in the data's order.

        Example:
            >>> import kmm
            >>> list(kmm.Run("runs/example").predictions)
            ['id', 'patient', 'fold', 'label', 'risk']
        """
        text = {"id": "string", "patient": "string"}
        frame = pd.read_csv(self._result("predictions.csv"), dtype=text | {"site": "string"}, na_filter=False)
        frame.columns = frame.columns.str.removeprefix("'")
        if "site" in frame:
            text["site"] = "string"
        return frame.assign(**{column: natural(frame[column].str.removeprefix("'")) for column in text})

    @cached_property
    def model(self) -> Model:
        """The saved model. An evaluation on an outside cohort has none.

        Example:
            >>> import kmm
            >>> len(kmm.Run("runs/example").model.predict("patients.csv"))
            300
        """
        return load(self.folder / "model.kmm")

    def summary(self) -> pd.DataFrame:
        """Return a row for each headline `metric`, with its `value` and the `low` and `high` of its 95% interval.

        With sites, `prediction_low` and `prediction_high` are the prediction interval for a new one.

        Example:
            >>> import kmm
            >>> list(kmm.Run("runs/example").summary()["metric"])
            ['AUROC', 'AUPRC', 'Brier score', 'Calibration slope', 'Observed / expected']
        """
        views = self.metrics.get("views")
        titles = {key: TITLES[key] for key in _HEADLINE}
        titles |= {key: f"AUROC, {key[6:]}" for key in self.metrics if key.startswith("auroc_")}
        if views is not None:
            titles = {key: title if key == "log_loss" else f"Mean {title}" for key, title in titles.items()}
        elif "c_index_all_follow_up" not in self.metrics:  # In version 0.1.0, c_index was that.
            titles["c_index"] = titles["c_index_all_follow_up"]
        rows = [{"metric": title, **self.metrics[key]} for key, title in titles.items() if key in self.metrics]
        for view, metrics in (views or {}).items():
            keys = "c_index" if "c_index" in metrics else "auroc", "calibration_slope", "observed_expected"
            rows += [{"metric": f"{view}: {TITLES[key]}", **metrics[key]} for key in keys]
        table = pd.DataFrame(rows)
        if "pooled" in table:
            table["metric"] += table["pooled"].notna().map({True: ", average site", False: ""})
        numbers = table.filter(["value", "low", "high", "prediction_low", "prediction_high"]).astype(float)
        return table[["metric"]].join(numbers)


class Study(_Folder):
    """The results of a recipe with variants. `kmm.run` returns one. Printing it shows its `summary`.

    Args:
        folder: The folder of a finished study.

    Raises:
        KmmError: If the folder holds no finished study. Each attribute does so if the file that it reads is gone.

    Example:
        >>> import kmm
        >>> variants = {"full": {}, "age_only": {"inputs": {"clinical": {"columns": ["age"]}}}}
        >>> recipe = kmm.Recipe.load("recipe.yaml").to_dict() | {"variants": variants}
        >>> study = kmm.Study(kmm.run(recipe, out="runs/study").folder)
        >>> list(study.runs)
        ['full', 'age_only']
        >>> list(study.summary())
        ['variant', 'auroc', 'auroc_low', 'auroc_high', 'difference', 'difference_low', 'difference_high']
        >>> study.comparison.set_index("variant").loc["full", "difference"].item()
        0.0
    """

    @cached_property
    def runs(self) -> dict[str, Run]:
        """Each variant's own run, by its name."""
        return {name: Run(self.folder / name) for name in self.recipe.variants}

    @cached_property
    def comparison(self) -> pd.DataFrame:
        """Each variant's metrics and intervals, and its paired difference from the lead; with views, their means."""
        return pd.read_csv(self._result("comparison.csv"), dtype={"variant": "string"})

    def summary(self) -> pd.DataFrame:
        """Return each variant's AUROC, or Harrell's C, and its `difference` from the lead's, with their intervals."""
        metric = "c_index" if "c_index" in self.comparison else "auroc"
        columns = [name + end for name in (metric, "difference") for end in ("", "_low", "_high")]
        return self.comparison.filter(["variant", *columns, f"{metric}_prediction_low", f"{metric}_prediction_high"])
