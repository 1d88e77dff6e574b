"""An input of numbers and categories among the samples' own columns."""

import numpy as np
import pandas as pd

import kmm
from kmm.toolkit.sources import Column, Timeline, as_days, suggest
from kmm_tables.samples import Samples


def read_flat(name: str, spec: kmm.Table, samples: Samples) -> kmm.Records:
    place = f"inputs.{name}"
    named, categories, numbers = set(spec.columns), set(spec.categories), set(spec.numbers)
    for setting in ("categories", "numbers", "dates"):
        for column in getattr(spec, setting):
            if column not in named:
                raise kmm.KmmError(f"{place}.{setting}: {column!r} is not in columns. {suggest(column, spec.columns)}")
    table = samples.everyone if spec.history else samples.table
    if spec.history or spec.dates:
        times = samples.times(f"{place}.{'history' if spec.history else 'dates'}")
        if spec.dates and times.dtype.kind != "M":
            raise kmm.KmmError(f"{place}.dates needs dates in data.time, but {samples.time!r} holds plain numbers.")
        now = samples.days(samples.times_in(table) if spec.history else times)

    columns: dict[str, np.ndarray | pd.Series] = {}
    for column in spec.columns:
        if column in spec.dates:
            dates = as_days(table[column].dates())
            late = np.greater(*samples.moments(table[column], dates, now))
            samples.read_log.late[name] = samples.read_log.late.get(name, 0) + int(late.sum())
            columns[column] = np.where(late, np.nan, np.maximum(now - dates, 0))
        else:
            columns[column] = _typed(table[column], column in categories, column in numbers, place)
    frame = pd.DataFrame(columns)
    filled = frame.notna().any(axis=1).to_numpy()
    if spec.dates:
        samples.read_log.statements.append(
            f"In {name!r}, dates are days before the prediction time, and a later date is missing."
        )
    if not spec.history:
        return kmm.Records.of("table", frame[filled], np.flatnonzero(filled), len(samples))

    samples.need(f"{place}.history", "patient")
    patients = pd.factorize(table[str(samples.patient)].ids())[0]
    usable = np.flatnonzero(filled & (patients >= 0) & ~np.isnan(now))
    # Samples at the same moment are ordered by their values, so that the order of the rows does not matter.
    content = pd.util.hash_pandas_object(frame[sorted(frame)], index=False).to_numpy()
    usable = usable[np.lexsort([content[usable], now[usable]])]
    stored, _ = samples.moments(table[str(samples.time)], now, now)
    timeline = Timeline(patients[usable], now[usable], stored[usable])
    earlier = timeline.visible(patients[samples.kept], np.nextafter(now[samples.kept], -np.inf), last=spec.history)
    samples.read_log.count(f"{name}: earlier samples beyond the last {spec.history}", earlier.old)
    samples.read_log.statements.append(
        f"{name!r} includes up to {spec.history} of the patient's samples with a strictly earlier {samples.time!r}."
    )
    own = np.flatnonzero(filled[samples.kept])
    rows = np.concatenate([usable[earlier.records], samples.kept[own]])
    return kmm.Records.of("table", frame.take(rows), np.concatenate([earlier.samples, own]), len(samples))


def _typed(column: Column, category: bool, number: bool, place: str) -> np.ndarray | pd.Series:
    if category or (not number and column.kind == "categories"):
        return column.categories()
    if number:
        return column.numbers()
    if column.kind == "dates":
        raise kmm.KmmError(
            f"{column.origin.name}, column {column.name!r} holds dates. List it in {place}.dates to use the days "
            "before the prediction time, or leave it out."
        )
    return column.numbers(f"Correct it or, if the column holds codes, list it in {place}.categories.")
