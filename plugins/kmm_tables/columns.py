"""Finding the columns that a recipe names: among the samples, in a second table or, in new data, nowhere."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

import kmm
from kmm.toolkit.files import TEXT, log
from kmm.toolkit.sources import RawTable, Request
from kmm_tables.samples import has_table, locate, table_at, unique_ids

# The samples' columns that each place in the recipe names.
Wanted = Mapping[str, list[str]]
# Each search for a misspelt name reads the whole header.
_MOST_SOUGHT = 100


def joined(table: RawTable, id: str | None, other: RawTable, key: str) -> RawTable:
    """Add the columns of `other`, whose column `key` holds the samples' ids or, without `id`, their row numbers."""
    other.require([key], "data.join_on")
    ids = unique_ids(table, id) if id else pd.Series(range(len(table))).astype(TEXT)
    positions = pd.Index(unique_ids(other, key)).get_indexer(ids)
    if len(lost := np.flatnonzero(positions < 0)):
        raise kmm.KmmError(
            f"{table.name}, row {table.rows[lost[0]]}: data.join finds no row for this sample in {other.name} "
            f"({len(lost)} in all). Add one for each sample."
        )
    if len(other) > len(table):
        other.counts[f"{Path(other.name).name}: rows that belong to no sample"] = len(other) - len(table)
    return table.beside(other.take(positions))


def missing_inputs(table: RawTable, wanted: Wanted, request: Request) -> list[str]:
    """Return the inputs that new data lack altogether. Any other missing column is refused."""
    lacking = _lacking_places(table, wanted, request)
    causes = {}
    for name, spec in request.inputs.items():
        if f"inputs.{name}" in lacking:
            causes[name] = f"{table.name} has none of the columns of the input {name!r}"
        elif (file := getattr(spec, "file", None)) and request.purpose != "train":
            if not has_table(request, file):
                sought = "DataFrame" if request.frames else f"file {locate(request, file)}"
                causes[name] = f"There is no {sought} for the input {name!r}"
            elif isinstance(path := table_at(request, file), Path) and _is_blank(path):
                causes[name] = f"The file {path} of the input {name!r} is empty"
    if causes and len(causes) == len(request.inputs):
        raise kmm.KmmError(*(f"{cause}." for cause in causes.values()), "The model needs at least one input.")
    for cause in causes.values():
        log.warning("%s, so it is absent for every sample.", cause)
    return list(causes)


def _lacking_places(table: RawTable, wanted: Wanted, request: Request) -> list[str]:
    used = [name for names in wanted.values() for name in names] + list(request.outcome)
    optional = (
        []
        if request.purpose == "train"
        else ["data.id", "data.patient", *(f"inputs.{name}" for name in request.inputs)]
    )
    if request.purpose == "predict":
        optional += ["data.time"]
    lacking: list[str] = []
    problems: list[str] = []
    for place, names in wanted.items():
        is_absent = place in optional and not any(name in table for name in names)
        if is_absent and not any(table.near_miss(name, used) for name in names[:_MOST_SOUGHT]):
            lacking.append(place)
            continue
        try:
            table.require(names, place)
        except kmm.KmmError as error:
            problems += error.problems
    if problems:
        raise kmm.KmmError(*problems)
    return lacking


def _is_blank(path: Path) -> bool:
    """A query without results is often exported without even its header."""
    return path.is_file() and path.stat().st_size < 8 and not path.read_bytes().strip(b'\xef\xbb\xbf" \r\n')
