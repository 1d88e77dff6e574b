"""What a source is asked for, the readers of tables, and the readmission label."""

from kmm.data.cohort import Exclusion, Request
from kmm.data.readmission import overlapping, readmitted
from kmm.data.repeated_rows import RepeatedRows
from kmm.data.repeats import PatientColumn, patient_columns, repeated_rows
from kmm.errors import suggest
from kmm.files.column import NO, YES, Column
from kmm.files.notation import Notation
from kmm.files.table import RawTable, read_table, table_digest
from kmm.files.vectors import read_vectors, vectors_of
from kmm.recipe.inputs import Input, Long

__all__ = [
    "NO",
    "YES",
    "Column",
    "Exclusion",
    "Input",
    "Long",
    "Notation",
    "PatientColumn",
    "RawTable",
    "RepeatedRows",
    "Request",
    "overlapping",
    "patient_columns",
    "read_table",
    "read_vectors",
    "readmitted",
    "repeated_rows",
    "suggest",
    "table_digest",
    "vectors_of",
]  # fmt: skip
