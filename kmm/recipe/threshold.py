"""The forms of `evaluate.threshold`."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from kmm.recipe.component import freeze, validated_by

ThresholdRule = Literal["prevalence", "f1"] | float | tuple[float, ...] | Mapping[str, float]

_MOST_THRESHOLDS = 9


def stated_thresholds(rule: ThresholdRule) -> tuple[float, ...]:
    """Return the risks that the rule gives outright, as it lists them. A rule that the data settle gives none."""
    return (rule,) if isinstance(rule, float) else rule if isinstance(rule, tuple) else ()


def needs_validation(rule: ThresholdRule) -> bool:
    """Whether the threshold is chosen among the validation patients' risks."""
    return rule == "f1" or isinstance(rule, Mapping)


def _rule(value: Any) -> ThresholdRule:
    if isinstance(value, Mapping):
        if list(value) != ["sensitivity"] or not _is_share(value["sensitivity"], ends=(1,)):
            raise ValueError("should give one sensitivity above 0 and up to 1, such as {sensitivity: 0.9}")
        return freeze({"sensitivity": float(value["sensitivity"])})
    if isinstance(value, list | tuple):
        if not all(map(_is_share, value)) or not 1 <= len(value) == len(set(value)) <= _MOST_THRESHOLDS:
            raise ValueError(f"should list up to {_MOST_THRESHOLDS} different risks between 0 and 1 (7.5% is 0.075)")
        return tuple(map(float, value))
    if _is_share(value):
        return float(value)
    if value not in ("prevalence", "f1"):
        raise ValueError(
            "should be a risk between 0 and 1 (7.5% is 0.075), a list of risks, {sensitivity: 0.9}, prevalence or f1"
        )
    return value


def _is_share(value: Any, ends: tuple[float, ...] = ()) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and (0 < value < 1 or value in ends)


Threshold = Annotated[ThresholdRule, validated_by(_rule)]
