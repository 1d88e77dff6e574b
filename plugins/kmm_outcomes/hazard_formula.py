"""A time to event's risks, written down for a regression's report."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import scipy

from kmm.toolkit.printing import Formula
from kmm_outcomes.periods import Periods

_CUMULATIVE_INCIDENCE = (
    "Start with risk = 0 and free = 1. For each row of the baseline hazard in turn, up to the horizon:",
    "  a = hazard * exp(lp)",
    "  b = competing_hazard * exp(lp_competing)",
    "  risk = risk + free * (1 - exp(-a - b)) * a / (a + b)",
    "  free = free * exp(-a - b)",
)
_BY_PERIOD = "A row takes the linear predictors of the first horizon that is not before its time."


def hazard_formula(
    periods: Periods, baselines: Sequence[np.ndarray], reference: np.ndarray, listed: Sequence[str]
) -> Formula:
    """Give each cause and period a linear predictor, which is 0 for the reference patient.

    Args:
        baselines: Each cause's steps, for a score of 0.
        listed: The horizons' names in the recipe's order, if it lists them.
    """
    ends, causes = sorted(listed, key=float), len(baselines)
    suffixes = [f"_{end}" for end in ends] if len(ends) > 1 else [""]
    spans = [f", {start} to {end}" for start, end in pairwise(["0", *ends])] if len(ends) > 1 else [""]
    kinds = {"": ""} if causes == 1 else {"": ", cause-specific", "_competing": ", competing event"}
    effects = {
        f"lp{cause}{suffix}": f"Hazard ratio{words}{span}"
        for cause, words in kinds.items()
        for suffix, span in zip(suffixes, spans, strict=True)
    }
    weights = scipy.linalg.block_diag(*[periods.patterns.T] * causes)
    hazards = np.array(baselines) * np.exp(weights @ reference).reshape(causes, -1, 1)
    predictors = dict(zip(effects, weights, strict=True))
    if causes > 1:
        rising = hazards.sum(axis=0).ravel() > 0
        steps = {"time": periods.knots[1:], "hazard": hazards[0].ravel(), "competing_hazard": hazards[1].ravel()}
        lines = [*_CUMULATIVE_INCIDENCE, *[_BY_PERIOD][: len(ends) > 1]]
        return Formula(predictors, {}, lines, effects, baseline={name: own[rising] for name, own in steps.items()})
    totals = hazards[0].sum(axis=1)
    terms = [f"{total:.8g} * exp({name})" for total, name in zip(totals, predictors, strict=True)]
    columns = [f"risk_{end}" for end in ends] or ["risk"]
    lines = [f"{column} = 1 - exp(-{' - '.join(terms[:count])})" for count, column in enumerate(columns, 1)]
    lines += [f"risk = risk_{first}" for first in listed[:1]]
    return Formula(predictors, {}, lines, effects, baseline={"time": periods.ends, "hazard": totals})
