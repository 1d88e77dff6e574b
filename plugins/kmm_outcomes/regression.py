"""An amount, such as a dose or a length of stay."""

from collections.abc import Mapping
from typing import Any, Literal

import numpy as np
import pandas as pd
import scipy
from scipy.special import logsumexp

import kmm
from kmm.toolkit.outcomes import Objective
from kmm.toolkit.printing import Formula
from kmm.toolkit.sources import suspected_codes
from kmm_outcomes.cells import refuse, require_known
from kmm_outcomes.likelihood import ByObjectives
from kmm_outcomes.warping import Warp

_TAIL = 0.05
# Errors below this, in standard deviations, count by their square. Larger ones count by their size.
_ROUNDING = 0.5
# With this factor, the loss of a usual outcome is about a negative log-likelihood, as learners' penalties expect.
_SHARPNESS = 2.0
# The spread of the errors follows the score only so far, since few validation samples lie beyond.
_USUAL_SCORE = 2.5


@kmm.register("regression")
class Regression(ByObjectives):
    """An amount. A prediction has its `value`, and `low` and `high` of a 90% prediction interval.

    The interval is fitted to the errors on the validation patients. It may be lopsided, and wider for larger values.

    Args:
        column: The column that holds it.
        estimate: What `value` is among patients who are alike. The `median` is the closest on average, and is learned
            on a scale that draws in a long tail. The `mean` adds up to the right total, as of beds or costs.
        limits: The least and the most that it can be, with `null` for no limit. Predictions stay within them. By
            default an amount that is never negative in training is never predicted so.

    Example:
        >>> import kmm
        >>> outcome = {"kind": "regression", "column": "days"}
        >>> recipe = kmm.Recipe.load("recipe.yaml").override({"outcome": outcome, "learners": ["linear"]})
        >>> list(kmm.run(recipe, out="runs/days").model.predict("patients.csv"))
        ['id', 'value', 'low', 'high', 'flags']
    """

    def __init__(
        self,
        column: str,
        estimate: Literal["median", "mean"] = "median",
        limits: tuple[float | None, float | None] | None = None,
    ) -> None:
        self.column, self.estimate, self.limits = column, estimate, limits

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.column,)

    def settle(self, cohort: kmm.Cohort) -> Mapping[str, Any]:
        amounts = _amounts(self.labels(cohort))
        for code in suspected_codes(amounts) if self.limits is None else ():
            refuse(
                cohort,
                self.column,
                np.isclose(amounts, code),
                f"{code:g} stands apart from the other values, as a code for an unknown one does",
                f"Leave those rows out with data.exclude: {{{self.column}: [{code:g}]}}. "
                "If it is a true value, set outcome.limits: [null, null].",
            )
        return {}

    def labels(self, cohort: kmm.Cohort) -> kmm.Labels:
        column = cohort.attributes[self.column]
        if column.dtype.kind == "M":
            raise kmm.KmmError(f"outcome.column: {self.column!r} holds dates. Give the amount as a number.")
        require_known(cohort, self.column, column.isna())
        amounts = pd.to_numeric(column, errors="coerce").to_numpy(float, na_value=np.nan)
        cure = "Correct it, or leave those rows out with data.exclude."
        refuse(cohort, self.column, ~np.isfinite(amounts), "this is not a number", cure)
        outside = amounts != np.clip(amounts, *self.limits or (None, None))
        refuse(cohort, self.column, outside, "this lies outside outcome.limits", cure)
        return kmm.Labels(np.zeros(len(amounts), np.int8), amount=amounts)

    def fit(self, labels: kmm.Labels) -> None:
        amounts = _amounts(labels)
        warp = Warp.symmetric(amounts) if self.estimate == "median" else Warp.straight(amounts)
        self.state = {"warp": list(warp), "limits": list(self.limits or (0 if amounts.min() >= 0 else None, None))}
        self.finish(labels, np.zeros((len(labels), 1)))

    def finish(self, labels: kmm.Labels, scores: np.ndarray) -> None:
        """Learn how the errors grow with the score, and then their quantiles in units of that spread."""
        errors = self._warp.scores(_amounts(labels)) - scores[:, 0]
        self.state = self.state | {"growth": _growth(np.abs(errors), _usual(scores))}
        errors = errors / self._spread(scores)
        # The k-th of n errors has k / (n + 1) of new ones below it, so the interval holds in a small cohort too.
        low, middle, high = np.quantile(errors, [_TAIL, 0.5, 1 - _TAIL], method="weibull").tolist()
        middle = middle if self.estimate == "median" else 0.0
        self.state["errors"] = {"value": middle, "low": min(low, middle), "high": max(high, middle)}

    def targets(self, labels: kmm.Labels) -> np.ndarray:
        return self._warp.scores(_amounts(labels))[:, None].astype(np.float32)

    def loss(self, targets: Any, scores: Any, ops: Any) -> Any:
        squares = ops.square(scores - targets)
        if self.estimate == "mean":
            return _SHARPNESS * squares / 2
        return _SHARPNESS * (ops.sqrt(squares + _ROUNDING**2) - _ROUNDING)

    def objectives(self, labels: kmm.Labels) -> list[Objective]:
        return [_Errors(self, self.targets(labels).astype(float))]

    def predict(self, scores: np.ndarray) -> dict[str, np.ndarray]:
        spread, errors = self._spread(scores), self.state["errors"]
        return {
            name: np.clip(self._warp.amounts(scores[:, 0] + spread * errors[name]), *self.state["limits"])
            for name in ("value", "low", "high")
        }

    def formula(self, reference: np.ndarray) -> Formula:
        """`lp` is in the outcome's own unit, unless a long tail was drawn in. It is then close to a logarithm."""
        warp, errors = self._warp, self.state["errors"]
        usual = f"clip((lp - {warp.mean:.8g}) / {warp.spread:.8g}, {-_USUAL_SCORE}, {_USUAL_SCORE})"
        lines = [f"error = {warp.spread:.8g} * exp({self.state['growth']:.8g} * {usual})"]
        for name in ("value", "low", "high"):
            amount = warp.written(f"lp + {errors[name]:.8g} * error" if errors[name] else "lp")
            for limit, bound in zip(self.state["limits"], ("max", "min"), strict=True):
                amount = amount if limit is None else f"{bound}({amount}, {limit:.8g})"
            lines.append(f"{name} = {amount}")
        return Formula(
            {"lp": np.array([warp.spread])},
            {"lp": warp.mean + warp.spread * reference[0]},
            [line.replace("+ -", "- ").replace("- -", "+ ") for line in lines],
            {"lp": "Difference in the value"},
            ratios=False,
        )

    def views(self, labels: kmm.Labels) -> Mapping[str, kmm.View]:
        return {"": kmm.View(labels, ("value",), self.title, ("low", "high"), self.estimate)}

    @property
    def _warp(self) -> Warp:
        return Warp(*self.state["warp"])

    def _spread(self, scores: np.ndarray) -> np.ndarray:
        return np.exp(self.state["growth"] * _usual(scores))


