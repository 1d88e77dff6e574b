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
from kmm.report.wording import titles

_INTERVALS = "Low and high are the ends of a 95% confidence interval. The report explains each result."
_CARD = "model-card.html"
_HEADLINE = (
    "c_index", "c_index_all_follow_up", "auroc", "auprc", "brier", "log_loss", "mae", "rmse", "r2", "coverage",
    "calibration_slope", "observed_expected",
)  # fmt: skip


@dataclass(frozen=True, repr=False)
class _Folder:
    folder: Path

    def __post_init__(self) -> None:
        object.__setattr__(self, "folder", Path(self.folder).expanduser())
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

    def _outcome(self) -> str:
        return f"Outcome: {self.provenance['outcome']['words']}\n" if "outcome" in self.provenance else ""

    def _pages(self) -> dict[str, Path]:
        return {"Report": self.report}

    def __repr__(self) -> str:
        table = self.summary().to_string(index=False, float_format="{:.3f}".format, na_rep="")
        pages = "".join(f"\n{title}: {path}" for title, path in self._pages().items())
        return f"{self._title()}\n{self._outcome()}{table}\n{_INTERVALS}{pages}"

    def _repr_html_(self) -> str:
        table = self.summary().to_html(index=False, float_format="{:.3f}".format, na_rep="", border=0)
        heading = f"<h4>{escape(self._title())}</h4><p>{escape(self._outcome())}</p>"
        pages = (f"<p>{escape(title)}: <code>{escape(str(path))}</code></p>" for title, path in self._pages().items())
        return "".join([heading, table, *pages])


class Run(_Folder):
    """One recipe's results. `kmm.run`, `evaluate` and `update` return one. Printing it shows its `summary`.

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

        With repeats, `value` is their mean, `sd` their standard deviation, and `repeats` lists them.
        A summary over sites also has `prediction_low`, `prediction_high`, `pooled` and `sites`. An outcome with
        several classes, labels or horizons also has, under `views`, the metrics of each by its name.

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

        With repeats, each has all of its rows in turn, and its number in the column `repeat`.

        Example:
            >>> import kmm
            >>> list(kmm.Run("runs/example").predictions)
            ['id', 'patient', 'fold', 'label', 'risk']
        """
        text = {"id": "string", "patient": "string"}
        frame = pd.read_csv(
            self._result("predictions.csv"), dtype=text | {"site": "string"}, keep_default_na=False, na_values=[""]
        )
        frame.columns = frame.columns.str.removeprefix("'")
        if "site" in frame:
            text["site"] = "string"
        if "label" in frame and not pd.api.types.is_numeric_dtype(frame["label"]):
            frame["label"] = frame["label"].astype("string").str.removeprefix("'")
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

    @property
    def card(self) -> Path | None:
        """The path of model-card.html, the page to hand over with the model. A run of an earlier kmm has none.

        Example:
            >>> import kmm
            >>> kmm.Run("runs/example").card.name
            'model-card.html'
        """
        path = self.folder / _CARD
        return path if path.is_file() else None

    def summary(self) -> pd.DataFrame:
        """Return a row for each headline `metric`, with its `value` and the `low` and `high` of its 95% interval.

        With sites, `prediction_low` and `prediction_high` are the prediction interval for a new one.

        Example:
            >>> import kmm
            >>> list(kmm.Run("runs/example").summary()["metric"])
            ['AUROC', 'AUPRC', 'Brier score', 'Calibration slope', 'Observed / expected']
        """
        metrics, competing = self.metrics, self.provenance.get("outcome", {}).get("competing", False)
        named = titles(means="log_loss" in metrics, ordered="weighted_kappa" in metrics, competing=competing)
        shown = {key: named[key] for key in _HEADLINE}
        shown |= {key: f"{named['auroc']}, {key[6:]}" for key in metrics if key.startswith("auroc_")}
        if "views" not in metrics and "c_index_all_follow_up" not in metrics:  # In version 0.1.0, c_index was that.
            shown["c_index"] = shown["c_index_all_follow_up"]
        rows = [{"metric": title, **metrics[key]} for key, title in shown.items() if key in metrics]
        # Without means, the headline is the first view's.
        for view, own in list(metrics.get("views", {}).items())[0 if "log_loss" in metrics else 1 :]:
            keys = "c_index" if "c_index" in own else "auroc", "calibration_slope", "observed_expected"
            name = view if "log_loss" in metrics else f"Horizon {view}"
            rows += [{"metric": f"{name}: {titles(competing=competing)[key]}", **own[key]} for key in keys]
        table = pd.DataFrame(rows)
        if "pooled" in table:
            table["metric"] += table["pooled"].notna().map({True: ", average site", False: ""})
        numbers = table.filter(["value", "low", "high", "prediction_low", "prediction_high"]).astype(float)
        return table[["metric"]].join(numbers)

    def _pages(self) -> dict[str, Path]:
        return super()._pages() | ({"Model card": self.card} if self.card else {})

    def _outcome(self) -> str:
        lines = [
            f"Updated: the {step['refitted']}, on {step['patients']:,} patients\n"
            for step in self.provenance.get("descent", ())
        ]
        return "".join([super()._outcome(), *lines])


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
        """Return each variant's AUROC, C or error, and its `difference` from the lead's, with their intervals."""
        metric = self.comparison.columns[1]
        columns = [name + end for name in (metric, "difference") for end in ("", "_low", "_high")]
        return self.comparison.filter(["variant", *columns, f"{metric}_prediction_low", f"{metric}_prediction_high"])

    def _pages(self) -> dict[str, Path]:
        cards = {name: self.folder / name / _CARD for name in self.comparison["variant"]}
        return super()._pages() | {f"Model card of {name}": path for name, path in cards.items() if path.is_file()}
