"""What the verdict says of an updated model beside the model as it was."""

from __future__ import annotations

from kmm.evaluation.estimate import Estimate
from kmm.evaluation.held_out import BEFORE_UPDATING, MODEL
from kmm.report.answer import Answer
from kmm.report.performance import Assessment, Performance
from kmm.report.wording import estimate_in, inline, phrase

_CALIBRATION = ("observed_expected", "mean_error", "calibration_slope")


def is_update(performance: Assessment) -> bool:
    return BEFORE_UPDATING in list(performance.baselines.get("model", ()))


def update_answer(performance: Assessment) -> Answer:
    """An update hardly changes the ranking, so risks are compared by the Brier score, and amounts by their error."""
    [before] = performance.baselines.to_dict("records")
    metric, gain = performance.ranking, estimate_in(before, "difference")
    if isinstance(performance, Performance):
        observed, risks = performance.observed, performance.models
        errors = {name: (observed.event - own) ** 2 for name, own in risks.items()}
        metric, gain = "brier", observed.mean(errors[BEFORE_UPDATING] - errors[MODEL]).interval()
    details = [
        f"{performance.titles[name]}: {phrase(estimate_in(before, name), name)} before, "
        f"{phrase(performance.metrics[name], name)} after."
        for name in _CALIBRATION
        if name in before
    ]
    change = phrase(Estimate(-gain.value, -gain.high, -gain.low), f"{metric}_difference")
    result = f"its error ({inline(performance.titles[metric])}) changes by {change}."
    if gain.low > 0:
        return Answer("Did updating help?", "good", f"Yes: {result}", details)
    details.append("Unless the earlier model is clearly miscalibrated here, keep it.")
    if gain.high < 0:
        return Answer("Did updating help?", "bad", f"No: {result}", details)
    return Answer("Did updating help?", "doubtful", f"Not shown: {result}", details)
