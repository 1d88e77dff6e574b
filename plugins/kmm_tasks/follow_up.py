"""Spans of time, and whether a sample was followed for long enough to have a label."""

from typing import Annotated

import pandas as pd
from pydantic import Field

from kmm.toolkit.settings import Positive
from kmm.toolkit.sources import History

DAY = pd.Timedelta(days=1).as_unit("us")
Days = Annotated[Positive, Field(le=50_000)]
Delay = Annotated[float, Field(ge=0, le=50_000)]

UNKNOWN_FOLLOW_UP = "Where the data do not say when a patient's follow-up ends, it is taken to be complete."


def span(days: float = 0, hours: float = 0) -> pd.Timedelta:
    """In microseconds, since nanoseconds cannot be added to a placeholder date such as 9999-12-31."""
    return pd.Timedelta(hours=24 * days + hours).round("us").as_unit("us")


def could_be_followed_until(samples: pd.DataFrame, history: History, closed: pd.Series) -> pd.Series:
    """Return the end of each sample's follow-up, had nothing happened at `closed`, such as a death.

    Follow-up that stops within a day of that would otherwise have gone on, at most until the data end.
    """
    until = samples["followed_until"]
    data_end = history.complete_entries()["followed_until"].max()
    return until.mask((until - closed).abs() <= DAY, closed.where(closed > data_end, data_end))


def too_short(samples: pd.DataFrame, until: pd.Series, days: float) -> dict[str, pd.Series]:
    """Return the rule against short follow-up, if the data say when any ends.

    It ignores the outcome: keeping the positives among these samples would overstate the risk.
    """
    if until.isna().all():
        return {}
    return {f"fewer than {days:g} days of follow-up before the data end": until < samples["time"] + span(days)}
