"""Inputs with any number of records for each sample: events, notes, films and vectors."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import kmm
from kmm.toolkit.files import TEXT
from kmm.toolkit.sources import Column, Long, RawTable, vectors_of
from kmm_tables.order import CHUNK, by_chunk, by_content, item_numbers
from kmm_tables.samples import Samples, comparable, loosely, named
from kmm_tables.timeline import Timeline, as_days, days_before, visible


def own_columns(spec: Any) -> list[str]:
    """Return the columns that hold an input's content."""
    if spec.kind == "events":
        return named([spec.code, spec.value])
    if spec.kind == "image":
        return [spec.column]
    return list(spec.column if spec.kind == "text" else spec.columns)


def read_long(name: str, spec: Long, samples: Samples) -> kmm.Records:
    place, account = f"inputs.{name}", samples.account
    expected = own_columns(spec) + named([spec.time, spec.available])
    if spec.file is None:
        if spec.kind == "events" or not own_columns(spec):
            raise kmm.KmmError(f"{place} needs the setting file{'' if spec.kind == 'events' else ' or columns'}.")
        table, folder, key = samples.table, samples.folder, None
        keys = sample_keys = np.arange(len(samples))
    else:
        table = samples.open(spec.file, expected + named([samples.id, samples.patient]))
        table.require(expected, place)
        folder = samples.folder if isinstance(samples.request.samples, Path) else Path(table.name).parent
        key, keys, sample_keys = _link(name, table, samples)
        if spec.time is None and spec.available is None and "time" in table and "time" not in expected:
            spec = spec.model_copy(update={"time": "time"})
        account.count(f"{name}: rows that belong to no sample", (keys < 0).sum())
        if (keys < 0).any():
            table, keys = table.take(np.flatnonzero(keys >= 0)), keys[keys >= 0]

    frame, filled, matrix = _content(spec, table, samples)
    if spec.file is not None:
        account.count(f"{name}: rows with nothing in them", (~filled).sum())
    if spec.time or spec.available:
        made, available, cutoffs = _timing(name, spec, table, samples, filled)
    else:
        if key is not None:
            _check_timeless(name, spec, table, samples, key)
        made, available, cutoffs = np.full(len(table), np.nan), np.zeros(len(table)), np.zeros(len(samples))

    usable, chunks = np.flatnonzero(filled & ~np.isnan(available)), None
    if key is not None:
        in_chunks = spec.kind in ("text", "vectors") and CHUNK in table and CHUNK not in map(str.lower, expected)
        if in_chunks and samples.edition > 1:
            chunks = table[CHUNK].numbers(
                f"{CHUNK!r} numbers the pieces of a record. Correct it, or rename the column."
            )
            usable = by_chunk(chunks, keys, made, usable)
        elif spec.time or spec.available or samples.edition == 1:
            usable = by_content(frame, made, usable)
        # Otherwise nothing but the file's own order says which record came first, and that is kept.
    timeline = Timeline(keys[usable], made[usable], available[usable])
    events = spec.kind == "events"
    seen = visible(timeline, sample_keys, cutoffs, None if events else spec.last, spec.last if events else None)
    if spec.time or spec.available:
        account.late[name] = seen.late
    account.count(f"{name}: records before the last {spec.last}{' days' if events else ''}", seen.old)

    rows = usable[seen.records]
    frame = frame.take(rows)
    if events:
        frame = frame.assign(code=frame["code"].cat.remove_unused_categories())
        frame.insert(0, "day", days_before(cutoffs[seen.samples], made[rows]))
    elif isinstance(spec, kmm.Image):
        frame = pd.DataFrame({"path": _paths(table[spec.column].take(rows), spec.pattern, folder)})
    elif matrix is not None:
        items = item_numbers(seen.samples, made[rows], None if chunks is None else chunks[rows])
        frame = pd.DataFrame({"row": rows, "item": items})
    return kmm.Records.of(spec.kind, frame, seen.samples, len(samples), matrix)


def absent(spec: Any, samples: int) -> kmm.Records:
    """Return an input that no sample has."""
    types: dict[str, Any] = {
        "events": {"day": np.float32, "code": "category", "value": np.float32},
        "text": {"text": TEXT},
        "image": {"path": TEXT},
        "vectors": {"row": np.int64, "item": np.int64},
    }
    if spec.kind == "table":
        types["table"] = {column: TEXT if column in spec.categories else float for column in spec.columns}
    frame = pd.DataFrame({column: pd.Series(dtype=dtype) for column, dtype in types[spec.kind].items()})
    matrix = np.empty((0, 0), np.float32) if spec.kind == "vectors" else None
    return kmm.Records.of(spec.kind, frame, [], samples, matrix)


