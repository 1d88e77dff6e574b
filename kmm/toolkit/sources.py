"""What a source is asked for, the readers of tables, the timeline, and what a task is handed and returns."""

from kmm.base.errors import suggest
from kmm.cohorts.cohort import Exclusion, Notice, Request, all_integers
from kmm.cohorts.readmission import overlapping, readmitted
from kmm.cohorts.records import columns_of
from kmm.cohorts.repeats import find_patients
from kmm.cohorts.timeline import ALWAYS, MOST_RECORDS, Timeline, TimeUnit, Visible, as_days, end_of_day, latest_moment
from kmm.files.column import NO, YES, Column
from kmm.files.header import header_key
from kmm.files.missing_codes import suspected_codes
from kmm.files.notation import Notation
from kmm.files.table import RawTable, read_table, table_digest
from kmm.files.units import Measured
from kmm.files.vectors import read_vectors, vector_columns, vectors_of
from kmm.files.zones import check_zone, refuse_lost_midnights
from kmm.recipe.inputs import Input, Long
from kmm.roles.sample_form import RecordList, SampleField, SampleForm
from kmm.roles.task import History, Labelled, Picked, TaskSetting, pick_samples

__all__ = [
    "ALWAYS",
    "MOST_RECORDS",
    "NO",
    "YES",
    "Column",
    "Exclusion",
    "History",
    "Input",
    "Labelled",
    "Long",
    "Measured",
    "Notation",
    "Notice",
    "Picked",
    "RawTable",
    "RecordList",
    "Request",
    "SampleField",
    "SampleForm",
    "TaskSetting",
    "TimeUnit",
    "Timeline",
    "Visible",
    "all_integers",
    "as_days",
    "check_zone",
    "columns_of",
    "end_of_day",
    "find_patients",
    "header_key",
    "latest_moment",
    "overlapping",
    "pick_samples",
    "read_table",
    "read_vectors",
    "readmitted",
    "refuse_lost_midnights",
    "suggest",
    "suspected_codes",
    "table_digest",
    "vector_columns",
    "vectors_of",
]
