"""Finding the sample that each row of a long file belongs to."""

from typing import NamedTuple

import numpy as np
import pandas as pd

import kmm
from kmm.toolkit.sources import Column, Long, RawTable
from kmm_tables.samples import Samples, loosely, named

ALMOST_A_SAMPLE = "this identifier differs from a sample's only in its case or its leading zeros. Write both alike."
# A file is taken not to match if so few patients would have records by chance less often than this.
_CHANCE = 0.01
# Even if all had records in training, a patient or two may have none.
_MOST_COVERAGE = 0.8
# A model saved by kmm 0.1.0 does not know its coverage, so a low one is assumed.
_ASSUMED_COVERAGE = 0.1


class Link(NamedTuple):
    """A number for the key of each row, -1 where it is no sample's, and for the key of each sample."""

    rows: np.ndarray
    samples: np.ndarray


def joining_setting(name: str, table: RawTable, samples: Samples) -> str:
    """Return `id` if the file holds the samples' id column, and failing that `patient`."""
    if samples.id in table:
        return "id"
    if samples.patient not in table or (samples.id and table.near_miss(samples.id, named([samples.patient]))):
        if not (samples.id or samples.patient):
            raise kmm.KmmError(f"inputs.{name}.file is joined by the column in data.id or data.patient. Name one.")
        table.require(named([samples.id, samples.patient]), f"inputs.{name}.file is joined by data.id or data.patient")
    return "patient"


def link(name: str, spec: Long, table: RawTable, samples: Samples) -> Link:
    """Join the file as `spec.joined_by` says, and refuse one whose identifiers are not the samples'."""
    samples.need(f"inputs.{name}", str(spec.joined_by))
    key = getattr(samples, str(spec.joined_by))
    table.require([key], f"inputs.{name}.joined_by is {spec.joined_by}")
    sample_keys, known = pd.factorize(samples.ids if spec.joined_by == "id" else samples.patients)
    codes, listed = pd.factorize(table[key].ids())
    matched = known.get_indexer(listed)
    # A spreadsheet that drops leading zeros must not make an input silently absent.
    near = (matched < 0) & loosely(listed).isin(loosely(known.delete(matched[matched >= 0])))
    table[key].refuse(np.append(near, False)[codes], ALMOST_A_SAMPLE)
    joined = Link(np.append(matched, -1)[codes], sample_keys)
    patients = samples.patients.nunique()
    covered = samples.patients[np.isin(sample_keys, matched)].nunique()
    if samples.request.purpose == "train":
        if not covered:
            raise kmm.KmmError(f"inputs.{name}: no row of {table.name} has a sample's {key!r}. Check both files.")
        samples.read_log.settled[f"inputs.{name}.coverage"] = float(f"{covered / patients:.2g}")
    elif (joined.rows < 0).sum() > (joined.rows >= 0).sum():
        if not covered and _same_numbers(known, listed):
            _doubt(name, table[key], samples, "They differ only in letters or signs around the same numbers")
        elif spec.coverage and _too_few(covered, patients, spec.coverage):
            evidence = f"It has rows for {covered:,} of {patients:,} patients, against {spec.coverage:.0%} in training"
            _doubt(name, table[key], samples, evidence)
        elif spec.coverage is None and not covered and _too_few(0, patients, _ASSUMED_COVERAGE):
            _doubt(name, table[key], samples, f"It has rows for none of {patients:,} patients")
    return joined


def _too_few(covered: int, patients: int, coverage: float) -> bool:
    """Whether under a tenth of the usual share of patients have records, and chance is no explanation."""
    if 10 * covered > patients * coverage:
        return False
    from scipy.special import bdtr

    return bool(bdtr(covered, patients, min(coverage, _MOST_COVERAGE)) < _CHANCE)


def _same_numbers(known: pd.Index, listed: pd.Index) -> bool:
    """Whether one file writes as `P-012` every identifier that the other writes as `12`."""
    if not any(ids.str.isdigit().all() for ids in (known, listed)):
        return False
    ours, theirs = (loosely(ids.str.replace(r"\D", "", regex=True)) for ids in (known, listed))
    return bool((ours != "").all() and ours.isin(theirs).all())


def _doubt(name: str, ids: Column, samples: Samples, evidence: str) -> None:
    samples.unlike_training(
        f"inputs.{name}: the identifiers in {ids.origin.name}, column {ids.name!r}, seem not to be the samples'. "
        f"{evidence}.",
        "Write them alike in both files",
    )
