"""The search for leaks, before anything is trained."""

from collections.abc import Collection, Iterator

import numpy as np
import pandas as pd

from kmm.base.errors import KmmError
from kmm.base.privacy import FEW_PATIENTS
from kmm.base.text import TEXT
from kmm.cohorts.audit.copies import copy_problem, suspects
from kmm.cohorts.audit.counts import LabelledRows, Predictor
from kmm.cohorts.audit.duplicates import duplicate_findings
from kmm.cohorts.audit.predictors import (
    Finding,
    absence_findings,
    code_findings,
    column_findings,
    ranked,
    word_findings,
)
from kmm.cohorts.cohort import Cohort, Labels, Notice
from kmm.cohorts.records import Records

LATE = "after the prediction time"
ALLOWED = "allowed by the recipe"
# The findings shown for one check on one input. The rest are counted.
MOST_FINDINGS = 5
_MOST_CODES = 100


def audit(cohort: Cohort, labels: Labels, *, outcome_columns: Collection[str], folds: np.ndarray) -> pd.DataFrame:
    """Refuse the outcome among the inputs, and return other signs of a leak as `check`, `input` and `finding`.

    Nothing found here changes a model, so held-out rows are examined too.

    Args:
        cohort: The samples and their inputs.
        labels: Their outcomes.
        outcome_columns: The columns that the outcome is read from.
        folds: The fold that holds each sample out; -1 if none does, and -2 for supplied validation rows.

    Raises:
        KmmError: With a problem for every input or column that is the outcome, a copy of it, or its follow-up time.
    """
    cohort = cohort.with_names()
    rows = LabelledRows(labels, cohort.patients)
    problems: list[str] = []
    notices: list[Notice] = []
    for name, records in cohort.inputs.items():
        copies, findings = _examine_columns(records, rows, outcome_columns)
        copies += filter(None, map(copy_problem, suspects(records, rows)))
        problems += [
            f"inputs.{name}: {copy}. Leave it out: an input holds only what is known at the prediction time."
            for copy in copies
        ]
        if not problems:
            findings += _examine_records(cohort, name, rows, np.asarray(folds))
            notices += _strongest(name, findings)
    if problems:
        raise KmmError(*problems)
    notices += [
        Notice(LATE, name, f"Records dated after the prediction time were withheld from the model: {count:,} in all.")
        for name, count in cohort.late.items()
        if count
    ]
    notices += cohort.notices
    notices += [Notice(ALLOWED, "", warning) for warning in cohort.warnings]
    return pd.DataFrame(notices, columns=["check", "input", "finding"], dtype=TEXT)


def examine_column(title: str, values: np.ndarray | pd.Series, rows: LabelledRows) -> tuple[str | None, list[Finding]]:
    """Say how a table's column copies the outcome, if it does, and return its other signs of a leak.

    This is the one detector of both the audit and `kmm init`. `title` names the column in their sentences.
    """
    column = Predictor(title, values, rows)
    findings = [*column_findings(column), *absence_findings(title, np.asarray(pd.isna(values)), rows)]
    return copy_problem(column, blank_is_a_value=True), findings


def _examine_columns(records: Records, rows: LabelledRows, outcome: Collection[str]) -> tuple[list[str], list[Finding]]:
    """Return the copies and the findings among a table's columns, or among the last values of common codes."""
    copies: list[str | None] = []
    findings: list[Finding] = []
    if records.kind == "table":
        present = np.flatnonzero(records.lengths)
        newest = records.frame.take(records.offsets[present + 1] - 1)
        rows = rows.take(present)
        for name, values in newest.items():
            if name in outcome:
                copies.append(f"column {name!r} is the outcome")
                continue
            copy, column_signs = examine_column(f"column {name!r}", values, rows)
            copies.append(copy)
            findings += column_signs
    elif records.kind == "events":
        for column in _last_values(records, rows):
            copies.append(copy_problem(column))
            findings += column_findings(column)
    return [copy for copy in copies if copy], findings


def _last_values(records: Records, rows: LabelledRows) -> Iterator[Predictor]:
    """Yield each sample's last value of the codes that most often have one."""
    measured = records.where(records.frame["value"].notna().to_numpy())
    owners, values = measured.owners, measured.frame["value"].to_numpy()
    places = measured.frame.groupby("code", observed=True).indices
    for code in sorted(places, key=lambda code: (-len(places[code]), code))[:_MOST_CODES]:
        samples = owners[places[code]]
        last = np.append(samples[1:] != samples[:-1], True)
        if len(np.unique(rows.patients[samples[last]])) >= FEW_PATIENTS:
            column = np.full(len(records), np.nan)
            column[samples[last]] = values[places[code][last]]
            yield Predictor(f"the last value of the code {code!r}", column, rows)


def _examine_records(cohort: Cohort, name: str, rows: LabelledRows, folds: np.ndarray) -> Iterator[Finding]:
    records = cohort.inputs[name]
    if records.frame.empty:
        return
    yield from absence_findings("this input", records.lengths == 0, rows)
    if records.kind == "events":
        yield from code_findings(records, rows)
    if records.kind == "text":
        yield from word_findings(records, rows, cohort.samples["id"])
    if records.kind in ("text", "image"):
        yield from duplicate_findings(records, cohort.patients, folds)


def _strongest(name: str, findings: list[Finding]) -> Iterator[Notice]:
    for check in sorted({finding.check for finding in findings}):
        alike = ranked(finding for finding in findings if finding.check == check)
        for finding in alike[:MOST_FINDINGS]:
            yield Notice(check, name, finding.sentence)
        if len(alike) > MOST_FINDINGS:
            hidden = len(alike) - MOST_FINDINGS
            yield Notice(check, name, f"Weaker findings of the same kind are not shown: {hidden:,} in all.")
