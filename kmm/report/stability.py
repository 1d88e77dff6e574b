"""What a report says of repeats: the spread of the metrics, and how far one patient's prediction moves."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from kmm.evaluation.amounts import Amounts
from kmm.evaluation.estimate import Estimate
from kmm.evaluation.held_out import HeldOut
from kmm.evaluation.repeats import Refits
from kmm.evaluation.several_views import SeveralViews
from kmm.report.answer import Answer
from kmm.report.drawing import COLOURS, REFERENCE, SQUARE, canvas
from kmm.report.evidence import Background, WholeEvidence
from kmm.report.performance import Assessment
from kmm.report.publishing import Drawings
from kmm.report.wording import inline, phrase

# Predictions count as steady while two fits of one sample differ by under this share of what two samples differ by.
_STEADY = 0.2
_SPREAD_OF = (
    "c_index", "auroc", "auprc", "brier", "log_loss", "rmse", "mae", "r2", "coverage", "calibration_slope",
    "observed_expected", "sensitivity", "specificity",
)  # fmt: skip


class Stability:
    """The tables, figure and verdict of a run with repeats. Of several views, the least steady one speaks for all."""

    def __init__(self, evidence: Background, performance: Assessment) -> None:
        self._performance, self._is_amount = performance, isinstance(evidence.held_out, Amounts)
        views: Mapping[str, Background] = {"": evidence}
        if isinstance(evidence, WholeEvidence) and isinstance(evidence.held_out, SeveralViews):
            views = {f"{evidence.held_out.noun} {name}": own for name, own in evidence.views.items()}
        refits = {name: _refits([own, *own.repeats]) for name, own in views.items()}
        self._moves: list[dict[str, Any]] = [
            {"view": name, **summary} for name, own in refits.items() if (summary := own.summary())
        ]
        self._bins = refits[""].bins() if self._moves and "" in refits else pd.DataFrame()
        self._same_sides = all(
            np.array_equal(own.rows, evidence.rows) and np.array_equal(own.held_out.folds, evidence.held_out.folds)
            for own in evidence.repeats
        )
        self._by_repeat = pd.DataFrame(
            {name: estimate.value for name, estimate in own.items()} for own in performance.by_repeat
        )

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        values = self._by_repeat.filter(_SPREAD_OF)
        spread = values.agg(["mean", "std", "min", "max"]).T.set_axis(["mean", "sd", "lowest", "highest"], axis=1)
        return {
            "repeats": self._by_repeat.rename_axis("repeat").reset_index(),
            "repeat_spread": spread.rename_axis("metric").reset_index(),
            "instability": pd.DataFrame(self._moves),
            "instability_bins": self._bins,
        }

    @property
    def drawings(self) -> Drawings:
        noun = "Value" if self._is_amount else "Risk"
        return {"instability": partial(_draw, self._bins, noun) if len(self._bins) else None}

    @property
    def answer(self) -> Answer:
        question, ranking = "Is it stable?", self._performance.ranking
        values = self._by_repeat[ranking]
        lowest, highest, sd = (phrase(Estimate(value), ranking) for value in values.agg(["min", "max", "std"]))
        title = inline(self._performance.titles[ranking])
        spread = f"Over {len(values)} repeats, {title} runs from {lowest} to {highest} (SD {sd})."
        if not self._moves:
            return Answer(question, "unknown", spread, ["Too few patients were held out twice to compare their fits."])
        worst = max(self._moves, key=lambda row: row["mean_move"] - _STEADY * row["between_samples"])
        steady = worst["mean_move"] <= _STEADY * worst["between_samples"]
        mean, large, between = (self._size(worst[key]) for key in ("mean_move", "large_move", "between_samples"))
        noun = "value" if self._is_amount else f"risk for {worst['view']}" if worst["view"] else "risk"
        moves = f"between two fits a patient's {noun} moves by {mean} on average. Two patients differ by {between}."
        flips = f", and {worst['flips']:.0%} cross the threshold" if "flips" in worst else ""
        details = [f"One in twenty moves by {large} or more{flips}. {spread}"]
        if self._same_sides:
            summary = f"Only the random starts changed, not the training patients: {moves}"
            return Answer(question, "unknown" if steady else "doubtful", summary, details)
        if not steady:
            return Answer(question, "doubtful", f"Only roughly: {moves}", details)
        return Answer(question, "good", f"Yes: {moves}", details)

    def _size(self, move: float) -> str:
        return phrase(Estimate(move), "amount") if self._is_amount else f"{100 * move:.1f} percentage points"


def _refits(repeats: Sequence[Background]) -> Refits:
    held = [own.held_out for own in repeats]
    samples, patients = np.concatenate([own.rows for own in repeats]), np.concatenate([own.patients for own in held])
    if amounts := [own.values for own in held if isinstance(own, Amounts)]:
        return Refits.of(samples, np.concatenate(amounts), patients)
    risks, thresholds = np.hstack([(own.risks, own.thresholds) for own in held if isinstance(own, HeldOut)])
    return Refits.of(samples, risks, patients, risks >= thresholds)


def _draw(bins: pd.DataFrame, noun: str) -> Figure:
    figure, axes = canvas(*SQUARE)
    one = bins["one_fit"]
    axes.plot(one.agg(["min", "max"]), one.agg(["min", "max"]), label="The same", **REFERENCE)
    axes.vlines(one, bins["other_from"], bins["other_to"], color=COLOURS[1], linewidth=1.4)
    axes.plot(one, bins["other_median"], "o", color=COLOURS[1], markersize=3.5, label="Median and middle 95%")
    axes.set(xlabel=f"{noun} from one fit", ylabel=f"{noun} from another fit")
    axes.legend(loc="upper left", reverse=True)
    return figure
