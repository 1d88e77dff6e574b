"""Changed copies of a cohort, which show what a model's risks rest on."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pandas as pd

from kmm.base.privacy import FEW_PATIENTS
from kmm.cohorts.cohort import Cohort
from kmm.cohorts.records import Records
from kmm.features.extraction import vectors_key

MOST_VARIABLES = 100
MOST_CODES = 25


def with_records(cohort: Cohort, changed: dict[str, Records]) -> Cohort:
    return replace(cohort, inputs={**cohort.inputs, **changed})


def forms(cohort: Cohort, name: str) -> dict[str, Records]:
    """An input's raw records and, if it has them, its extracted vectors. They must change together."""
    return {key: cohort.inputs[key] for key in (name, vectors_key(name)) if key in cohort.inputs}


def variables(cohort: Cohort, name: str, risks: np.ndarray) -> tuple[list[str], int]:
    """Return a table's columns or the codes of events, and how many there are in all.

    Of too many, those are returned whose values go most with the model's risks. The outcome plays no part.
    """
    records = cohort.inputs[name]
    centred = pd.Series(risks - risks.mean()).take(records.owners).reset_index(drop=True)
    if records.kind == "table":
        strengths = pd.Series({column: _spread(centred, records.frame[column]) for column in sorted(records.frame)})
        return sorted(strengths.nlargest(MOST_VARIABLES).index), len(strengths)
    if records.kind != "events":
        return [], 0
    events = pd.DataFrame(
        {"risk": centred, "patient": cohort.patients[records.owners], "value": records.frame["value"]}
    )
    strengths = pd.Series(
        {
            str(code): own["risk"].sum() ** 2 / len(own) + _spread(own["risk"], own["value"])
            for code, own in events.groupby(records.frame["code"], observed=True)
            if own["patient"].nunique() >= FEW_PATIENTS
        },
        dtype=float,
    )
    return sorted(strengths.sort_index().nlargest(MOST_CODES).index), records.frame["code"].nunique()


def _spread(risks: pd.Series, values: pd.Series) -> float:
    """The risks' sum of squares between the levels, or the quarters, of `values`."""
    groups = np.ceil(values.rank(pct=True) * 4) if values.dtype.kind == "f" else values
    return float(((risks.groupby(groups, dropna=False).transform("mean") - risks.mean()) ** 2).sum())


def exchanged(cohort: Cohort, name: str, variable: str, donors: np.ndarray) -> Cohort:
    """Give each sample its donor's value of one variable or, if `variable` is empty, of the whole input."""
    records = cohort.inputs[name]
    if not variable:
        return with_records(cohort, {key: form.take(donors) for key, form in forms(cohort, name).items()})
    if records.kind == "table":
        if variable not in records.frame:  # tuning left it out of this fold's model
            return cohort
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
