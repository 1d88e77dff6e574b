"""The search for leaks, before anything is trained."""

from collections.abc import Collection, Iterable, Iterator, Mapping

import numpy as np
import pandas as pd

from kmm.base.errors import KmmError
from kmm.base.privacy import FEW_PATIENTS
from kmm.base.text import TEXT
from kmm.cohorts.audit.copies import copy_problem, grouping_problem, suspects
from kmm.cohorts.audit.counts import LabelledRows, Predictor
from kmm.cohorts.audit.duplicates import duplicate_findings
from kmm.cohorts.audit.events import ANY_EVENT, Events, screened_events
from kmm.cohorts.audit.pairs import pair_findings
from kmm.cohorts.audit.predictors import (
    Finding,
    absence_findings,
    code_findings,
    column_findings,
    ranked,
    word_findings,
)
from kmm.cohorts.cohort import Cohort, Labels, Notice
from kmm.cohorts.records import Records, columns_of

LATE = "after the prediction time"
ALLOWED = "allowed by the recipe"
# The findings shown for one check on one input. The rest are counted.
MOST_FINDINGS = 5
_MOST_CODES = 100


def audit(
    cohort: Cohort,
    labels: Labels,
    *,
    outcome_columns: Collection[str],
    folds: np.ndarray,
    views: Mapping[str, Labels] | None = None,
) -> pd.DataFrame:
    """Refuse the outcome among the inputs, and return other signs of a leak as `check`, `input` and `finding`.

    Nothing found here changes a model, so held-out rows are examined too.

    Args:
        cohort: The samples and their inputs.
        labels: Their outcomes.
        outcome_columns: The columns that the outcome is read from.
        folds: The fold that holds each sample out; -1 if none does, and -2 for supplied validation rows.
        views: The labels of each of the outcome's views, if it has several. A finding of only some names them.

    Raises:
        KmmError: With a problem for every input or column that is the outcome, a copy of it, or its follow-up time.
    """
    cohort = cohort.with_names()
    whole, events = LabelledRows(labels, cohort.patients), screened_events(views or {"": labels}, cohort.patients)
    problems: list[str] = []
    notices: list[Notice] = []
    for name, records in cohort.inputs.items():
        copies, findings = _examine_values(records, whole, events, outcome_columns)
        problems += [
            f"inputs.{name}: {copy}. Leave it out: an input holds only what is known at the prediction time."
            for copy in copies
        ]
        if not problems:
            findings += _examine_records(cohort, name, events, np.asarray(folds))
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


def examine_column(
    title: str, values: np.ndarray | pd.Series, whole: LabelledRows, events: Events
) -> tuple[str | None, dict[str, list[Finding]]]:
    """Say how a table's column copies the outcome, if it does, and return its other signs of a leak for each event.

    This is the one detector of both the audit and `kmm init`. `title` names the column in their sentences.
    """
    columns = {name: Predictor(title, values, rows) for name, rows in events.items()}
    absent = np.asarray(pd.isna(values))
    findings = {
        name: [*column_findings(column), *absence_findings(title, absent, events[name])]
        for name, column in columns.items()
    }
    return grouping_problem(title, values, whole) or _first_copy(columns, blank_is_a_value=True), findings


def naming_events(findings: Mapping[str, Iterable[Finding]]) -> list[Finding]:
    """Gather the findings of each event. One that is not the same for all of several says which event it is about."""
    by_event = {name: list(own) for name, own in findings.items() if name != ANY_EVENT}
    sentences = [{finding.sentence for finding in own} for own in by_event.values()]
    gathered: dict[str, Finding] = {}
    for name, own in by_event.items():
        for finding in own:
            general = len(by_event) > 1 and all(finding.sentence in others for others in sentences)
            sentence = finding.sentence if general or not name else f"For {name}: {finding.sentence}"
            gathered[sentence] = finding._replace(sentence=sentence)
    return list(gathered.values())


def _first_copy(columns: Mapping[str, Predictor], blank_is_a_value: bool = False) -> str | None:
    """`columns` holds one column, set against each event."""
    for name, column in columns.items():
        if problem := copy_problem(column, blank_is_a_value):
            return f"{problem} (for {name})" if name and not column.agreement.same_order else problem
    return None


def _examine_values(
    records: Records, whole: LabelledRows, events: Events, outcome: Collection[str]
) -> tuple[list[str], list[Finding]]:
    """Return the copies and the findings among a table's columns, the last values of common codes, texts or vectors."""
    copies: list[str | None] = []
    findings: list[Finding] = []
    if records.kind == "table":
        present = np.flatnonzero(records.lengths)
        newest = columns_of(records.frame.take(records.offsets[present + 1] - 1))
        whole, events = whole.take(present), {name: rows.take(present) for name, rows in events.items()}
        for name, values in newest.items():
            if name in outcome:
                copies.append(f"column {name!r} is the outcome")
                continue
            copy, column_signs = examine_column(f"column {name!r}", values, whole, events)
            copies.append(copy)
            findings += naming_events(column_signs)
        findings += [finding for _, finding in pair_findings(newest, whole)]
    elif records.kind == "events":
        for title, values in _last_values(records, whole.patients):
            columns = {name: Predictor(title, values, rows) for name, rows in events.items()}
            copies.append(grouping_problem(title, values, whole) or _first_copy(columns))
            findings += naming_events({name: column_findings(column) for name, column in columns.items()})
    suspected: dict[str, dict[str, Predictor]] = {}
    for name, rows in events.items():
        for column in suspects(records, rows):
            suspected.setdefault(column.title, {})[name] = column
    copies += map(_first_copy, suspected.values())
    return [copy for copy in copies if copy], findings


def _last_values(records: Records, patients: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    """Yield a title and each sample's last value, for the codes that most often have one."""
    measured = records.where(records.frame["value"].notna().to_numpy())
    owners, values = measured.owners, measured.frame["value"].to_numpy()
    places = measured.frame.groupby("code", observed=True).indices
    for code in sorted(places, key=lambda code: (-len(places[code]), code))[:_MOST_CODES]:
        samples = owners[places[code]]
        last = np.append(samples[1:] != samples[:-1], True)
        if len(np.unique(patients[samples[last]])) >= FEW_PATIENTS:
            column = np.full(len(records), np.nan)
            column[samples[last]] = values[places[code][last]]
            yield f"the last value of the code {code!r}", column


def _examine_records(cohort: Cohort, name: str, events: Events, folds: np.ndarray) -> Iterator[Finding]:
    records = cohort.inputs[name]
    if records.frame.empty:
        return
    absent = records.lengths == 0
    yield from naming_events({event: absence_findings("this input", absent, rows) for event, rows in events.items()})
    if records.kind == "events":
        yield from naming_events(code_findings(records, events))
    if records.kind == "text":
        yield from naming_events(word_findings(records, events, cohort.samples["id"]))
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
