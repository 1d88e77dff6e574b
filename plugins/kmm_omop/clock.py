"""Times with a zone. A date without a time of day is at midnight only by the hospital's own clock."""

from zoneinfo import available_timezones

import pandas as pd
import pyarrow as pa

import kmm

ENDS_IN_A_ZONE = r":\d\d(\.\d+)? ?(Z|UTC|[+-]\d\d(:?\d\d)?)$"
_TIME_IN_UTC = r"[ T](\d\d:\d\d)(:[\d.]+)? ?(?:Z|UTC|\+00(?::?00)?)$"
_UTC = ("UTC", "Etc/UTC", "Z", "+00:00")
# Where a day can start, seen from UTC: on the quarter hour.
_QUARTER_HOUR = r"\d\d:(00|15|30|45)"
_TELLING_SHARE = 0.1


def check_zone(name: str | None) -> None:
    if name is not None and name not in available_timezones():
        raise kmm.KmmError(f"data.time_zone: there is no zone {name!r}. Write a name such as Europe/Amsterdam or UTC.")


def named_zones(schema: pa.Schema) -> dict[str, str]:
    """Return the zone of each column that names one. UTC says nothing, since many programs convert all times to it."""
    zones = {field.name: getattr(field.type, "tz", None) for field in schema}
    return {name: zone for name, zone in zones.items() if zone and zone not in _UTC}


def times_of_day_in_utc(cells: pd.DataFrame) -> dict[str, pd.Series]:
    """Return the `HH:MM` of each column of text that is all in UTC. It is empty for a time that has seconds too."""
    times = {}
    for name, column in cells.items():
        parts = column.dropna().str.extract(_TIME_IN_UTC)
        if len(parts) and parts[0].notna().all():
            times[str(name)] = parts[0].mask(parts[1].str.contains("[1-9]", na=False), "")
    return times


def refuse_lost_midnights(place: str, times: dict[str, pd.Series]) -> None:
    """Ask for the zone if many of a column's times in UTC could be one and the same local midnight."""
    dates = [own for name, own in times.items() if name.strip().lower().endswith("_date")]
    if dates and all((own == "00:00").all() for own in dates):  # so the table's clock is UTC itself
        return
    for name, own in times.items():
        shares = own.value_counts(normalize=True).drop("00:00", errors="ignore")
        suspects = shares[shares.index.str.fullmatch(_QUARTER_HOUR) & (shares >= _TELLING_SHARE)]
        if len(suspects):
            raise kmm.KmmError(
                f"{place}, column {name!r}: the times are in UTC, and many are at {suspects.index[0]}. They may be "
                "dates at a local midnight, whose records would count too early. Set data.time_zone to the hospital's "
                "zone, such as America/New_York, or to UTC if these are its own times of day."
            )
