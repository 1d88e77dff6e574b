"""What a recipe leaves open about a long file. Training settles it, and new data are held to that."""

from typing import Any, TypeVar

import numpy as np

import kmm
from kmm.toolkit.sources import Input, Long, RawTable, header_key, vector_columns
from kmm_tables.linking import joining_setting
from kmm_tables.order import CHUNK
from kmm_tables.samples import Samples, named

Spec = TypeVar("Spec", bound=Long)


def own_columns(spec: Input) -> list[str]:
    """Return the columns that hold an input's content."""
    if isinstance(spec, kmm.Events):
        return list(spec.columns) or named([spec.code, spec.value])
    if isinstance(spec, kmm.Image):
        return [spec.column]
    if isinstance(spec, kmm.Text):
        return list(spec.column)
    return list(spec.columns) if isinstance(spec, kmm.Table | kmm.Vectors) else []


def settle(name: str, spec: Spec, table: RawTable, samples: Samples) -> Spec:
    """Return the input with nothing left open. Only a model saved by kmm 0.1.0 still has gaps when it reads."""
    spec = _require_settled(name, spec, table, samples)
    taken = [column.lower() for column in own_columns(spec) + named([spec.time, spec.available])]
    guesses: dict[str, Any] = {}
    if spec.joined_by is None:
        guesses["joined_by"] = joining_setting(name, table, samples)
    if spec.time is None:
        guesses["time"] = False if spec.available else _time_column(name, spec, table, samples)
    if spec.order is None:
        if spec.kind in ("text", "vectors") and CHUNK in table and CHUNK not in taken and samples.edition > 1:
            guesses["order"] = "chunk"
        elif guesses.get("time", spec.time) or spec.available or samples.edition == 1:
            guesses["order"] = "content"
        else:
            guesses["order"] = "file"
    if isinstance(spec, kmm.Events) and spec.value is None:
        guesses["value"] = "value" if not spec.columns and "value" in table and "value" not in taken else False
    if isinstance(spec, kmm.Vectors) and not spec.columns:
        request = samples.request
        others = [samples.id, samples.patient, samples.time, guesses.get("time"), *request.outcome, *request.attributes]
        guesses["columns"] = vector_columns(table, spec, named(others if samples.edition == 1 else [*others, CHUNK]))
    samples.read_log.settled |= {f"inputs.{name}.{setting}": guess for setting, guess in guesses.items()}
    return spec.model_copy(update=guesses)


def dated_column(spec: Long, table: RawTable) -> str | None:
    """Return a column that holds dates and is no part of the input's content, if there is one."""
    top, own = table.take(np.arange(min(len(table), 1000))), own_columns(spec)
    return next((column.name for column in top if column.name not in own and column.kind == "dates"), None)


def _time_column(name: str, spec: Long, table: RawTable, samples: Samples) -> str | bool:
    training = samples.request.purpose == "train"
    if samples.time is None and not training:  # records can have had no times if the samples had none
        return False
    if "time" in table and "time" not in own_columns(spec):
        return "time"
    # Training refuses dates that no setting names, so this file is unlike the one that the model learned from.
    if not training and (dated := dated_column(spec, table)):
        raise kmm.KmmError(
            f"inputs.{name}.time: {table.name} has no column 'time', but has dates in {dated!r}, so some records may "
            f"follow the prediction time. If they date the records, add --set inputs.{name}.time={dated}. If not, "
            "remove that column."
        )
    return False


def _require_settled(name: str, spec: Spec, table: RawTable, samples: Samples) -> Spec:
    """Refuse a file that lacks a column of the input. Return the input without values, if the user goes on without."""
    wide = isinstance(spec, kmm.Events) and bool(spec.columns)
    if isinstance(spec, kmm.Events) and samples.request.purpose == "train":
        _check_layout(name, spec, table, samples)
    if samples.request.purpose != "train":
        for setting in ("time", "available") if wide else ("time", "available", "code", "value"):
            column = getattr(spec, setting, None)
            if not column or column in table:
                continue
            cause = f"inputs.{name}.{setting}: {table.name} has no column {column!r}, which the model was trained with."
            cure = f"Restore it, or give its new name with --set inputs.{name}.{setting}=COLUMN"
            if setting != "value":
                leak = "" if setting == "code" else " Without it, later records would reach the model."
                raise kmm.KmmError(f"{cause}{leak} {cure}.")
            samples.unlike_training(cause, cure)
            samples.read_log.count(f"{name}: rows without values, since the column {column!r} is missing", len(table))
            spec = spec.model_copy(update={"value": False})
    table.require(own_columns(spec) + named([spec.time, spec.available]), f"inputs.{name}")
    if spec.order == "chunk":
        table.require([CHUNK], f"inputs.{name}.order")
    return spec


def _check_layout(name: str, spec: kmm.Events, table: RawTable, samples: Samples) -> None:
    """A wide file is never guessed: one with numbered codes looks the same, and a column may hold the outcome."""
    if spec.columns and (spec.code != "code" or spec.value):
        raise kmm.KmmError(f"inputs.{name} takes columns for a wide file, or code and value for a long one. Not both.")
    if len(set(map(header_key, spec.columns))) < len(spec.columns):
        raise kmm.KmmError(f"inputs.{name}.columns names a column twice. Remove one.")
    if outcomes := set(map(header_key, spec.columns)) & set(map(header_key, samples.request.outcome)):
        raise kmm.KmmError(f"inputs.{name}.columns: {min(outcomes)!r} is the outcome, which would leak. Remove it.")
    if not spec.columns:
        try:
            table.require([spec.code], f"inputs.{name}")
        except kmm.KmmError as error:
            wide = f"If the file has a column for each measurement, list those in inputs.{name}.columns."
            raise kmm.KmmError(f"{error} {wide}") from None
