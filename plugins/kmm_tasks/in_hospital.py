"""How a stay will end, predicted some hours after admission."""

from collections.abc import Collection, Mapping

import pandas as pd

import kmm
from kmm.toolkit.sources import History, Labelled
from kmm_tasks.follow_up import DAY, Delay, span


class _AfterAdmission(kmm.Task):
    """The samples are the stays that are still under way at the prediction time."""

    def __init__(self, hours: Delay = 24) -> None:
        self.hours = hours

    def times(self, entries: pd.DataFrame) -> pd.Series:
        return entries["start"] + span(hours=self.hours)

    def labelled(self, samples: pd.DataFrame, outcomes: Mapping[str, pd.Series], meaning: str) -> Labelled:
        left = samples["end"] <= samples["time"]
        dead = (samples["death"] <= samples["time"]) | (left & samples["died"])
        return Labelled(
            pd.DataFrame(outcomes),
            not_at_risk={
                f"died within {self.hours:g} hours of admission": dead,
                f"discharged within {self.hours:g} hours of admission": left,
            },
            unlabelled={"no discharge time": samples["end"].isna()},
            statements=[
                f"Each sample is one stay, and its prediction time is {self.hours:g} hours after admission. Stays that "
                f"had ended by then are excluded, and so are those that have not ended yet. {meaning}"
            ],
        )


@kmm.register("death_in_hospital")
class DeathInHospital(_AfterAdmission):
    """Some hours after admission, whether the stay will end in death: the column `died`.

    Args:
        hours: The prediction time, after admission. Patients who have died or left by then are excluded.

    Example:
        >>> import kmm
        >>> from kmm_tasks import DeathInHospital
        >>> data = {"source": "mimic_iv", "task": DeathInHospital(hours=48)}
        >>> kmm.Recipe(data=data, outcome={"column": "died"}, inputs={"ehr": kmm.Events()}).data["task"]
        {'death_in_hospital': {'hours': 48}}
    """

    columns = ("died",)

    def label(self, samples: pd.DataFrame, history: History, wanted: Collection[str]) -> Labelled:
        died = samples["died"] | (samples["death"] <= samples["end"])
        return self.labelled(samples, {"died": died}, "A stay is positive if the patient died in it.")


@kmm.register("length_of_stay")
class LengthOfStay(_AfterAdmission):
    """Some hours after admission, how long the stay will last: the columns `stay_days` in all, and `days_left`.

    Args:
        hours: The prediction time, after admission. Patients who have died or left by then are excluded.

    Example:
        >>> import kmm
        >>> from kmm_tasks import LengthOfStay
        >>> data = {"source": "mimic_iv", "task": LengthOfStay(hours=48)}
        >>> outcome = {"kind": "regression", "column": "days_left"}
        >>> kmm.Recipe(data=data, outcome=outcome, inputs={"ehr": kmm.Events()}).data["task"]
        {'length_of_stay': {'hours': 48}}
    """

    columns = ("stay_days", "days_left")

    def label(self, samples: pd.DataFrame, history: History, wanted: Collection[str]) -> Labelled:
        outcomes = {
            "stay_days": (samples["end"] - samples["start"]) / DAY,
            "days_left": (samples["end"] - samples["time"]) / DAY,
        }
        return self.labelled(samples, outcomes, "Its length is in days of 24 hours, until discharge alive or dead.")
