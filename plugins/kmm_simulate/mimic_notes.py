"""Discharge summaries, their addenda and radiology reports."""

import numpy as np
import pandas as pd

from kmm_simulate import mimic_wording as wording
from kmm_simulate.phrases import join
from kmm_simulate.physionet import DAY, HOUR

_HEADER = "\nName:  ___          Unit No:   ___\n\nAdmission Date:  ___          Discharge Date:   ___\n\n"
# The sentences of hospital course in a summary of one, two and three chunks of 510 word pieces.
_COURSE = np.array([0, 2, 25, 69])


def discharge(rng: np.random.Generator, stays: pd.DataFrame) -> pd.DataFrame:
    """As in MIMIC, `charttime` is only the date, and `storetime` may follow the discharge or be missing."""
    stays = stays[stays["summary"]]
    count = len(stays)
    stored = stays["dischtime"] + np.where(rng.random(count) < 0.7, -2 * HOUR, 3 * DAY) * rng.uniform(0.1, 1, count)
    summaries = stays.assign(
        note_type="DS",
        charttime=stays["dischtime"] // DAY * DAY,
        storetime=(stored - np.where(rng.random(count) < 0.01, DAY, 0)).mask(rng.random(count) < 0.003),
        text=_summaries(rng, stays),
    )
    addenda = summaries[~summaries["died"] & (rng.random(count) < 0.04)]
    count = len(addenda)
    addenda = addenda.assign(
        note_type="AD",
        storetime=addenda["dischtime"] + rng.integers(30 * DAY, 35 * DAY, count),
        text=np.where(addenda["returns"], wording.RETURNED.draw(rng, count), wording.ADDENDUM.draw(rng, count)),
    )
    return _numbered(pd.concat([summaries, addenda]))


def radiology(rng: np.random.Generator, stays: pd.DataFrame) -> pd.DataFrame:
    """Most stays have a chest report from their first hours. Those written after the discharge give a return away."""
    early = stays[rng.random(len(stays)) < 0.8]
    count = len(early)
    early = early.assign(
        charttime=early["admittime"] + rng.integers(10, 12 * HOUR, count),
        text=np.where(early["opacity"], wording.OPACITY.draw(rng, count), wording.CLEAR.draw(rng, count)),
    )
    later = stays[stays["returns"] & ~stays["died"] & (rng.random(len(stays)) < 0.2)]
    later = later.assign(charttime=later["dischtime"] + 2 * HOUR, text=wording.RETURNED.draw(rng, len(later)))
    reports = pd.concat([early, later])
    count = len(reports)
    return _numbered(
        reports.assign(
            note_type="RR",
            hadm_id=reports["hadm_id"].astype("Int64").mask(rng.random(count) < 0.2),
            storetime=reports["charttime"] + rng.integers(30, 18 * HOUR, count),
            text="EXAMINATION:  CHEST\n\nIMPRESSION:\n\n" + reports["text"],
        )
    )


def _numbered(notes: pd.DataFrame) -> pd.DataFrame:
    notes = notes.sort_index(kind="stable")
    numbers = notes.groupby("subject_id").cumcount() + 1
    names = zip(notes["subject_id"], notes["note_type"], numbers, strict=True)
    return notes.assign(note_seq=numbers.to_numpy(), note_id=["{}-{}-{}".format(*name) for name in names])


def _summaries(rng: np.random.Generator, stays: pd.DataFrame) -> np.ndarray:
    count, died, chunks = len(stays), stays["died"].to_numpy(), stays["chunks"].to_numpy()

    def passage(unstable: pd.Series, sentences: int) -> np.ndarray:
        shape = (count, sentences)
        on_topic = rng.random(shape) < 0.9
        text = np.where(
            unstable.to_numpy()[:, None] & on_topic, wording.UNSTABLE.draw(rng, shape), wording.STABLE.draw(rng, shape)
        )
        return join(np.where(died[:, None], wording.DYING.draw(rng, shape, 0.8), text))

    complaint = rng.integers(0, len(wording.COMPLAINTS), count)
    stories = np.stack([phrases.draw(rng, (count, 3)) for phrases in wording.COMPLAINTS.values()])
    course = wording.COURSE.draw(rng, (count, _COURSE.max()))
    sections = {
        "Chief Complaint": np.array(list(wording.COMPLAINTS), object)[complaint],
        "Overview": passage(stays["unstable_opening"], 17),
        "History of Present Illness": join(stories[complaint, np.arange(count)]),
        "Brief Hospital Course": join(np.where(np.arange(_COURSE.max()) < _COURSE[chunks, None], course, "")),
        "Transitional Issues": np.where(chunks > 1, passage(stays["unstable_ending"], 19), "None."),
        "Discharge Condition": np.where(died, wording.DEATH.draw(rng, count), wording.DISCHARGE.draw(rng, count)),
    }
    return _HEADER + np.sum([f"{title}:\n" + text + "\n\n" for title, text in sections.items()], axis=0)
