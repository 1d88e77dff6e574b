"""The hospital's own clock, by which a day ends."""

from dataclasses import dataclass

import pandas as pd

from kmm.toolkit.sources import Column, refuse_lost_midnights


@dataclass(frozen=True)
class HospitalClock:
    """`time_zone` is the recipe's, which stands in for the clock of times in UTC."""

    time_zone: str | None

    def times(self, column: Column) -> pd.Series:
        """Return dates by the hospital's clock, without a zone. If that clock is in doubt, ask for it."""
        dates = column.dates()
        if dates.dt.tz is None:
            return dates
        own = column.local_dates(dates)
        in_utc = own == dates.dt.tz_localize(None)
        if self.time_zone:
            return own.mask(in_utc, dates.dt.tz_convert(self.time_zone).dt.tz_localize(None))
        refuse_lost_midnights(f"{column.origin.name}, column {column.name!r}", own[in_utc])
        return own
