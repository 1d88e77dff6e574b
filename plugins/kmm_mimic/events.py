"""The health record as events: demographics, diagnoses, days in hospital, lab results and drugs."""

import json
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

import kmm
from kmm.toolkit.files import TEXT, cached_folder
from kmm_mimic.availability import available
from kmm_mimic.database import frame_digest
from kmm_mimic.diagnoses import blocks_of, distinct
from kmm_mimic.input_records import InputRecords
from kmm_mimic.rules import Rules

_ROWS_AT_ONCE = 1 << 19
_LAB_REASONS = {
    "not used": "lab results of tests that are not used",
    "outside": "lab results outside the cohort's stays",
    "late": "lab results taken or stored after {moment}",
    "undated": "lab results withheld for want of a storetime",
    "old": "lab results before the days that are kept",
}
_DRUG_REASONS = {
    "not used": "prescriptions with no drug name, or with no class in the drug map",
    "outside": "prescriptions that start outside the cohort's stays, or at no known time",
    "late": "prescriptions that start after {moment}",
    "old": "prescriptions before the days that are kept",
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
    hours: np.ndarray | float = np.nan
    value: np.ndarray | float = np.nan


def read_events(cohort: pd.DataFrame, parts: Parts, rules: Rules, last: int | None) -> InputRecords:
    """Return each sample's events: the undated ones first, then the oldest."""
    stays = cohort[["age", "gender", "ethnicity", "admittime", "dischtime", "time"]]

    def build(folder: Path) -> None:
        diagnoses, counts = _diagnoses(parts)
        labs, lab_fates = _available(parts.labs, stays["time"], rules, last)
        drugs, drug_fates = _available(parts.drugs, stays["time"], rules, last)
        pa.default_memory_pool().release_unused()
        events = [*_demographics(stays), diagnoses, _days(stays, last), *labs, *drugs]
        names = _save(events, len(stays), rules.daily, folder)
        counts |= {"abnormal " * rules.daily + why: lab_fates[fate] for fate, why in _LAB_REASONS.items()}
        counts |= {why: drug_fates[fate] for fate, why in _DRUG_REASONS.items()}
        about = {"names": names, "counts": counts, "late": lab_fates["late"] + drug_fates["late"]}
        (folder / "about.json").write_text(json.dumps(about))

    entries = [parts.code_tables.name, *(part.parent.name for part in (parts.codes, parts.labs, parts.drugs))]
    folder = cached_folder("cohorts", [entries, frame_digest(stays), rules.bedside, rules.daily, last], build)
    about = json.loads((folder / "about.json").read_text())
    columns = {name: np.load(folder / f"{name}.npy") for name in _columns(rules.daily)}
    columns["code"] = pd.Categorical.from_codes(columns["code"], pd.Index(about["names"], dtype=TEXT), validate=False)
    records = kmm.Records(np.load(folder / "offsets.npy"), "events", pd.DataFrame(columns, copy=False))
    return InputRecords(records, about["counts"], about["late"])


def _columns(daily: bool) -> list[str]:
    return ["day", "code", "value"] if daily else ["day", "code", "value", "hours"]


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
    """Return an event at the admission, and at each midnight in hospital."""
    admitted = stays["admittime"]
    nights = (stays[["dischtime", "time"]].min(axis=1).dt.normalize() - admitted.dt.normalize()).dt.days
    days = (nights + 1).clip(lower=0).to_numpy(np.int64)
    sample = np.repeat(np.arange(len(days)), days)
    number = np.arange(len(sample)) - (np.cumsum(days) - days)[sample]
    midnights = admitted.dt.normalize().to_numpy()[sample] + number.astype("timedelta64[D]")
    made = np.maximum(midnights, admitted.to_numpy()[sample])
    seen = available(pd.DataFrame({"sample": sample, "made": made}), stays["time"], bedside=True, last_days=last)
    return _Events(seen.samples, np.zeros(len(seen.samples), int), ["in hospital"], seen.day, seen.hours)


def _available(result: Path, times: pd.Series, rules: Rules, last: int | None) -> tuple[list[_Events], Counter[str]]:
    """Read a file of `link_labs` or `link_drugs`, and count what became of the rows that give no event."""
    events: list[_Events] = []
    fates: Counter[str] = Counter()
    coded = [name for name in pq.read_schema(result).names if name in ("code", "flag")]
    for batch in pq.ParquetFile(result, read_dictionary=coded).iter_batches(_ROWS_AT_ONCE):
        rows = batch.to_pandas()
        used, linked = rows["code"].notna(), rows["sample"].notna()
        rows = rows[used & linked]
        seen = available(rows, times, rules.bedside, last_days=last)
        fates.update({"not used": int((~used).sum()), "outside": int((used & ~linked).sum())})
        fates.update(late=seen.late, undated=seen.undated, old=seen.old)
        for column in coded:
            codes = rows[column].array.take(seen.records).remove_unused_categories()
            has = codes.codes >= 0
            valued = column == "code" and "value" in rows
            events.append(
                _Events(
                    sample=seen.samples[has].astype(np.int32),
                    code=codes.codes[has],
                    names=codes.categories.tolist(),
                    day=seen.day[has],
                    hours=np.nan if rules.daily else seen.hours[has],
                    value=rows["value"].to_numpy(np.float32)[seen.records] if valued else np.nan,
                )
            )
    return events, fates


def _save(events: list[_Events], samples: int, daily: bool, folder: Path) -> list[str]:
    """Write the events as one sorted array for each column, and return the names of their codes.

    If `daily`, a day has one event of each code, and a drug's value is the number of its prescriptions.
    """
    names = sorted({name for part in events for name in part.names})
    position = pd.Index(names).get_indexer

    def joined(column: str, dtype: type = np.float32) -> np.ndarray:
        if column == "code":
            return np.concatenate([position(part.names).astype(np.int32)[part.code] for part in events])
        arrays = [np.broadcast_to(getattr(part, column), len(part.sample)) for part in events]
        return np.concatenate(arrays, dtype=dtype, casting="unsafe")

    moment, moments = pd.factorize(-joined("day" if daily else "hours"), sort=True)  # the undated are -1
    key = joined("sample", np.int64)
    key *= len(moments) + 1
    key += moment + 1
    key *= len(names)
    key += joined("code")
    del moment
    order = np.argsort(key) if daily else np.lexsort([joined("value"), key])
    key = key[order]
    if daily:
        firsts = np.flatnonzero(np.append(True, key[1:] != key[:-1]))
        repeats, order, key = np.diff(firsts, append=len(key)), order[firsts], key[firsts]
    np.save(folder / "offsets.npy", np.searchsorted(key, np.arange(samples + 1) * (len(moments) + 1) * len(names)))
    del key
    columns = {column: joined(column)[order] for column in _columns(daily)}
    if daily:
        is_drug = np.array([name.startswith("drug: ") for name in names], bool)[columns["code"]]
        columns["value"][is_drug] = repeats[is_drug]
    for column, values in columns.items():
        np.save(folder / f"{column}.npy", values)
    return names
