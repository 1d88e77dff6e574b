"""Changed copies of a cohort, which show what a model's risks rest on."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pandas as pd

from kmm.data.cohort import Cohort
from kmm.data.records import Records
from kmm.model.extraction import vectors_key
from kmm.roles import FEW_PATIENTS

MOST_VARIABLES = 100
MOST_CODES = 20


def with_records(cohort: Cohort, changed: dict[str, Records]) -> Cohort:
    return replace(cohort, inputs={**cohort.inputs, **changed})


def forms(cohort: Cohort, name: str) -> dict[str, Records]:
    """An input's raw records and, if it has them, its extracted vectors. They must change together."""
    return {key: cohort.inputs[key] for key in (name, vectors_key(name)) if key in cohort.inputs}


def variables(cohort: Cohort, name: str) -> list[str]:
    """A table's columns, or the commonest codes of events."""
    records = cohort.inputs[name]
    if records.kind == "table":
        return sorted(records.frame)[:MOST_VARIABLES]
    if records.kind != "events":
        return []
    holders = pd.Series(cohort.patients[records.owners]).groupby(records.frame["code"], observed=True).nunique()
    holders = holders[holders >= FEW_PATIENTS].rename(index=str).sort_index()
    return holders.nlargest(MOST_CODES).index.tolist()


def exchanged(cohort: Cohort, name: str, variable: str, donors: np.ndarray) -> Cohort:
    """Give each sample its donor's value of one variable or, if `variable` is empty, of the whole input."""
    records = cohort.inputs[name]
    if not variable:
        return with_records(cohort, {key: found.take(donors) for key, found in forms(cohort, name).items()})
    if records.kind == "table":
        # Counted from the newest row; a donor with a shorter history lends its oldest row for the rest.
        owners = records.owners
        age = records.offsets[owners + 1] - np.arange(len(owners))
        lent = np.maximum(records.offsets[donors[owners] + 1] - age, records.offsets[donors[owners]])
        values = records.frame[variable].reindex(np.where(records.lengths[donors[owners]] > 0, lent, -1))
        frame = records.frame.copy()
        frame[variable] = values.array
        return with_records(cohort, {name: replace(records, frame=frame)})
    chosen = (records.frame["code"] == variable).to_numpy()
    parts = records.where(~chosen), records.where(chosen).take(donors)
    frame, owners = pd.concat([part.frame for part in parts]), np.concatenate([part.owners for part in parts])
    return with_records(cohort, {name: Records.of("events", frame, owners, len(records))})
