"""Dates as people spell them."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from kmm.base.errors import KmmError
from kmm.files.numbers import matches

_ZONE = r"z|utc|gmt|[+-]\d\d(?::?\d\d)?"
_PARTS = (
    r"^(?P<day>.{6,30}?)(?:[t:, ]+(?P<hour>[01]?\d|2[0-4]):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d(?:[.,]\d+)?))?"
    rf" ?(?P<half>[ap]m)? ?(?P<zone>{_ZONE})?)?$"
)
_DUTCH = {"mrt": "mar", "maa": "mar", "mei": "may", "okt": "oct"}
# Each layout of a day, once its separators are spaces, with its reading day first and month first.
_LAYOUTS = {
    r"\d{4} \d\d? \d\d?": ("%Y %m %d", "%Y %m %d"),
    r"(19|2[01])\d{6}": ("%Y%m%d", "%Y%m%d"),
    r"\d\d? [a-z]{3} \d{4}": ("%d %b %Y", "%d %b %Y"),
    r"[a-z]{3} \d\d? \d{4}": ("%b %d %Y", "%b %d %Y"),
    r"\d{4} [a-z]{3} \d\d?": ("%Y %b %d", "%Y %b %d"),
    r"\d\d? \d\d? \d{4}": ("%d %m %Y", "%m %d %Y"),
}
# What looks like a date, even if a setting is needed to read it.
DATE_LIKE = (
    r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?[-/]\d\d?[-/]\d\d"
    r"|\d\d?[- ]?[a-z]{3,9}\.?[- ]?(19|2[01])\d\d|\d\d?-[a-z]{3}-\d\d|[a-z]{3,9}\.? \d\d?,? \d{4})"
    r"([t:, ]+\d\d?:.{2,25})?"
)


def zoned(cells: pa.Array) -> np.ndarray:
    """Mark the cells that name a time zone."""
    return matches(cells, rf".*\d:\d\d(?:[.,]\d+)? ?(?:[ap]m)? ?(?:{_ZONE})")


def parse_dates(cells: pa.Array, date_format: str | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Read each cell day first, and month first. NaT marks a reading that is impossible. Zoned times become UTC."""
    part = _parts(cells)
    days, clock = part["day"].dictionary_encode(), _clock(part)
    readings = [reading[np.asarray(days.indices)] + clock for reading in _days(days.dictionary)]
    if date_format is not None:
        # One format serves the columns with a time of day and those without.
        day_format = re.split("[ T,]*%[HI]", date_format)[0]
        given = _strptime(days.dictionary, day_format)[np.asarray(days.indices)] + clock
        unread = np.isnat(given)
        given[unread] = _strptime(cells.filter(unread), date_format)
        unambiguous = np.where(readings[0] == readings[1], readings[0], np.datetime64("NaT", "us"))
        readings = [np.where(np.isnat(given), unambiguous, given)] * 2
    return readings[0], readings[1]


def utc_offsets(cells: pa.Array) -> np.ndarray:
    """Return how far each cell's own clock is ahead of UTC."""
    return _offset_minutes(_parts(cells)["zone"]).astype("timedelta64[m]")


def _parts(cells: pa.Array) -> dict[str, pa.Array]:
    parts = pc.extract_regex(pc.utf8_lower(cells), _PARTS)
    return {field.name: values.fill_null("") for field, values in zip(parts.type, parts.flatten(), strict=True)}


def _days(days: pa.Array) -> np.ndarray:
    days = pc.replace_substring_regex(days, r"([a-z]{3})[a-z]*", r" \1 ")
    days = pc.utf8_trim_whitespace(pc.replace_substring_regex(days, r"[-/., \x{a0}]+", " "))
    for dutch, english in _DUTCH.items():
        days = pc.replace_substring(days, dutch, english)
    readings = np.full((2, len(days)), "NaT", "datetime64[us]")
    for layout, formats in _LAYOUTS.items():
        if (fitting := matches(days, layout)).any():
            readings[:, fitting] = [_strptime(days.filter(fitting), form) for form in formats]
    return readings


def _clock(part: dict[str, pa.Array]) -> np.ndarray:
    """The time since midnight, less the zone's offset."""
    hour = _number(part["hour"])
    hour = np.where(matches(part["half"], ".m"), hour % 12 + 12 * matches(part["half"], "pm"), hour)
    seconds = (hour * 60 + _number(part["minute"]) - _offset_minutes(part["zone"])) * 60 + _number(part["second"])
    return np.round(seconds * 1e6).astype("timedelta64[us]")


def _offset_minutes(zones: pa.Array) -> np.ndarray:
    digits = _number(pc.utf8_rpad(pc.replace_substring_regex(zones, r"\D", ""), 4, "0"))
    return (digits // 100 * 60 + digits % 100) * np.where(matches(zones, "-.*"), -1, 1)


def _number(cells: pa.Array) -> np.ndarray:
    return np.asarray(pc.utf8_lpad(pc.replace_substring(cells, ",", "."), 1, "0").cast(pa.float64()))


def _strptime(cells: pa.Array, form: str) -> np.ndarray:
    try:
        parsed = pd.to_datetime(cells.to_numpy(zero_copy_only=False), format=form, errors="coerce", utc=True)
    except (ValueError, re.error) as error:
        raise KmmError(f"data.date_format: {form!r} is not a format such as '%d/%m/%Y'.") from error
    return np.array(parsed.tz_localize(None), "datetime64[us]")
