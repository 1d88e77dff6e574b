"""Aggregates of a cohort's inputs. A model keeps those of its training samples, to measure shift and to explain."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from kmm.base.privacy import FEW_PATIENTS
from kmm.cohorts.cohort import Cohort
from kmm.cohorts.private_summaries import enough_patients, patients_by_code
from kmm.cohorts.records import Records, columns_of
from kmm.cohorts.scales import by_patient, shared_values

Profile = dict[str, dict[str, dict[str, Any]]]
RECORDS, CHARACTERS = "(records per sample)", "(characters)"
_MOST_LEVELS = 10
_BANDS = 5


class _Shift(NamedTuple):
    input: str
    variable: str
    development: float
    here: float
    difference: float
    missing_development: float
    missing_here: float


def profile(cohort: Cohort, names: Iterable[str], like: Profile | None = None) -> Profile:
    """Summarise each variable of each input. With `like`, categories are counted for the levels that it has."""
    summaries: Profile = {}
    for name in names:
        earlier = (like or {}).get(name, {})
        summaries[name] = {
            variable: _summary(values, cohort.patients, earlier.get(variable))
            for variable, values in _variables(cohort.inputs[name]).items()
        }
    return summaries


def shift(development: Profile, here: Profile) -> pd.DataFrame:
    """Compare two profiles by standardised differences of means and shares."""
    rows = []
    for name, variables in development.items():
        for variable, before in variables.items():
            after = here[name].get(variable, {"missing": 1.0})
            for label, (mean, variance) in _moments(variable, before).items():
                other, spread = _moments(variable, after).get(label, (np.nan, np.nan))
                difference = (other - mean) / np.sqrt((variance + spread) / 2 + 1e-12)
                rows.append(_Shift(name, label, mean, other, difference, before["missing"], after["missing"]))
    return pd.DataFrame(rows, columns=_Shift._fields)


def _variables(records: Records) -> dict[str, np.ndarray | pd.Series]:
    """Each sample's own value of each variable, missing where it lacks the input."""
    present = records.lengths > 0
    sizes = {RECORDS: records.lengths}
    if records.kind == "text":
        sizes[CHARACTERS] = np.bincount(records.owners, records.frame["text"].str.len(), len(records))
    variables = {name: np.where(present, values, np.nan) for name, values in sizes.items()}
    if records.kind == "table":
        variables |= dict(sorted(columns_of(records.newest).items()))
    return variables


def _summary(values: np.ndarray | pd.Series, patients: np.ndarray, like: Mapping[str, Any] | None) -> dict[str, Any]:
    seen = ~np.asarray(pd.isna(values))
    summary: dict[str, Any] = {"missing": float(1 - seen.mean())}
    if not enough_patients(patients[seen]):
        return summary
    if isinstance(values, np.ndarray):
        return summary | _number_summary(values[seen], patients[seen])
    codes, distinct = values.array.factorize()
    holders = dict(zip(distinct.tolist(), patients_by_code(codes, patients, len(distinct)).tolist(), strict=True))
    shares = dict(zip(holders, np.bincount(codes[seen], minlength=len(distinct)) / seen.sum(), strict=True))
    if like is None:
        common = [level for level in holders if holders[level] >= FEW_PATIENTS]
        levels = sorted(common, key=lambda level: (-holders[level], level))[:_MOST_LEVELS]
    else:
        levels = [level for level in like.get("levels", ()) if not 0 < holders.get(level, 0) < FEW_PATIENTS]
    return summary | {"levels": {level: float(shares.get(level, 0)) for level in levels}}


def _number_summary(values: np.ndarray, patients: np.ndarray) -> dict[str, Any]:
    """`typical` holds the means of equal bands of at least five patients, rounded so that none is a patient's own."""
    shared = shared_values(values, patients)
    values, medians = values[shared], np.sort(by_patient(values[shared], patients[shared]).median)
    if len(medians) < FEW_PATIENTS:
        return {}
    bands = np.array_split(medians, min(_BANDS, len(medians) // FEW_PATIENTS))
    typical = np.array([band.sum() / len(band) for band in bands])
    if spread := values.std():
        typical = typical.round(1 - int(np.floor(np.log10(spread))))
    return {"mean": float(values.mean()), "variance": float(values.var(ddof=1)), "typical": typical.tolist()}


def _moments(variable: str, summary: Mapping[str, Any]) -> dict[str, tuple[float, float]]:
    if "mean" in summary:
        return {variable: (summary["mean"], summary["variance"])}
    return {f"{variable} = {level}": (share, share * (1 - share)) for level, share in summary.get("levels", {}).items()}
