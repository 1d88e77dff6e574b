"""What a source is asked for, the readers of tables, and the readmission label."""

from kmm.data.cohort import Exclusion, Request
from kmm.data.readmission import overlapping, readmitted

__all__ = ["Exclusion", "Request", "overlapping", "readmitted"]
