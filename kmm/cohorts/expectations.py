"""What a model expects of new data: the levels and scales of its training samples."""

from __future__ import annotations

from typing import TypedDict

import numpy as np
import pandas as pd

from kmm.cohorts.cohort import Cohort
from kmm.cohorts.levels import common_levels
from kmm.cohorts.private_summaries import enough_patients
from kmm.cohorts.records import Records, columns_of
from kmm.cohorts.scales import learn_scale
from kmm.recipe.recipe import Recipe

# The graph's features reach the model too, so they are treated as one more input.
GRAPH = "(graph.features)"
_MOST_EVENTS = 2_000_000
_MOST_SCALES = 1000


class Expected(TypedDict, total=False):
    """What is expected of one column, or of the values of one code of events.

    Attributes:
        levels: A category's levels that at least five patients had.
        rare: The share of its values that were none of those.
        scale: A number's `UsualRange`, as a list.
        pair: Its two values, if it had only two.
        codes: For the column of events' codes, what is expected of each one's values.
    """

    levels: list[str]
    rare: float
    scale: list[float]
    pair: list[float]
    codes: dict[str, Expected]


# By input, then by column.
Expectations = dict[str, dict[str, Expected]]


def with_graph(recipe: Recipe, cohort: Cohort) -> dict[str, Records]:
    """Return the recipe's inputs, and the graph's features as a table under the name `GRAPH`."""
    inputs = {name: cohort.inputs[name] for name in recipe.inputs}
    if recipe.graph is not None and recipe.graph.features != "own":
        frame = cohort.attributes[list(recipe.graph.features)].select_dtypes(exclude="datetime")
        inputs[GRAPH] = Records.of("table", frame, np.arange(len(cohort)), len(cohort))
    return inputs


def learn_expectations(recipe: Recipe, cohort: Cohort) -> Expectations:
    """Describe the tables and events of these training samples, by nothing that fewer than five patients share."""
    expectations = {}
    for name, records in with_graph(recipe, cohort).items():
        if records.kind == "table":
            columns, patients = columns_of(as_checked(name, records.frame)), cohort.patients[records.owners]
            expectations[name] = {column: _of_column(columns[column], patients) for column in sorted(columns)}
        elif records.kind == "events":
            expectations[name] = {"code": _of_events(records, cohort.patients)}
    return expectations


def with_levels(recipe: Recipe, cohort: Cohort) -> Recipe:
    """Write each category's levels into a resolved recipe. `cohort` is what the saved model is trained on."""
    document = recipe.to_dict()
    for name, spec in document["inputs"].items():
        if spec["kind"] == "table":
            records = cohort.inputs[name]
            patients = cohort.patients[records.owners]
            spec["levels"] = {column: common_levels(records.frame[column], patients) for column in spec["categories"]}
    return Recipe.from_dict(document)


def as_checked(name: str, frame: pd.DataFrame) -> pd.DataFrame:
    """The graph's features are text as it was written, and the graph compares them whatever their case."""
    if name != GRAPH:
        return frame
    return frame.apply(lambda values: values if values.dtype.kind in "fiub" else values.str.casefold())


def _of_column(values: np.ndarray | pd.Series, patients: np.ndarray) -> Expected:
    if isinstance(values, np.ndarray):
        return _of_numbers(values, patients)
    levels = common_levels(values, patients)
    return {"levels": levels, "rare": 1 - float(values.isin(levels).sum() / max(values.count(), 1))}


def _of_numbers(values: np.ndarray, patients: np.ndarray) -> Expected:
    if (scale := learn_scale(values, patients)) is None:
        return {}
    distinct = pd.unique(values[np.isfinite(values)])
    if len(distinct) == 2 and all(enough_patients(patients[values == value]) for value in distinct):
        return {"scale": list(scale), "pair": sorted(distinct.tolist())}
    return {"scale": list(scale)}


def _of_events(records: Records, patients: np.ndarray) -> Expected:
    """Of very many events, those of evenly spaced samples are enough."""
    samples = np.arange(0, len(records), len(records.frame) // _MOST_EVENTS + 1)
    records = records.take(samples)
    frame, patients = records.frame, patients[samples][records.owners]
    values = frame["value"].to_numpy(float)
    measured = frame["code"].where(frame["value"].notna())
    places = measured.groupby(measured, observed=True).indices
    commonest = sorted(places, key=lambda code: (-len(places[code]), code))[:_MOST_SCALES]
    scales = {str(code): _of_numbers(values[places[code]], patients[places[code]]) for code in sorted(commonest)}
    return _of_column(frame["code"], patients) | {"codes": {code: scale for code, scale in scales.items() if scale}}
