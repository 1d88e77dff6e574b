"""Inputs with any number of records for each sample: events, notes, films and vectors."""

import os
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

import kmm
from kmm.toolkit.files import TEXT, data_url, log
from kmm.toolkit.sources import ALWAYS, Column, Input, Long, RawTable, Request, Timeline, vectors_of
from kmm_tables.linking import link
from kmm_tables.order import CHUNK, by_chunk, by_content, item_numbers
from kmm_tables.results import read_events, with_worded_events
from kmm_tables.samples import Samples, comparable, named
from kmm_tables.settling import dated_column, own_columns, settle


class _Timing(NamedTuple):
    """In days: when each record was made and became available, and each sample's prediction time."""

    made: np.ndarray
    available: np.ndarray
    cutoffs: np.ndarray


def read_long(name: str, spec: Long, samples: Samples) -> kmm.Records:
    read_log = samples.read_log
    if spec.file is None:
        if spec.kind == "events" or not own_columns(spec):
            raise kmm.KmmError(f"inputs.{name} needs the setting file{'' if spec.kind == 'events' else ' or columns'}.")
        rows = np.arange(len(samples))
        return _records(name, spec, samples.table, samples, rows, rows)

    expected = own_columns(spec) + named([spec.time, spec.available, samples.id, samples.patient])
    table = samples.open(spec.file, expected, f"inputs.{name}")
    if not len(table) and samples.request.purpose != "train":
        return _nobody_listed(name, spec, table, samples)
    spec = settle(name, spec, table, samples)
    keys, sample_keys = link(name, spec, table, samples)
    read_log.count(f"{name}: rows that belong to no sample", (keys < 0).sum())
    if (keys < 0).all():
        return _nobody_listed(name, spec, table, samples)
    if (keys < 0).any():
        table, keys = table.take(np.flatnonzero(keys >= 0)), keys[keys >= 0]
    return _records(name, spec, table, samples, keys, sample_keys)


def _nobody_listed(name: str, spec: Long, table: RawTable, samples: Samples) -> kmm.Records:
    log.warning("%s has no rows for these samples, so the input %r is absent for them.", table.name, name)
    samples.read_log.count(f"{name}: samples without it, since its file lists none of them", len(samples))
    return absent(spec, len(samples))


def _records(
    name: str, spec: Long, table: RawTable, samples: Samples, keys: np.ndarray, sample_keys: np.ndarray
) -> kmm.Records:
    """Give each sample the rows of `table` that have its key and were available at its prediction time."""
    read_log = samples.read_log
    patient_of_key = np.zeros(sample_keys.max(initial=0) + 1, np.int32)
    patient_of_key[sample_keys] = pd.factorize(samples.patients)[0]
    frame, matrix = _content(name, spec, table, samples, patient_of_key[keys])
    wide = isinstance(spec, kmm.Events) and spec.columns
    filled = np.bincount(frame.index, minlength=len(table)) > 0 if wide else frame.iloc[:, 0].notna().to_numpy()
    if spec.file is not None:
        read_log.count(f"{name}: rows with nothing in them", (~filled).sum())
    if spec.time or spec.available:
        made, available, cutoffs = _timing(name, spec, table, samples, filled)
    else:
        if spec.file is not None:
            _check_timeless(name, spec, table, samples)
        made, available, cutoffs = np.full(len(table), np.nan), np.full(len(table), ALWAYS), np.zeros(len(samples))
    if wide:
        keys, made, available, filled = (of_rows[frame.index] for of_rows in (keys, made, available, filled))
        frame = frame.reset_index(drop=True)

    usable, chunks = np.flatnonzero(filled & ~np.isnan(available)), None
    if spec.order == "chunk":
        chunks = table[CHUNK].numbers(f"{CHUNK!r} numbers the pieces of a record. Correct it, or rename the column.")
        usable = by_chunk(chunks, keys, made, usable)
    elif spec.order == "content":
        usable = by_content(frame, made, usable)
    timeline = Timeline(keys[usable], made[usable], available[usable])
    events = spec.kind == "events"
    seen = timeline.visible(sample_keys, cutoffs, None if events else spec.last, spec.last if events else None)
    if spec.time or spec.available:
        read_log.late[name] = seen.late
    read_log.count(f"{name}: records before the last {spec.last}{' days' if events else ''}", seen.old)

    rows, owners = usable[seen.records], seen.samples
    frame = frame.take(rows)
    if events:
        frame = frame.assign(code=frame["code"].cat.remove_unused_categories())
        frame.insert(0, "day", seen.day)
        frame, owners = with_worded_events(frame.assign(hours=seen.hours), owners)
    elif isinstance(spec, kmm.Image) and _holds_files(table[spec.column], samples.request):
        frame = pd.DataFrame({"path": _data_urls(table[spec.column].take(rows))})
    elif isinstance(spec, kmm.Image):
        request = samples.request
        beside_samples = spec.file in (None, *(request.frames or ())) or isinstance(request.samples, Path)
        folder = samples.folder if beside_samples else Path(table.name).parent
        frame = pd.DataFrame({"path": _paths(table[spec.column].take(rows), spec.pattern, folder)})
    elif matrix is not None:
        items = item_numbers(owners, made[rows], None if chunks is None else chunks[rows])
        frame = pd.DataFrame({"row": rows, "item": items})
    return kmm.Records.of(spec.kind, frame, owners, len(samples), matrix)


