"""Times with a zone. A date without a time of day is at midnight only by the hospital's own clock."""

import pandas as pd
import pyarrow as pa

from kmm.toolkit.sources import refuse_lost_midnights

ENDS_IN_A_ZONE = r":\d\d(\.\d+)? ?(Z|UTC|[+-]\d\d(:?\d\d)?)$"
_TIME_IN_UTC = r"[ T](\d\d:\d\d)(:[\d.]+)? ?(?:Z|UTC|\+00(?::?00)?)$"
_UTC = ("UTC", "Etc/UTC", "Z", "+00:00")


def named_zones(schema: pa.Schema) -> dict[str, str]:
    """Return the zone of each column that names one. UTC says nothing, since many programs convert all times to it."""
    zones = {field.name: getattr(field.type, "tz", None) for field in schema}
    return {name: zone for name, zone in zones.items() if zone and zone not in _UTC}


def times_of_day_in_utc(cells: pd.DataFrame) -> dict[str, pd.Series]:
    """Return the time since midnight, for each column of text that is all in UTC."""
    times = {}
    for name, column in cells.items():
        parts = column.dropna().str.extract(_TIME_IN_UTC)
        if len(parts) and parts[0].notna().all():
            times[str(name)] = pd.to_timedelta(parts[0] + parts[1].fillna(":00"), errors="coerce")
    return times


def check_times_of_day(place: str, times: dict[str, pd.Series]) -> None:
    """Ask for the zone, unless the table's dates show that its clock is UTC itself."""
    dates = [own for name, own in times.items() if name.strip().lower().endswith("_date")]
    if dates and all((own == pd.Timedelta(0)).all() for own in dates):
        return
    for name, own in times.items():
        refuse_lost_midnights(f"{place}, column {name!r}", pd.Timestamp(0) + own)
