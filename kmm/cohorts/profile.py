"""Aggregates of a cohort's inputs. A model keeps those of its training samples, to measure shift and to explain."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from kmm.base.privacy import FEW_PATIENTS
from kmm.cohorts.cohort import Cohort
from kmm.cohorts.records import Records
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


def _variables(records: Records) -> dict[str, pd.Series]:
    """Each sample's own value of each variable, missing where it lacks the input."""
    present = records.lengths > 0
    sizes = {RECORDS: records.lengths}
    if records.kind == "text":
        sizes[CHARACTERS] = np.bincount(records.owners, records.frame["text"].str.len(), len(records))
    variables = {name: pd.Series(np.where(present, values, np.nan)) for name, values in sizes.items()}
    if records.kind == "table":
        newest = records.newest
        variables |= {column: newest[column] for column in sorted(newest)}
    return variables


def _summary(values: pd.Series, patients: np.ndarray, like: Mapping[str, Any] | None) -> dict[str, Any]:
    seen = values.notna().to_numpy()
    summary: dict[str, Any] = {"missing": float(1 - seen.mean())}
    values, patients = values[seen], patients[seen]
    if len(np.unique(patients)) < FEW_PATIENTS:
        return summary
    if values.dtype.kind == "f":
        return summary | _number_summary(values.to_numpy(), patients)
    holders = pd.Series(patients).groupby(values.to_numpy(object)).nunique()
    shares = values.value_counts(normalize=True)
    if like is None:
        levels = holders[holders >= FEW_PATIENTS].nlargest(_MOST_LEVELS).index
    else:
        levels = [level for level in like.get("levels", ()) if not 0 < holders.get(level, 0) < FEW_PATIENTS]
    return summary | {"levels": {level: float(shares.get(level, 0)) for level in levels}}


def _number_summary(values: np.ndarray, patients: np.ndarray) -> dict[str, Any]:
    """`typical` holds the means of equal bands of at least five patients, rounded so that none is a patient's own."""
    shared = shared_values(values, patients)
    values, medians = values[shared], np.sort(by_patient(values[shared], patients[shared]).median)
    if len(medians) < FEW_PATIENTS:
        return {}
    typical = [band.mean() for band in np.array_split(medians, min(_BANDS, len(medians) // FEW_PATIENTS))]
    if spread := values.std():
        typical = [np.round(mean, 1 - int(np.floor(np.log10(spread)))) for mean in typical]
    return {"mean": float(values.mean()), "variance": float(values.var(ddof=1)), "typical": list(map(float, typical))}


def _moments(variable: str, summary: Mapping[str, Any]) -> dict[str, tuple[float, float]]:
    if "mean" in summary:
        return {variable: (summary["mean"], summary["variance"])}
    return {f"{variable} = {level}": (share, share * (1 - share)) for level, share in summary.get("levels", {}).items()}
