"""Asking the timeline which of a stay's records its sample may see."""

import numpy as np
import pandas as pd

from kmm.toolkit.sources import Timeline, Visible, as_days


def available(
    records: pd.DataFrame, times: pd.Series, bedside: bool, last: int | None = None, last_days: int | None = None
) -> Visible:
    """Return the records that were available at their sample's prediction time.

    Args:
        records: Each one's `sample`, when it was `made` and, for a table with a storetime, when it was `stored`.
        times: Each sample's prediction time.
        bedside: Whether a record that lacks its storetime is withheld. If not, it counts from when it was made.
        last: Keep this many of each sample's newest records.
        last_days: Keep the records of this many calendar days.
    """
    made = as_days(records["made"])
    stored = as_days(records["stored"]) if "stored" in records else None
    if bedside and stored is not None:
        made = np.where(np.isnan(stored), np.nan, made)
    timeline = Timeline(records["sample"].to_numpy(np.int64), made, stored)
    return timeline.visible(np.arange(len(times)), as_days(times), last, last_days)
