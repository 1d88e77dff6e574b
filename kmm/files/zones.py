"""Times in UTC, among which a date may hide: it is at midnight only by the hospital's own clock."""

from zoneinfo import available_timezones

import pandas as pd

from kmm.base.errors import KmmError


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


def refuse_lost_midnights(place: str, times: pd.Series) -> None:
    """Ask for `data.time_zone` unless some times in UTC are all plain dates.

    No count of them can tell a few converted dates from true times, which are often rounded to the hour too.

    Args:
        place: The file and column, for the message.
        times: The times in UTC, without their zone.

    Raises:
        KmmError: If any has a time of day.

    Example:
        >>> import pandas as pd
        >>> refuse_lost_midnights("labs.csv", pd.to_datetime(pd.Series(["2024-01-01", "2024-01-02"])))
    """
    if (times > times.dt.normalize()).any():
        raise KmmError(
            f"{place}: the times are in UTC, where a date at local midnight looks like a time of day, and its record "
            "would count too early. Set data.time_zone to the hospital's zone, such as America/New_York, or to UTC if "
            "these are its own times of day."
        )
