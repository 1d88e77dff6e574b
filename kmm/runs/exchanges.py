"""Giving samples their donors' values of one variable, for many variables in one set of records."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from kmm.cohorts.records import Records


def changed(records: Records, variables: Sequence[str], donors: np.ndarray) -> np.ndarray:
    """Mark the `(samples, variables)` that an exchange changes. Most keep a rare code's absence, or a flag's 0."""
    marks = np.zeros((len(records), len(variables)), bool)
    for own, variable in zip(marks.T, variables, strict=True):
        if records.kind == "table":
            codes = records.frame[variable].array.factorize()[0]
            own[records.owners[codes != np.append(codes, -1)[_lent_rows(records, donors)]]] = True
        else:
            hashes = records.where((records.frame["code"] == variable).to_numpy()).hashes()
            own[hashes != hashes[donors]] = True
    return marks


def exchanged(
    records: Records, variables: Sequence[str], donors: np.ndarray, rows: np.ndarray, places: np.ndarray
) -> Records:
    """Return the samples in `rows`, each with its donor's values of the one variable that its place names."""

    def records_of(some: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        positions, offsets = records.positions(some)
        return positions, np.repeat(np.arange(len(some)), np.diff(offsets))

    own, owners = records_of(rows)
    if records.kind == "table":
        stacked, lent = records.take(rows), _lent_rows(records, donors)[own]
        columns = {
            variable: records.frame[variable].array.take(np.where(places[owners] == place, lent, own), allow_fill=True)
            for place, variable in enumerate(variables)
        }
        frame = pd.concat([stacked.frame.drop(columns=list(columns)), pd.DataFrame(columns)], axis=1)
        return replace(stacked, frame=frame[records.frame.columns])
    codes = pd.Index(variables).get_indexer(records.frame["code"])
    lent, borrowers = records_of(donors[rows])
    kept, taken = codes[own] != places[owners], codes[lent] == places[borrowers]
    frame = records.frame.take(np.r_[own[kept], lent[taken]])
    return Records.of("events", frame, np.r_[owners[kept], borrowers[taken]], len(rows))


def _lent_rows(records: Records, donors: np.ndarray) -> np.ndarray:
    """For each row of a table, the donor's row that stands in for it, or -1 if the donor has none.

    They are counted from the newest; a donor with a shorter history lends its oldest row for the rest.
    """
    owners = records.owners
    age = records.offsets[owners + 1] - np.arange(len(owners))
    lent = np.maximum(records.offsets[donors[owners] + 1] - age, records.offsets[donors[owners]])
    return np.where(records.lengths[donors[owners]] > 0, lent, -1)