def _link(name: str, table: RawTable, samples: Samples) -> tuple[str, np.ndarray, np.ndarray]:
    """Return the setting that joins a long file, and a number for the key of each of its rows and of each sample."""
    key = "id" if samples.id in table else "patient"
    column = getattr(samples, key)
    if column not in table or (key == "patient" and samples.id and table.near_miss(samples.id, [column])):
        if not (samples.id or samples.patient):
            raise kmm.KmmError(f"inputs.{name}.file is joined by the column in data.id or data.patient. Name one.")
        table.require(named([samples.id, samples.patient]), f"inputs.{name}.file is joined by data.id or data.patient")
    samples.need(f"inputs.{name}", key)
    sample_keys, known = pd.factorize(samples.ids if key == "id" else samples.patients)
    codes, found = pd.factorize(table[column].ids())
    matched = known.get_indexer(found)
    # A spreadsheet that drops leading zeros must not make an input silently absent.
    near = (matched < 0) & loosely(found).isin(loosely(known.delete(matched[matched >= 0])))
    table[column].refuse(
        np.append(near, False)[codes],
        "this identifier differs from a sample's only in its case or its leading zeros. Write both alike.",
    )
    if samples.request.purpose == "train" and not (matched >= 0).any():
        raise kmm.KmmError(f"inputs.{name}: no row of {table.name} has a sample's {column!r}. Check both files.")
    return key, np.append(matched, -1)[codes], sample_keys


def _content(spec: Any, table: RawTable, samples: Samples) -> tuple[pd.DataFrame, np.ndarray, np.ndarray | None]:
    """Return what each row holds, which rows hold anything, and the vectors if that is the kind."""
    matrix = None
    if spec.kind == "text":
        text = table[spec.column[0]].text()
        for column in spec.column[1:]:
            more = table[column].text()
            text = (text + "\n" + more).fillna(text).fillna(more)
        frame = pd.DataFrame({"text": text})
    elif spec.kind == "image":
        frame = pd.DataFrame({"path": table[spec.column].text()})
    elif spec.kind == "events":
        value = spec.value or ("value" if "value" in table and table["value"].kind != "categories" else None)
        values = table[value].numbers() if value else np.full(len(table), np.nan)
        codes = table[spec.code].categories(missing=False).astype("category")
        frame = pd.DataFrame({"code": codes, "value": values.astype(np.float32)})
    else:
        request = samples.request
        keys = named([samples.id, samples.patient, samples.time, *request.outcome, *request.attributes])
        matrix = vectors_of(table, spec, keys if samples.edition == 1 else [*keys, CHUNK])
        frame = pd.DataFrame({"sum": matrix.sum(axis=1), "first": matrix[:, 0]})
    return frame, frame.iloc[:, 0].notna().to_numpy(), matrix


def _timing(
    name: str, spec: Long, table: RawTable, samples: Samples, filled: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return, in days, when each record was made and became available, and each sample's prediction time."""
    account, now = samples.account, samples.times(f"inputs.{name}")
    made = as_days(comparable(table, str(spec.time or spec.available), now))
    stored = as_days(comparable(table, spec.available, now)) if spec.time and spec.available else made
    made = np.where(np.isnan(made), stored, made)
    account.count(f"{name}: records with no time, withheld", (filled & np.isnan(stored)).sum())
    account.count(f"{name}: records stored before they were made, dated by the later time", (stored < made).sum())
    account.statements.append(f"A record of {name!r} counts as available from its {spec.available or spec.time!r}.")
    stored, cutoffs = samples.moments(stored, as_days(now))
    return made, np.maximum(made, stored), cutoffs


def _check_timeless(name: str, spec: Long, table: RawTable, samples: Samples, key: str) -> None:
    """Refuse a long file without times if it could bring in what came later."""
    cure = f"Name the column that dates its records in inputs.{name}.time."
    if spec.last is not None:
        raise kmm.KmmError(f"inputs.{name}.last needs to know which records are the newest. {cure}")
    if samples.request.purpose != "predict":
        for column in table.take(np.arange(min(len(table), 1000))):
            if column.kind == "dates" and column.name not in own_columns(spec):
                raise kmm.KmmError(
                    f"inputs.{name}: {table.name} has dates in {column.name!r}, so some records may follow the "
                    f"prediction time. {cure} If they date something else, remove that column."
                )
        if key == "patient" and samples.patients.duplicated().any():
            raise kmm.KmmError(
                f"inputs.{name}: {table.name} is joined by patient, so a later visit's records would reach an "
                f"earlier sample. {cure} Or give it the samples' id column."
            )
    sentence = f"The records of {name!r} have no times; all are taken to be known at the prediction time."
    (samples.account.warnings if key == "patient" else samples.account.statements).append(sentence)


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
