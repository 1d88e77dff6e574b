"""Giving samples their donors' values of one variable, for many variables in one set of records."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from kmm.cohorts.records import Records


def changed_samples(records: Records, variable: str, donors: np.ndarray) -> np.ndarray:
    """Return the samples that an exchange changes. Most keep a rare code's absence, or a flag's 0."""
    if records.kind == "table":
        codes = records.frame[variable].array.factorize()[0]
        return np.unique(records.owners[codes != np.append(codes, -1)[_lent_rows(records, donors)]])
    hashes = records.where((records.frame["code"] == variable).to_numpy()).hashes()
    return np.flatnonzero(hashes != hashes[donors])


def exchanged(records: Records, samples: Mapping[str, np.ndarray], donors: np.ndarray) -> Records:
    """Return each variable's `samples` one after another, with their donors' values of that variable alone."""
    rows = np.concatenate(list(samples.values()))
    places = np.repeat(np.arange(len(samples)), list(map(len, samples.values())))

    def records_of(some: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        positions, offsets = records.positions(some)
        return positions, np.repeat(np.arange(len(some)), np.diff(offsets))

    own, owners = records_of(rows)
    if records.kind == "table":
        stacked, lent = records.take(rows), _lent_rows(records, donors)[own]
        columns = {
            variable: records.frame[variable].array.take(np.where(places[owners] == place, lent, own), allow_fill=True)
            for place, variable in enumerate(samples)
        }
        frame = pd.concat([stacked.frame.drop(columns=list(columns)), pd.DataFrame(columns)], axis=1)
        return replace(stacked, frame=frame[records.frame.columns])
    codes = pd.Index(list(samples)).get_indexer(records.frame["code"])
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