class _Errors(Objective):
    def __init__(self, outcome: Regression, targets: np.ndarray) -> None:
        self._outcome, self._targets, self.start = outcome, targets, targets.mean(axis=0)

    def loss(self, scores: np.ndarray) -> tuple[float, np.ndarray]:
        errors = scores - self._targets
        return float(self._outcome.loss(self._targets, scores, np).sum()), errors * self._weights(errors)

    def curvatures(self, scores: np.ndarray, slopes: np.ndarray) -> np.ndarray:
        """The weights of reweighted least squares, with which a step never overshoots."""
        return self._weights(scores - self._targets)

    def _weights(self, errors: np.ndarray) -> np.ndarray:
        if self._outcome.estimate == "mean":
            return np.full_like(errors, _SHARPNESS)
        return _SHARPNESS / np.sqrt(errors**2 + _ROUNDING**2)


def _amounts(labels: kmm.Labels) -> np.ndarray:
    assert labels.amount is not None
    return labels.amount


def _usual(scores: np.ndarray) -> np.ndarray:
    return scores[:, 0].clip(-_USUAL_SCORE, _USUAL_SCORE)


def _growth(sizes: np.ndarray, scores: np.ndarray) -> float:
    """Return by how much the log of the errors' mean size rises with the score, under a weak prior."""

    def loss(growth: float) -> float:
        level = logsumexp(-growth * scores, b=sizes + 1e-12)
        return float(len(sizes) * level + growth * scores.sum() + 2 * growth**2)

    return float(scipy.optimize.minimize_scalar(loss, bounds=(-2, 2), method="bounded").x)
