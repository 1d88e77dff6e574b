"""Radiology reports, which may have no admission number and are linked to stays by patient and time."""

import pandas as pd

from kmm_mimic.availability import available
from kmm_mimic.database import Database, load
from kmm_mimic.input_records import Linked
from kmm_mimic.queries import IN_WINDOW

_COLUMNS = ("note_id", "subject_id", "hadm_id", "charttime", "storetime", "text")
_REPORTS = f"""
    SELECT sample, note_id, charttime AS made, storetime AS stored, text
    FROM (SELECT * RENAME (subject_id AS patient, hadm_id AS stay) FROM records) JOIN stays ON {IN_WINDOW}"""


def link_reports(database: Database, windows: pd.DataFrame, bedside: bool, last: int | None) -> Linked:
    """Return each sample's newest reports with their `text`. An addendum is a report with times of its own."""
    reports = load(database.query("radiology", _COLUMNS, _REPORTS, stays=windows))
    written = reports["text"].str.contains(r"\S", na=False)
    reports = reports[written].sort_values("note_id")
    seen = available(reports, windows["time"], bedside, last=last)
    counts = {
        "radiology reports that are blank": int((~written).sum()),
        "radiology reports made or stored after {moment}": seen.late,
        "radiology reports withheld for want of a storetime": seen.undated,
        "radiology reports older than those that are kept": seen.old,
    }
    return Linked(reports.take(seen.records), counts, seen.late)
