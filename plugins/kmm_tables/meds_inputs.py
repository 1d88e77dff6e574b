"""Gathering the inputs of a MEDS data set, one shard at a time."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

import kmm
from kmm.toolkit.files import progress
from kmm.toolkit.sources import Column, Request, read_table
from kmm_tables.meds_shard import AGE, Shard, ShardContext
from kmm_tables.opener import TableOpener

_TIMED = ("time", "available", "last")
# These say how a long file is joined. Recipes of events may hold them, and they change nothing here.
_JOINING = ("joined_by", "order", "coverage", "notation")
_SETTINGS = {
    "events": (*_TIMED, "code", "value", *_JOINING),
    "text": _TIMED,
    "table": ("columns", "categories", "numbers", "levels"),
}


def check_inputs(request: Request) -> None:
    if problems := request.unsupported("meds", _SETTINGS):
        raise kmm.KmmError(*problems)


def read_inputs(
    request: Request,
    shards: Sequence[Path | pd.DataFrame],
    opener: TableOpener,
    subjects: pd.Index,
    context: ShardContext,
    attributes: Sequence[str],
) -> tuple[dict[str, kmm.Records], dict[str, pd.Series]]:
    """Return the samples' inputs, and the `attributes` that are to be taken from their events."""
    tables = [spec for spec in request.inputs.values() if isinstance(spec, kmm.Table)]
    parts: dict[str, list[pd.DataFrame]] = {name: [] for name in request.inputs}
    cells: dict[str, list[pd.DataFrame]] = {name: [] for spec in tables for name in spec.columns}
    cells |= {name: [] for name in attributes}
    for source in progress(shards, "Reading shards", unit="shard"):
        table = opener.open(source, [])
        owners = subjects.get_indexer(table["subject_id"].ids())
        context.counts["events of subjects who have no sample"] += int((owners < 0).sum())
        shard = Shard(table.take(np.flatnonzero(owners >= 0)), owners[owners >= 0], context)
        for name, spec in request.inputs.items():
            if isinstance(spec, kmm.Events):
                parts[name].append(shard.events(name, spec))
            elif isinstance(spec, kmm.Text):
                parts[name].append(shard.notes(name, spec))
        for name, values in cells.items():
            values.append(shard.column(name))

    samples, training = len(context.keys), request.purpose == "train"
    columns = {name: _column(name, pd.concat(values), samples, training) for name, values in cells.items()}
    inputs = {}
    for name, spec in request.inputs.items():
        if isinstance(spec, kmm.Table):
            frame = pd.DataFrame({key: _typed(columns[key], spec.numbers, spec.categories) for key in spec.columns})
            inputs[name] = kmm.Records(np.arange(samples + 1), "table", frame)
        elif isinstance(spec, kmm.Text):
            inputs[name] = _notes(name, pd.concat(parts.pop(name)), samples, training)
        else:
            inputs[name] = _events(parts.pop(name), samples)
    return inputs, {name: _typed(columns[name]) for name in attributes}


def _events(frames: list[pd.DataFrame], samples: int) -> kmm.Records:
    codes = pd.api.types.union_categoricals([frame.pop("code") for frame in frames], sort_categories=True)
    frame = pd.concat(frames, ignore_index=True).assign(code=codes.remove_unused_categories())
    frame = frame.sort_values(["sample", "made", "code", "value"], na_position="first")
    return kmm.Records.of("events", frame[["day", "code", "value", "hours"]], frame["sample"], samples)


def _notes(name: str, notes: pd.DataFrame, samples: int, training: bool) -> kmm.Records:
    if training and notes.empty:
        raise kmm.KmmError(
            f"inputs.{name}: no sample has a note by its prediction time. In data.notes, name the codes of the events "
            "whose text_value is a note."
        )
    return kmm.Records.of("text", notes[["text"]], notes["sample"], samples)


def _column(name: str, values: pd.DataFrame, samples: int, training: bool) -> Column:
    if training and values.empty:
        raise kmm.KmmError(
            f"The recipe names the column {name!r}, but no sample has that code by its prediction time. Write a code "
            f"as the data do, or its first part, such as GENDER for GENDER//F. The age is {AGE}."
        )
    if len(units := values["unit"].dropna().unique()) > 1:
        raise kmm.KmmError(f"The column {name!r} would mix the numbers of {units[0]} and {units[1]}. Name one of them.")
    cells = values.drop_duplicates("sample").set_index("sample")["cell"].reindex(range(samples))
    return read_table(cells.to_frame(name))[name]


def _typed(column: Column, numbers: Sequence[str] = (), categories: Sequence[str] = ()) -> pd.Series:
    if column.name in numbers or (column.name not in categories and column.kind == "numbers"):
        return pd.Series(column.numbers())
    return column.categories()
