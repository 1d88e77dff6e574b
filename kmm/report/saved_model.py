"""The report's section on the saved model: its make-up, its descent and, for a regression, its equation."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from kmm.roles.printing import Formula

_MOST_WRITTEN_OUT = 80


@dataclass(frozen=True, eq=False)
class PrintedEquation:
    """A regression as tables. docs/printed-models.md describes their columns.

    Attributes:
        reference: The predictions for a patient whose every term is 0.
        filled_by: By input, the preparer that fills its gaps first.
        dates: The variables that count days before the prediction time.
    """

    formula: Formula
    coefficients: pd.DataFrame
    scales: pd.DataFrame
    effects: pd.DataFrame
    splines: pd.DataFrame
    reference: Mapping[str, float]
    filled_by: Mapping[str, str]
    dates: Sequence[str]

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        return {
            "coefficients": self.coefficients,
            "scales": self.scales,
            "baseline_hazard": pd.DataFrame(self.formula.baseline),
            "formula": pd.DataFrame({"line": self.formula.lines}),
            "effects": self.effects,
            "splines": self.splines,
        }

    @property
    def written_out(self) -> dict[str, list[str]]:
        """Each linear predictor's signed terms, unless there are so many terms that only the table can be read."""
        if len(self.coefficients) * len(self.formula.predictors) > _MOST_WRITTEN_OUT:
            return {}
        rows = self.coefficients.to_dict("records")
        return {
            name: [f"{'-' if row[name] < 0 else '+'} {abs(row[name]):.6g}{_factor(row)}" for row in rows if row[name]]
            for name in self.formula.predictors
        }


@dataclass(frozen=True, eq=False)
class SavedModel:
    """What `model.kmm` holds.

    Attributes:
        weights: Each `learner` with its `weight`.
        inputs: What each input and variable held in training, as `input_ranges` gives it.
        thresholds: For each view that may be shown, by its name in words.
        groups: The thresholds that its recipe states.
        has_graph: Whether it needs its training samples' features beside it.
        descent: As `Model.descent`.
        without_equation: For a regression that has none, why.
    """

    weights: Sequence[Mapping[str, Any]]
    inputs: pd.DataFrame
    thresholds: Mapping[str, float]
    groups: Sequence[float] = ()
    has_graph: bool = False
    descent: Sequence[Mapping[str, Any]] = ()
    equation: PrintedEquation | None = None
    without_equation: str = ""


def _factor(row: Mapping[Any, Any]) -> str:
    variable, term = row["variable"], row["term"]
    conditions = {
        "level": f"{variable} is {row['level']}",
        "other": f"{variable} is any other",
        "missing": f"{variable} is missing",
        "absent": f"all of {row['input']} is missing",
    }
    if term == "intercept":
        return ""
    return f" * [{conditions[term]}]" if term in conditions else f" * {term}({variable})"
