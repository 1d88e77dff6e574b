"""Invented patients with a planted truth, on which outcomes and learners are checked."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import expit

from kmm.base.text import TEXT
from kmm.cohorts.cohort import Cohort
from kmm.cohorts.records import Records
from kmm.recipe.inputs import Table, Text
from kmm.testing.assertions import require
from kmm.testing.examples import RARE_NUMBER, RARE_WORD, WORDS

INPUTS = {"clinical": Table(columns=["marker", "noise", "ward"]), "note": Text(column=["note"])}


def invented_cohort(marker: np.ndarray, log_odds: np.ndarray) -> Cohort:
    """Return a patient for each value of `marker`, whose outcomes all follow from `log_odds`.

    Only the first patient has `RARE_WORD`, as id, ward and word, and `RARE_NUMBER`, as measurement and follow-up. Each
    input is absent for some of the others.
    """
    random, size = np.random.default_rng(len(marker)), len(marker)
    rows = np.arange(size)
    ids = [RARE_WORD, *map(str, range(1, size))]
    event = random.random(size) < expit(log_odds - 1)
    # With these times, the hazard is constant and proportional; follow-up ends after 3 to 12 years.
    onset, end = random.exponential(12 * np.exp(-log_odds / 2)), random.uniform(3, 12, size)
    attributes = {
        "event": event.astype(float),
        "status": (onset <= end).astype(float),
        "time": np.r_[RARE_NUMBER, np.minimum(onset, end)[1:]],
        "grade": pd.array(_grades(log_odds + random.logistic(size=size)), TEXT),
        "cause": np.where(onset <= end, 1.0 + (rows % 3 == 1), 0),
        "amount": np.r_[RARE_NUMBER, np.exp(log_odds / 2 + np.random.default_rng(0).normal(size=size) / 2)[1:]],
        "score": np.round(10 + 2 * marker),
    }
    table = {
        "marker": marker,
        "noise": np.r_[RARE_NUMBER, np.where(random.random(size) < 0.1, np.nan, random.normal(size=size))[1:]],
        "ward": pd.array([RARE_WORD, *random.choice(["east", "west", "north"], size - 1)], TEXT),
    }
    notes = pd.array([RARE_WORD, *map(" ".join, random.choice(WORDS, (size - 1, 3)))], TEXT)
    inputs = {
        "clinical": Records.of("table", pd.DataFrame(table), rows, size).where(rows % 29 != 2),
        "note": Records.of("text", pd.DataFrame({"text": notes}), rows, size).where(rows % 5 != 1),
    }
    return Cohort(pd.DataFrame({"id": ids, "patient": ids}, dtype=TEXT), pd.DataFrame(attributes), inputs)


def with_only(cohort: Cohort, columns: Iterable[str]) -> Cohort:
    """Return the cohort as a source reads it: with no attributes but those that were asked for."""
    columns = list(dict.fromkeys(columns))
    for column in columns:
        offered = ", ".join(cohort.attributes)
        require(column in cohort.attributes, f"the invented patients have no column {column!r}. Name one of {offered}.")
    return replace(cohort, attributes=cohort.attributes[columns])


def _grades(severity: np.ndarray) -> np.ndarray:
    return np.array(["mild", "moderate", "severe"])[np.digitize(severity, [0, 1.5])]