def absent(spec: Input, samples: int) -> kmm.Records:
    """Return an input that no sample has."""
    if not isinstance(spec, kmm.Table):
        return kmm.Records.absent(spec.kind, samples)
    columns = {column: pd.Series(dtype=TEXT if column in spec.categories else float) for column in spec.columns}
    return kmm.Records.of("table", pd.DataFrame(columns), [], samples)


def _content(
    name: str, spec: Long, table: RawTable, samples: Samples, patients: np.ndarray
) -> tuple[pd.DataFrame, np.ndarray | None]:
    """Return what each row holds, with the first column missing where it holds nothing, and any vectors."""
    matrix = None
    if isinstance(spec, kmm.Text):
        text = table[spec.column[0]].text()
        for column in spec.column[1:]:
            more = table[column].text()
            text = (text + "\n" + more).fillna(text).fillna(more)
        frame = pd.DataFrame({"text": text})
    elif isinstance(spec, kmm.Image) and _holds_files(
        table[spec.column], samples.request
    ):  # they have no names to be ordered by
        frame = pd.DataFrame({"path": np.where(table[spec.column].values.is_valid(), table.rows, np.nan)})
    elif isinstance(spec, kmm.Image):
        frame = pd.DataFrame({"path": table[spec.column].text()})
    elif isinstance(spec, kmm.Events):
        frame = read_events(name, spec, table, patients, samples.read_log)
        if spec.value and "words" not in frame and frame["value"].isna().all():
            samples.read_log.count(f"{name}: rows without values, since the column {spec.value!r} is empty", len(table))
    elif isinstance(spec, kmm.Vectors):
        matrix = vectors_of(table, spec, ())
        frame = pd.DataFrame({"sum": matrix.sum(axis=1), "first": matrix[:, 0]})
    return frame, matrix


def _timing(name: str, spec: Long, table: RawTable, samples: Samples, filled: np.ndarray) -> _Timing:
    read_log, now = samples.read_log, samples.times(f"inputs.{name}")
    made = samples.days(comparable(table, str(spec.time or spec.available), now))
    stored = samples.days(comparable(table, spec.available, now)) if spec.time and spec.available else made
    made = np.where(np.isnan(made), stored, made)
    read_log.count(f"{name}: records with no time, withheld", (filled & np.isnan(stored)).sum())
    read_log.count(f"{name}: records stored before they were made, dated by the later time", (stored < made).sum())
    read_log.statements.append(f"A record of {name!r} counts as available from its {spec.available or spec.time!r}.")
    stored, cutoffs = samples.moments(table[str(spec.available or spec.time)], stored, samples.days(now))
    return _Timing(made=made, available=np.maximum(made, stored), cutoffs=cutoffs)


def _check_timeless(name: str, spec: Long, table: RawTable, samples: Samples) -> None:
    """Refuse a long file without times if it could bring in what came later."""
    cure = f"Name the column that dates its records in inputs.{name}.time."
    if spec.last is not None:
        raise kmm.KmmError(f"inputs.{name}.last needs to know which records are the newest. {cure}")
    dated, predicting = dated_column(spec, table), samples.request.purpose == "predict"
    if dated and predicting:
        log.warning("The model reads %r without times, so the dates in %r withhold no record.", name, dated)
    elif dated:
        raise kmm.KmmError(
            f"inputs.{name}: {table.name} has dates in {dated!r}, so some records may follow the "
            f"prediction time. {cure} If they date something else, remove that column."
        )
    if spec.joined_by == "patient" and not predicting and samples.patients.duplicated().any():
        raise kmm.KmmError(
            f"inputs.{name}: {table.name} is joined by patient, so a later visit's records would reach an "
            f"earlier sample. {cure} Or give it the samples' id column."
        )
    sentence = f"The records of {name!r} have no times; all are taken to be known at the prediction time."
    (samples.read_log.warnings if spec.joined_by == "patient" else samples.read_log.statements).append(sentence)


def _holds_files(column: Column, request: Request) -> bool:
    """Whether the cells are images themselves. Elsewhere, bytes are paths, as some programs write them to Parquet."""
    return request.frames is not None and request.purpose == "predict" and pa.types.is_binary(column.values.type)


def _data_urls(column: Column) -> pd.Series:
    """As Python's own strings, they are not copied when a sample is."""
    return pd.Series([data_url(content) for content in column.values.to_pylist()], dtype=object)


def _paths(column: Column, pattern: str, folder: Path) -> pd.Series:
    codes, cells = pd.factorize(column.cells())
    paths = [os.path.normpath(folder.absolute() / pattern.replace("{}", cell).replace("\\", "/")) for cell in cells]
    lost = np.array([not os.path.isfile(path) for path in paths], bool)  # noqa: PTH113  (never raises)
    if lost.any():
        column.refuse(
            lost[codes],
            f"there is no image {paths[lost.argmax()][:300]}. Correct the path, or empty the cell if there is none.",
        )
    return pd.Series(pd.array(paths, TEXT).take(codes))
