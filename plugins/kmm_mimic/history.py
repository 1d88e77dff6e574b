"""The patients' course, as a task needs it to pick and label the samples."""

from collections.abc import Sequence

import pandas as pd

import kmm
from kmm.toolkit.files import TEXT, log
from kmm.toolkit.sources import History
from kmm_mimic.database import Database
from kmm_mimic.diagnoses import stays_with_codes

# From release 2.0 on, deaths are known for this long after a patient's last discharge.
_FOLLOWED = pd.Timedelta(days=365)
_SECOND = pd.Timedelta(seconds=1)

FOLLOW_UP = (
    "A patient is followed until 365 days after their last discharge, for which time MIMIC-IV has deaths outside "
    "hospital. Such a death counts from the start of its day. A diagnosis counts from the arrival for the stay that "
    "has its code, and one made elsewhere is not seen."
)


def history_of(database: Database, everyone: pd.DataFrame, stays: pd.DataFrame, task: kmm.Task) -> History:
    """Return `stays`, a selection of `everyone`'s rows, as entries. To a task of stays, only a death in one is told."""
    entries = pd.DataFrame(
        {
            "id": stays["hadm_id"].astype(TEXT),
            "patient": stays["subject_id"].astype(TEXT),
            "start": stays["admittime"],
            "end": stays["dischtime"],
            "died": stays["died"],
            "death": stays["deathtime"],
        }
    )
    if not task.of_stays:
        last_seen = _last_seen(everyone)
        entries = entries.assign(
            death=_deaths(everyone, last_seen)[stays.index], followed_until=(last_seen + _FOLLOWED)[stays.index]
        )
    alive = everyone[~everyone["posthumous"]]

    def events(codes: Sequence[str]) -> pd.DataFrame:
        coded = stays_with_codes(database, codes)
        for code in sorted(set(codes) - set(coded["code"])):
            log.warning("data.task: no stay has a diagnosis code that starts with %r.", code)
        diagnosed = everyone[everyone["hadm_id"].isin(coded["hadm_id"])]
        return pd.DataFrame({"patient": diagnosed["subject_id"], "time": diagnosed["arrival"]})

    return History(entries, pd.DataFrame({"patient": alive["subject_id"], "start": alive["admittime"]}), events)


def lacks_later_deaths(everyone: pd.DataFrame) -> bool:
    """Whether nobody is known to have died after their last discharge, as in release 1.0."""
    return not (everyone["dod"] > _last_seen(everyone)).any()


def _last_seen(everyone: pd.DataFrame) -> pd.Series:
    return everyone["dischtime"].fillna(everyone["admittime"]).groupby(everyone["subject_id"]).transform("max")


def _deaths(everyone: pd.DataFrame, last_seen: pd.Series) -> pd.Series:
    """Return each row's patient's death. `dod` is only a date, and cannot come before a discharge alive."""
    in_hospital = everyone["deathtime"].fillna(everyone["dischtime"]).where(everyone["died"])
    elsewhere = everyone["dod"].mask(everyone["dod"] <= last_seen, last_seen + _SECOND)
    return in_hospital.groupby(everyone["subject_id"]).transform("min").fillna(elsewhere)
