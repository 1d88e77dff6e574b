"""The health record as events: demographics, diagnoses, days in hospital, lab flags and drugs."""

import json
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

import kmm
from kmm.toolkit.files import TEXT, cached_folder
from kmm_mimic.daily import FATES
from kmm_mimic.database import frame_digest
from kmm_mimic.diagnoses import blocks_of, distinct
from kmm_mimic.input_records import InputRecords

_REASONS = {
    "lab": {
        "not used": "abnormal lab results of tests that are not used",
        "outside": "abnormal lab results outside the cohort's stays",
        "late": "abnormal lab results taken or stored after discharge",
        "never stored": "abnormal lab results withheld for want of a storetime",
        "old": "abnormal lab results before the days that are kept",
    },
    "drug": {
        "not used": "prescriptions with no drug name, or with no class in the drug map",
        "outside": "prescriptions that start outside the cohort's stays, or at no known time",
        "late": "prescriptions that start after discharge",
        "old": "prescriptions before the days that are kept",
    },
}


class Parts(NamedTuple):
    """The cached results that events are made from."""

    labs: Path
    drugs: Path
    codes: Path
    code_tables: Path


class _Events(NamedTuple):
    """Events of one sort, as arrays of one length or scalars. `code` is a position in `names`."""

    sample: np.ndarray
    code: np.ndarray
    names: list[str]
    day: np.ndarray | float = np.nan
    value: np.ndarray | float = np.nan


def read_events(cohort: pd.DataFrame, parts: Parts, last: int | None) -> InputRecords:
    """Return one event for each sample, day and code: the undated ones first, then the oldest."""
    stays = cohort[["age", "gender", "ethnicity", "admittime", "dischtime"]]

    def build(folder: Path) -> None:
        diagnoses, diagnosis_counts = _diagnoses(parts)
        labs, lab_counts = _daily(parts.labs, "lab")
        drugs, drug_counts = _daily(parts.drugs, "drug")
        events = [*_demographics(stays), diagnoses, _days(stays, last), labs._replace(value=np.nan), drugs]
        pa.default_memory_pool().release_unused()
        names = _save(events, len(stays), folder)
        counts = diagnosis_counts | lab_counts | drug_counts
        (folder / "about.json").write_text(json.dumps({"names": names, "counts": counts}))

    entries = [parts.code_tables.name, *(part.parent.name for part in (parts.codes, parts.labs, parts.drugs))]
    folder = cached_folder("cohorts", [entries, frame_digest(stays), last], build)
    about = json.loads((folder / "about.json").read_text())
    offsets, day, code, value = (np.load(folder / f"{name}.npy") for name in ("offsets", "day", "code", "value"))
    code = pd.Categorical.from_codes(code, pd.Index(about["names"], dtype=TEXT), validate=False)
    frame = pd.DataFrame({"day": day, "code": code, "value": value}, copy=False)
    late = sum(about["counts"].get(reasons["late"], 0) for reasons in _REASONS.values())
    return InputRecords(kmm.Records(offsets, "events", frame), about["counts"], late)


def _demographics(stays: pd.DataFrame) -> list[_Events]:
    aged = np.flatnonzero(stays["age"].notna())
    events = [_Events(aged, np.zeros(len(aged), int), ["age"], value=stays["age"].to_numpy()[aged])]
    for column in ("gender", "ethnicity"):
        code, names = pd.factorize(stays[column])
        events.append(_Events(np.flatnonzero(code >= 0), code[code >= 0], [f"{column}: {name}" for name in names]))
    return events


def _diagnoses(parts: Parts) -> tuple[_Events, dict[str, int]]:
    sample, number, codes = distinct(parts.codes)
    blocks = blocks_of(codes, parts.code_tables)
    in_z = blocks.str.startswith("Z", na=False).to_numpy(bool)
    block, names = pd.factorize(blocks.mask(in_z))
    used = block[number] >= 0
    cells, values = np.unique(sample[used].astype(np.int64) * len(names) + block[number][used], return_counts=True)
    counts = {
        "diagnosis codes of chapter Z, which is not used": int(in_z[number].sum()),
        "diagnosis codes with no ICD-10-CM block": int(blocks.isna().to_numpy()[number].sum()),
    }
    titles = [f"diagnosis: {name}" for name in names]
    return _Events(sample=cells // len(names), code=cells % len(names), names=titles, value=values), counts


def _days(stays: pd.DataFrame, last: int | None) -> _Events:
    nights = (stays["dischtime"].dt.normalize() - stays["admittime"].dt.normalize()).dt.days
    days = (nights + 1).clip(upper=last).to_numpy(np.int64)
    sample = np.repeat(np.arange(len(days)), days)
    day = np.cumsum(days)[sample] - np.arange(len(sample)) - 1
    return _Events(sample, np.zeros(len(sample), int), ["in hospital"], day)


def _daily(result: Path, sort: str) -> tuple[_Events, dict[str, int]]:
    """Read a file of `count_labs` or `count_drugs`."""
    table = pq.ParquetFile(result, read_dictionary=["code"]).read()
    unused = table.select(["fate", "records"]).drop_null().sort_by("fate").to_pylist()
    counts = {_REASONS[sort][FATES[row["fate"]]]: row["records"] for row in unused}
    kept = table.drop_columns("fate").drop_null().unify_dictionaries()
    code = kept["code"].combine_chunks()
    names = [f"{sort}: {name}" for name in code.dictionary.cast(pa.string()).to_pylist()]
    sample, day, records = (np.array(kept[column], np.int32) for column in ("sample", "day", "records"))
    return _Events(sample, np.array(code.indices), names, day, records), counts


def _save(events: list[_Events], samples: int, folder: Path) -> list[str]:
    """Write the events as one sorted array for each column, and return the names of their codes."""
    names = sorted({name for part in events for name in part.names})
    position = pd.Index(names).get_indexer
    code = np.concatenate([position(part.names).astype(np.int32)[part.code] for part in events])

    def joined(column: str, dtype: type) -> np.ndarray:
        arrays = [np.broadcast_to(getattr(part, column), len(part.sample)) for part in events]
        return np.concatenate(arrays, dtype=dtype, casting="unsafe")

    columns = {"code": code, "day": joined("day", np.float32), "value": joined("value", np.float32)}
    key = joined("sample", np.int64)
    np.save(folder / "offsets.npy", kmm.Records.offsets_of(np.bincount(key, minlength=samples)))
    days = int(np.nanmax(columns["day"], initial=0)) + 1
    key *= days + 1
    key += np.nan_to_num(days - columns["day"]).astype(np.int32)
    key *= len(names)
    key += code
    order = np.argsort(key)
    del key
    for name, column in columns.items():
        np.save(folder / f"{name}.npy", column[order])
    return names
