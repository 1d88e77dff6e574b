"""Reading how long each sample was followed, and how that ended."""

from dataclasses import replace

import numpy as np
import pandas as pd

import kmm
from kmm.toolkit.sources import NO, YES
from kmm_outcomes.cells import categories, refuse
from kmm_outcomes.events import Spelling, listed, read_events

_COMPETING = (
    "If another event, such as death, rules this one out, list its values in outcome.competing, as in competing: [2]. "
    "If they only end the follow-up, set competing: []."
)


def read_status(cohort: kmm.Cohort, column: str, positive: Spelling, competing: Spelling) -> kmm.Labels:
    """Return each sample's event. Without `competing`, all who did not have it must have the same status."""
    values = categories(cohort, column)
    wanted, others = (categories(cohort, column, listed(spelling)) for spelling in (positive, competing))
    if others.isin(wanted).any():
        raise kmm.KmmError("outcome.competing lists a value of outcome.positive. An event cannot compete with itself.")
    ruled_out = values.isin(others.dropna()).to_numpy() if listed(competing) else None
    if competing is not None and positive is None and values.isin(NO).any():  # further values were answered for
        positive = tuple(values[values.isin(YES)].unique()) or None
    try:
        labels = read_events(cohort, column, positive, aside=ruled_out)
    except kmm.KmmError as error:
        if competing is not None or values.nunique() <= 2 or values.isna().any():
            raise
        raise kmm.KmmError(f"{error} {_COMPETING}") from None
    if competing is None and labels.counts:
        raise kmm.KmmError(
            f"outcome.competing: beside the event, {column!r} has {values[labels.event == 0].nunique()} values, "
            f"and kmm does not guess what they mean. {_COMPETING}"
        )
    return replace(labels, competing=ruled_out)


def read_times(cohort: kmm.Cohort, column: str, setting: str, what: str) -> np.ndarray:
    values = cohort.attributes[column]
    if values.dtype.kind == "M":
        raise kmm.KmmError(f"outcome.{setting}: {column!r} holds dates. Give the length of follow-up as a number.")
    times = pd.to_numeric(values, errors="coerce").to_numpy(float)
    impossible = ~(np.isfinite(times) & (times >= 0))
    refuse(cohort, column, impossible, f"{what} is missing, negative or not a number", "Correct or remove those rows.")
    return times


def read_entry(cohort: kmm.Cohort, column: str, time: np.ndarray) -> np.ndarray:
    entry = read_times(cohort, column, "entry", "the time of entry")
    refuse(
        cohort,
        column,
        (entry > 0) & (entry >= time),
        "entry is not before the end of follow-up",
        "Count outcome.entry and outcome.time from the same start, and remove rows that were never followed.",
    )
    return entry
