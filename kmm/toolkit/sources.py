"""What a source is asked for, the readers of tables, and the readmission label."""

from kmm.base.errors import suggest
from kmm.cohorts.cohort import Exclusion, Notice, Request, all_integers
from kmm.cohorts.readmission import overlapping, readmitted
from kmm.cohorts.repeats import find_patients
from kmm.files.column import NO, YES, Column
from kmm.files.header import header_key
from kmm.files.missing_codes import suspected_codes
from kmm.files.notation import Notation
from kmm.files.table import RawTable, read_table, table_digest
from kmm.files.units import Measured
from kmm.files.vectors import read_vectors, vector_columns, vectors_of
from kmm.recipe.inputs import Input, Long

__all__ = [
    "NO",
    "YES",
    "Column",
    "Exclusion",
    "Input",
    "Long",
    "Measured",
    "Notation",
    "Notice",
    "RawTable",
    "Request",
    "all_integers",
    "find_patients",
    "header_key",
    "overlapping",
    "read_table",
    "read_vectors",
    "readmitted",
    "suggest",
    "suspected_codes",
    "table_digest",
    "vector_columns",
    "vectors_of",
]
