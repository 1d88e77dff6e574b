"""A patient's first event within a horizon, predicted at landmarks."""

from collections.abc import Collection
from typing import Annotated, Literal

import numpy as np
import pandas as pd
from pydantic import Field

import kmm
from kmm.toolkit.sources import History, Labelled
from kmm_tasks.follow_up import DAY, UNKNOWN_FOLLOW_UP, Days, Delay, could_be_followed_until, span, too_short

DEATH = "death"
_CENSORED, _EVENT, _DIED_FIRST = 0, 1, 2


@kmm.register("first_event")
class FirstEvent(kmm.Task):
    """At each landmark, whether a patient who has never had an event will have it within a horizon.

    The columns are `event`, 0 or 1; `days`, the time to the event, to death or to the end of follow-up, at most the
    horizon; and `status`, which is as `event` but 2 for a death that came first. If the outcome names `days`, samples
    with short follow-up are censored. If not, they are excluded, whatever their outcome.

    Args:
        codes: The event is the first record with any of these, as the source writes them. `death` is the patient's.
        days: The horizon, after the prediction time.
        landmarks: The prediction times, in days. Each gives a sample, whose id is `ID@DAYS` if there are several.
        after: Whether landmarks count from the `start` or the `end` of each stay, or other spell of observation.

    Example:
        >>> import kmm
        >>> from kmm_tasks import FirstEvent
        >>> data = {"source": "mimic_iv", "task": FirstEvent(codes="death", after="end")}
        >>> outcome = {"kind": "survival", "column": "event", "time": "days", "horizon": 365}
        >>> kmm.Recipe(data=data, outcome=outcome, inputs={"ehr": kmm.Events()}).data["task"]
        {'first_event': {'codes': 'death', 'after': 'end'}}
    """

    columns = ("event", "days", "status")
    of_stays = False

    def __init__(
        self,
        codes: Annotated[tuple[str, ...], Field(min_length=1)] | str,
        days: Days = 365,
        landmarks: Annotated[tuple[Delay, ...], Field(min_length=1)] | Delay = 0,
        after: Literal["start", "end"] = "start",
    ) -> None:
        self.codes = [str(code) for code in np.atleast_1d(codes)]
        self.days, self.landmarks, self.after = days, np.unique(landmarks).tolist(), after

    def times(self, entries: pd.DataFrame) -> pd.DataFrame:
        return pd.DataFrame({f"{days:.10g}": entries[self.after] + span(days) for days in self.landmarks})

    def label(self, samples: pd.DataFrame, history: History, wanted: Collection[str]) -> Labelled:
        now = samples["time"]
        death = _earliest(samples["death"], samples["end"].where(samples["died"]))
        first = self._first(samples, history, death)
        closed = _earliest(first, death)
        until = could_be_followed_until(samples, history, closed)
        stopped = _earliest(closed, until, now + span(self.days))
        status = np.select([first == stopped, death == stopped], [_EVENT, _DIED_FIRST], _CENSORED)

        censoring = "days" in wanted
        short = {"no follow-up": stopped <= now} if censoring else too_short(samples, until, self.days)
        return Labelled(
            pd.DataFrame({"event": status == _EVENT, "days": (stopped - now) / DAY, "status": status}),
            not_at_risk={
                "had the event by the prediction time": first <= now,
                "died by the prediction time": death <= now,
                "no longer followed at the prediction time": until < now,
            },
            unlabelled=short,
            statements=[self._statement(censoring), *([UNKNOWN_FOLLOW_UP] if until.isna().any() else [])],
        )

    def _first(self, samples: pd.DataFrame, history: History, death: pd.Series) -> pd.Series:
        """Return the time of the patient's first event ever."""
        times = [death] if DEATH in self.codes else []
        if coded := [code for code in self.codes if code != DEATH]:
            firsts = history.occurrences(coded).groupby("patient")["time"].min()
            times.append(firsts.reindex(samples["patient"]).set_axis(samples.index))
        return _earliest(*times)

    def _statement(self, censoring: bool) -> str:
        landmarks = ", ".join(f"{days:g}" for days in self.landmarks)
        short = "censored" if censoring else "excluded, whatever their outcome"
        return (
            f"The prediction times are {landmarks} days after the {self.after} of each stay or spell of observation. "
            f"The event is the patient's first record of {' or '.join(self.codes)}, within {self.days:g} days after "
            "that. Patients who had it, had died or were no longer followed by then are excluded. Samples with less "
            f"follow-up are {short}.{'' if censoring or DEATH in self.codes else ' An earlier death is no event.'}"
        )


def _earliest(*times: pd.Series) -> pd.Series:
    return pd.Series(np.fmin.reduce([each.to_numpy("datetime64[us]") for each in times]), times[0].index)
