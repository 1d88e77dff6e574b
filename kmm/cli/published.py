"""The options of `kmm evaluate` that describe a published risk."""

from argparse import Namespace
from typing import Any

from kmm.base.errors import KmmError
from kmm.recipe.documents import assignment


def published_risk(options: Namespace) -> dict[str, Any]:
    """Return them as arguments of `kmm.evaluate`."""
    overrides = {"data.patient": options.patient} if _named(options.patient) else {}
    return {
        "risk": options.risk,
        "percent": options.percent,
        "outcome": options.outcome and _outcome(options),
        "overrides": overrides | dict(map(assignment, options.set)),
    }


def _outcome(options: Namespace) -> dict[str, Any]:
    if len(options.outcome) > 1:
        raise KmmError("A published risk is that of one event. Give --outcome once.")
    outcome = {"column": options.outcome[0]} | ({"positive": options.positive} if options.positive else {})
    if not _named(options.follow_up):
        if options.horizon is not None or options.competing or options.entry:
            raise KmmError("--horizon, --competing and --entry need --follow-up COLUMN.")
        return outcome
    if options.horizon is None:
        raise KmmError(f"Give --horizon: the time that the risk is for, in the unit of {options.follow_up!r}.")
    outcome |= {"kind": "survival", "time": options.follow_up, "horizon": options.horizon}
    if options.competing:
        outcome["competing"] = list(filter(_named, options.competing))
    return outcome | ({"entry": options.entry} if _named(options.entry) else {})


def _named(value: str | None) -> bool:
    return value not in (None, "none")
