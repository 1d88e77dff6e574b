"""Times in UTC, among which a date may hide: it is at midnight only by the hospital's own clock."""

from zoneinfo import available_timezones

import pandas as pd

from kmm.base.errors import KmmError

# Seen from UTC, every zone's day starts on a quarter hour.
_QUARTER_HOUR = pd.Timedelta(minutes=15)
_TELLING_SHARE = 0.1


def check_zone(name: str | None) -> None:
    """Refuse a `data.time_zone` that names no zone.

    Args:
        name: The setting's value.

    Raises:
        KmmError: If it is neither `None` nor a name of the time zone database.

    Example:
        >>> check_zone("Europe/Amsterdam")
    """
    if name is not None and name not in available_timezones():
        raise KmmError(f"data.time_zone: there is no zone {name!r}. Write a name such as Europe/Amsterdam or UTC.")


def refuse_lost_midnights(place: str, times: pd.Series, least_days: int = 1) -> None:
    """Ask for `data.time_zone` if a tenth of some times in UTC could be one and the same local midnight.

    Args:
        place: The file and column, for the message.
        times: The times in UTC, without their zone.
        least_days: On how many different days that time of day must occur.

    Raises:
        KmmError: If so many are at one quarter hour, other than UTC's own midnight.

    Example:
        >>> import pandas as pd
        >>> refuse_lost_midnights("labs.csv", pd.to_datetime(pd.Series(["2024-01-01 05:12", "2024-01-02 00:00"])))
    """
    clock = times - times.dt.normalize()
    shares = clock.value_counts(normalize=True)
    for common in shares.index[shares >= _TELLING_SHARE]:
        suspects = times[clock == common]
        if common and not common % _QUARTER_HOUR and suspects.nunique() >= least_days:
            raise KmmError(
                f"{place}: the times are in UTC, and many are at {suspects.iloc[0]:%H:%M}. They may be dates at a "
                "local midnight, whose records would count too early. Set data.time_zone to the hospital's zone, such "
                "as America/New_York, or to UTC if these are its own times of day."
            )
