"""Readmission, predicted at discharge."""

from collections.abc import Collection

import pandas as pd

import kmm
from kmm.toolkit.files import TEXT
from kmm.toolkit.sources import History, Labelled, readmitted
from kmm_tasks.follow_up import UNKNOWN_FOLLOW_UP, Days, could_be_followed_until, too_short


@kmm.register("readmission")
class Readmission(kmm.Task):
    """At discharge, whether the patient will be admitted again: the column `readmitted`.

    Stays that end in death are excluded, and so are those too close to the data's end, whatever their outcome.

    A stay that overlaps is no readmission; with dates alone, nor is a return on the day of discharge. Where the source
    states no end, the data end at their last admission or discharge, and a discharge over a year after the last
    admission is taken for a placeholder.

    Args:
        days: A return counts if it starts after discharge, and within this many times 24 hours.

    Example:
        >>> import kmm
        >>> from kmm_tasks import Readmission
        >>> data = {"source": "mimic_iv", "task": Readmission(days=90)}
        >>> kmm.Recipe(data=data, outcome={"column": "readmitted"}, inputs={"ehr": kmm.Events()}).data["task"]
        {'readmission': {'days': 90}}
    """

    columns = ("readmitted",)

    def __init__(self, days: Days = 30) -> None:
        self.days = days

    def times(self, entries: pd.DataFrame) -> pd.Series:
        return entries["end"]

    def label(self, samples: pd.DataFrame, history: History, wanted: Collection[str]) -> Labelled:
        admissions = history.entries if history.admissions is None else history.admissions
        # The samples are the stays that end, and the admissions the stays that start.
        stays = pd.concat([samples[["patient", "end"]], admissions[["patient", "start"]].astype({"patient": TEXT})])
        returned = readmitted(stays["patient"], stays["start"], stays["end"], days=self.days)[: len(samples)]
        until = could_be_followed_until(samples, history, samples["death"])
        statements = [
            "Each sample is one stay, and its prediction time is the discharge. It is positive if the patient left "
            f"alive and any admission, planned or not, starts after discharge and at most {self.days:g} x 24 hours "
            "later. Returns elsewhere are not seen, and deaths after discharge do not count."
        ]
        if until.notna().any():
            statements.append("Stays with less follow-up are excluded, whatever their outcome.")
        if until.isna().any():
            statements.append(UNKNOWN_FOLLOW_UP)
        died = samples["died"] | (samples["death"] <= samples["time"])
        return Labelled(
            pd.DataFrame({"readmitted": returned}),
            unlabelled={"died in hospital": died, **too_short(samples, until, self.days)},
            statements=statements,
        )
