"""How predictions move with each main variable, read from the exchanges that measured its importance.

A sample that is given a random donor's value is a draw from the partial dependence at that value. So nothing is scored
again: the changes in the predictions are averaged over the donors with like values.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from kmm.base.privacy import FEW_PATIENTS
from kmm.base.state import State
from kmm.cohorts.cohort import Cohort
from kmm.cohorts.private_summaries import shared_quantiles
from kmm.cohorts.records import Records
from kmm.evaluation.calibration import equal_bins
from kmm.evaluation.estimate import Z
from kmm.evaluation.groups import count_patients, divide, is_measurement
from kmm.evaluation.view import View
from kmm.runs.importance import pooled, questions

_MOST_VARIABLES = 6
_COLUMNS = ["input", "variable", "level", "value", "samples", "predicted", "predicted_low", "predicted_high"]


def dependence(scored: Sequence[State], cohort: Cohort, view: View, importance: pd.DataFrame) -> pd.DataFrame:
    """Return the mean prediction at each `level`, or band around a `value`, of the variables that matter most."""
    main = importance[(importance["variable"] != "") & (importance["drop"] > 0)]["drop"].astype(float)
    table: list[dict[str, Any]] = []
    if len(main):
        donors = np.concatenate([fold["rows"][fold["explained"]][fold["donors"]] for fold in scored])
        own, asked = view.risks(pooled(scored)), questions(scored)
    for place in main.nlargest(_MOST_VARIABLES).index:
        source, variable = asked[place]
        changes = view.risks(pooled(scored, asked[place])) - own
        values = _values(cohort.inputs[source], variable, cohort).take(donors).reset_index(drop=True)
        for group, members in _groups(values, cohort.patients[donors]):
            margin = Z * changes[members].std(ddof=1) / np.sqrt(members.sum())
            ends = own.mean() + changes[members].mean() + np.array([0, -margin, margin])
            ends = ends.clip(0, 1) if view.labels.amount is None else ends
            row = {"input": source, "variable": cohort.name_of(variable), **group, "samples": int(members.sum())}
            table.append(row | dict(zip(_COLUMNS[-3:], ends, strict=True)))
    return pd.DataFrame(table, columns=_COLUMNS)


def _values(records: Records, variable: str, cohort: Cohort) -> pd.Series:
    """Each sample's newest value; for a code that has no values, whether it was recorded."""
    everyone = range(len(records))
    if records.kind == "table":
        newest = records.frame[variable].set_axis(records.owners)
        newest = newest[~newest.index.duplicated(keep="last")].reindex(everyone)
        return newest if newest.dtype.kind == "f" else newest.map(cohort.name_of)
    chosen = (records.frame["code"] == variable).to_numpy()
    newest = records.frame["value"][chosen].groupby(records.owners[chosen]).last()
    if newest.notna().any():
        return newest.reindex(everyone)
    return pd.Series(np.where(np.isin(everyone, newest.index), "recorded", "not recorded"))


def _groups(values: pd.Series, patients: np.ndarray) -> Iterator[tuple[dict[str, Any], np.ndarray]]:
    """Yield each band or level of at least five patients, with a mark on its samples."""
    if not is_measurement(values):
        codes, names = divide(values, patients)
        groups = [({"level": name}, codes == code) for code, name in enumerate(names)]
    else:
        numbers = values.to_numpy(float, na_value=np.nan)
        known, bands = np.isfinite(numbers), np.full(len(numbers), -1)
        bands[known] = equal_bins(numbers[known], patients[known])
        groups = [
            ({"value": shared_quantiles(numbers[members], patients[members], [0.5])[0]}, members)
            for members in (bands == band for band in np.unique(bands[known]))
        ]
        groups.append(({"level": "(missing)"}, ~known))
    return ((group, members) for group, members in groups if count_patients(patients[members]) >= FEW_PATIENTS)
