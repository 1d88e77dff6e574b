"""What a source is asked for, the readers of tables, and the readmission label."""

from kmm.data.cohort import Exclusion, Request
from kmm.data.readmission import overlapping, readmitted
from kmm.errors import suggest
from kmm.files.column import NO, YES, Column
from kmm.files.notation import Notation
from kmm.files.table import RawTable, read_table, table_digest
from kmm.files.vectors import read_vectors, vectors_of
from kmm.recipe.inputs import Input, Long

__all__ = [
    "NO", "YES", "Column", "Exclusion", "Input", "Long", "Notation", "RawTable", "Request", "overlapping",
    "read_table", "read_vectors", "readmitted", "suggest", "table_digest", "vectors_of",
]  # fmt: skip
