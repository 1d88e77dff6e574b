"""Tables that describe the cohort: Table 1, what is missing, and what was counted on the way."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from kmm.base.privacy import FEW_PATIENTS
from kmm.cohorts.private_summaries import enough_patients
from kmm.cohorts.records import columns_of
from kmm.evaluation.groups import QUARTILES, count_patients, decimals, divide, is_measurement, printable, suppress
from kmm.evaluation.observed import happened
from kmm.report.evidence import Background, Evidence
from kmm.report.wording import SUPPRESSED, number

_RECORDS = {"text": "Texts", "image": "Images", "vectors": "Vectors"}

# Among fewer patients than this, the three quartiles would be most of their own values.
_PATIENTS_FOR_QUARTILES = 2 * FEW_PATIENTS


def table_one(evidence: Background) -> pd.DataFrame:
    """Describe every sample of the cohort and, for one event, those with and without it."""
    cohort = evidence.cohort
    sides = {"all": np.ones(len(cohort), bool)}
    if isinstance(evidence, Evidence):
        sides |= {"no_event": ~happened(evidence.labels), "event": happened(evidence.labels)}
    rows = [
        {"input": "Cohort", "variable": "Samples"} | {side: f"{members.sum():,}" for side, members in sides.items()},
        {"input": "Cohort", "variable": "Patients"}
        | {side: f"{count_patients(cohort.patients[members]):,}" for side, members in sides.items()},
    ]

    def add(source: str, variable: str, column: np.ndarray | pd.Series, measured: bool) -> None:
        lines = (
            _quartiles(column, sides, cohort.patients) if measured else _categories(pd.Series(column), sides, evidence)
        )
        rows.extend({"input": source, "variable": variable} | line for line in lines)

    if evidence.labels.time is not None:
        follow_up = f"Follow-up, in {cohort.time_unit}" if cohort.time_unit else "Follow-up"
        add("Cohort", follow_up, evidence.labels.time, measured=True)
    if evidence.labels.amount is not None:
        add("Cohort", "Outcome", evidence.labels.amount, measured=True)
    listed = set()
    for name, records in cohort.inputs.items():
        if records.kind != "table":
            add(name, f"{_RECORDS.get(records.kind, 'Records')} per sample", records.lengths, measured=True)
            continue
        for variable, column in columns_of(records.newest).items():
            add(name, variable, column, measured := is_measurement(column))
            if not measured:
                listed.add(variable)
    for variable in evidence.subgroups:
        if variable not in listed:
            add("Subgroups", variable, cohort.attributes[variable], measured=False)
    return pd.DataFrame(rows, columns=["input", "variable", "level", *sides]).fillna("")


def missingness(evidence: Background) -> pd.DataFrame:
    """Count the samples that lack each input, where `variable` is empty, and each variable of a table."""
    patients, rows = evidence.cohort.patients, []
    for name, records in evidence.cohort.inputs.items():
        gaps = [("", records.lengths == 0)]
        if records.kind == "table":
            gaps += zip(records.frame, records.newest.isna().to_numpy().T, strict=True)
        for variable, gap in gaps:
            missing = _share(gap.sum(), len(gap))
            if gap.any() and not gap.all():
                if not enough_patients(patients[gap]):
                    missing = f"fewer than {FEW_PATIENTS} patients"
                elif not enough_patients(patients[~gap]):
                    missing = f"all but fewer than {FEW_PATIENTS} patients"
            rows.append({"input": name, "variable": variable, "missing": missing, "complete": not gap.any()})
    return pd.DataFrame(rows, columns=["input", "variable", "missing", "complete"])


def flow(evidence: Background) -> pd.DataFrame:
    """List the samples that each rule excluded, and those left after it."""
    steps = [("Read", 0), *evidence.cohort.flow]
    table = pd.DataFrame(steps, columns=["step", "excluded"])
    return table.assign(remaining=len(evidence.cohort) + table["excluded"].sum() - table["excluded"].cumsum())


def counts(evidence: Background) -> pd.DataFrame:
    """List all that was dropped, filled, cut short or withheld."""
    late = {f"{name}: dated after the prediction time": count for name, count in evidence.cohort.late.items()}
    stages = {
        "Reading the cohort": evidence.cohort.counts,
        "Withheld from the model": late,
        "Preparing the held-out samples": evidence.counts,
    }
    rows = [
        {"stage": stage, "what": what, "count": count} for stage, own in stages.items() for what, count in own.items()
    ]
    return pd.DataFrame(rows, columns=["stage", "what", "count"])


def _share(count: int, total: int) -> str:
    return f"{count:,} ({count / max(total, 1):.1%})"


def _quartiles(
    column: np.ndarray | pd.Series, sides: Mapping[str, np.ndarray], patients: np.ndarray
) -> Iterator[dict[str, Any]]:
    values = np.asarray(column, float)
    known = np.isfinite(values)
    line = {"level": "median (quartiles)"}
    digits = None
    for side, members in sides.items():
        own, owners = values[members & known], patients[members & known]
        if not enough_patients(owners, _PATIENTS_FOR_QUARTILES):
            line[side] = SUPPRESSED
            continue
        quartiles = np.quantile(own, QUARTILES)
        if digits is None:
            digits = max(decimals(np.ptp(quartiles) or abs(quartiles[1])), 0) if (values[known] % 1).any() else 0
        shown = printable(quartiles, digits, own, owners)
        low, median, high = (number(quartile, digits) for quartile in shown.tolist())
        line[side] = f"{median} ({low} to {high})"
    yield line


def _categories(column: pd.Series, sides: Mapping[str, np.ndarray], evidence: Background) -> Iterator[dict[str, Any]]:
    groups = divide(column, evidence.cohort.patients)
    hidden = np.zeros(len(groups.names), bool)
    if isinstance(evidence, Evidence):
        _, hidden = suppress(groups, sides["event"], evidence.cohort.patients, evidence.other_classes)
    sizes = {side: np.bincount(groups.codes[members], minlength=len(groups.names)) for side, members in sides.items()}
    for code, name in enumerate(groups.names):
        yield {"level": name} | {
            side: SUPPRESSED if hidden[code] and side != "all" else _share(size[code], size.sum())
            for side, size in sizes.items()
        }
