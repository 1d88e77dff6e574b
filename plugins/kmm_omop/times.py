"""Dates without a time of day."""

import numpy as np
import pandas as pd

from kmm.toolkit.sources import as_days, end_of_day


def latest_moment(times: pd.Series) -> pd.Series:
    """Return each time, with a midnight moved to the end of its day as the timeline moves it."""
    days = as_days(times)
    return times + pd.to_timedelta(np.round((end_of_day(days) - days) * 86400), unit="s").as_unit("us")
