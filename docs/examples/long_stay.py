import pandas as pd

import kmm
from kmm.toolkit.settings import Positive
from kmm.toolkit.sources import Labelled


@kmm.register("long_stay")
class LongStay(kmm.Task):
    """A day after admission, whether the stay will be long: the column `long`.

    Args:
        days: A stay is long if it lasts more than this.
    """

    columns = ("long",)

    def __init__(self, days: Positive = 7) -> None:
        self.days = days

    def times(self, entries):
        return entries["start"] + pd.Timedelta(days=1)

    def label(self, samples, history, wanted):
        return Labelled(
            pd.DataFrame({"long": samples["end"] - samples["start"] > pd.Timedelta(days=self.days)}),
            not_at_risk={"left within a day": samples["end"] <= samples["time"]},
            unlabelled={"still in hospital": samples["end"].isna()},
            statements=[f"A stay is long if it lasts over {self.days:g} days. It is predicted a day after admission."],
        )
