"""Applying a task to a table of stays."""

from typing import NamedTuple

import numpy as np
import pandas as pd

import kmm
from kmm.toolkit.sources import RawTable, pick_samples, read_table
from kmm_tables.course import Course
from kmm_tables.selection import Rules

# The column that is added for the prediction times.
TIME = "prediction time of the task"
# For readmission, the first lines of the flow table, by the task's reasons.
_AT_DISCHARGE = {
    "died in hospital": "died in hospital",
    "no prediction time": "no discharge time",
    "ended before it began": "discharged before admission",
}


class Tasked(NamedTuple):
    """A row for each stay and each of its prediction times, whether or not the task keeps it.

    Attributes:
        table: The stay's own columns, and `TIME`.
        suffixes: What is added to a stay's id for each of its prediction times.
        outcomes: The task's columns, for the rows that it keeps.
        rules: The rows that each of its reasons excludes.
    """

    table: RawTable
    suffixes: tuple[str, ...]
    outcomes: pd.DataFrame
    rules: Rules


def apply_task(course: Course) -> Tasked:
    table, task, training = course.table, course.task, course.request.purpose != "predict"
    if task.of_readmission and training:
        if course.key not in table:
            raise kmm.KmmError(f"{task.place} needs each stay's patient. Name that column in data.patient.")
        if not task.stays.get("died"):
            warning = f"{task.place} names no column died, so a death in hospital counts as no return."
            course.read_log.warnings.append(warning)
    task.refuse_course_as_input(course.request)
    picked = pick_samples(task.plugin, course.history(), course.request)
    course.read_log.statements[:0] = picked.statements

    rows = picked.candidates
    reasons = _AT_DISCHARGE if task.of_readmission and training else {}
    reasons = reasons | {reason: reasons.get(reason, reason) for reason, _ in picked.flow}
    times = read_table(pd.DataFrame({TIME: course.as_written(rows["time"])}))
    return Tasked(
        table=(table if len(rows) == len(table) else table.take(rows["entry"].to_numpy())).beside(times),
        suffixes=tuple(rows.loc[rows["entry"] == 0, "id"].str.removeprefix("0")),
        outcomes=picked.outcomes.set_axis(np.flatnonzero(rows["excluded"] == "")),
        rules={shown: (rows["excluded"] == reason).to_numpy() for reason, shown in reasons.items()},
    )
