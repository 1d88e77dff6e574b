"""The samples of a flat table, and what their inputs are read with."""

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

import kmm
from kmm.toolkit.files import TEXT, log
from kmm.toolkit.sources import Column, Notice, RawTable, Request, TimeUnit, as_days, end_of_day
from kmm_tables.editions import Edition

ColumnType = Literal["numbers", "dates", "text"]


@dataclass
class ReadLog:
    """What reading has to tell the report. The fields are `kmm.Cohort`'s."""

    counts: dict[str, int] = field(default_factory=dict)
    late: dict[str, int] = field(default_factory=dict)
    statements: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)
    settled: dict[str, Any] = field(default_factory=dict)

    def count(self, what: str, number: int | np.integer) -> None:
        if number:
            self.counts[what] = int(number)


@dataclass(eq=False)
class Samples:
    """The rows of `everyone` that `kept` lists. Excluded rows still serve as a patient's history.

    `id`, `patient` and `time` name columns. `open` reads another table, given its path, its expected columns and its
    place in the recipe. With several prediction times, a stay has a row for each of `suffixes`, and `ids` repeat.
    """

    everyone: RawTable
    kept: np.ndarray
    id: str | None
    patient: str | None
    time: str | None
    types: Mapping[str, ColumnType]
    time_unit: TimeUnit
    time_zone: str | None
    same_day: bool
    edition: Edition
    request: Request
    folder: Path
    open: Callable[[str, list[str], str], RawTable]
    read_log: ReadLog
    suffixes: tuple[str, ...] = ("",)

    def __len__(self) -> int:
        return len(self.kept)

    @cached_property
    def table(self) -> RawTable:
        return self.everyone if len(self) == len(self.everyone) else self.everyone.take(self.kept)

    @cached_property
    def ids(self) -> pd.Series:
        stays = self.kept // len(self.suffixes)
        if self.id not in self.table:
            return pd.Series(stays).astype(TEXT)
        return unique_ids(self.table, str(self.id), stays)

    @property
    def sample_ids(self) -> pd.Series:
        if len(self.suffixes) == 1:
            return self.ids
        return self.ids + pd.array(self.suffixes, TEXT).take(self.kept % len(self.suffixes))

    @cached_property
    def patients(self) -> pd.Series:
        if self.patient not in self.table:
            return self.ids
        patients = required_ids(self.table, str(self.patient))
        if alike := loosely(pd.Index(patients.unique())).duplicated().sum():
            self.read_log.warnings.append(
                f"{alike} identifiers in {self.patient!r} differ from another only in case or leading zeros. "
                "They count as different patients, and may be both trained and tested on."
            )
        return patients

    def times(self, needed_by: str) -> pd.Series:
        """Return the prediction times, without which the place `needed_by` in the recipe cannot be read."""
        self.need(needed_by, "time")
        self.table[str(self.time)].refuse(self.known_times.isna(), "the prediction time is missing. Fill it in.")
        return self.known_times

    @cached_property
    def known_times(self) -> pd.Series:
        return self.times_in(self.table)

    def times_in(self, table: RawTable) -> pd.Series:
        """Return the prediction times of these rows, as dates or numbers according to `types`."""
        column, settled = table[str(self.time)], self.types.get(str(self.time))
        times = _times(column, settled)
        if settled not in (None, type_of(times)) and times.notna().any():
            raise kmm.KmmError(
                f"data.time: {table.name}, column {column.name!r} holds {clock_of(times)}, but the model's times are "
                f"{settled}. Write them so or, if numbers count {self.time_unit}, add "
                f"--set data.types.{self.time}={type_of(times)}."
            )
        return times

    def attribute(self, name: str) -> pd.Series:
        """Return a column that is no input, as `types` says or else as its values suggest."""
        column, settled = self.table[name], self.types.get(name)
        if settled is None or name == self.id:
            return column.recognised()
        if settled == "numbers":
            return pd.Series(column.numbers("The model reads this column as numbers. Correct it or leave it empty."))
        return column.text() if settled == "text" else column.dates().dt.tz_localize(None)

    def unlike_training(self, cause: str, cure: str) -> None:
        """Refuse new data for this cause or, if the user has chosen to go on, report it."""
        if self.request.refuse:
            raise kmm.KmmError(f"{cause} {cure}. To score the samples as they are, add --set checks=flag.")
        log.warning("%s", cause)
        self.read_log.warnings.append(cause)

    def days(self, times: pd.Series) -> np.ndarray:
        """Return dates, or plain numbers in `time_unit`, as days."""
        return as_days(times, self.time_unit)

    def moments(self, column: Column, stamps: np.ndarray, now: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return a column's stamps and the prediction times, in days, as they compare where one has no time of day."""
        if self.known_times.dtype.kind != "M":
            return stamps, now
        if not self.same_day:
            return self._day_ends(column, stamps), now
        table = self.table if len(now) == len(self) else self.everyone
        return stamps, self._day_ends(table[str(self.time)], now)

    def _day_ends(self, column: Column, days: np.ndarray) -> np.ndarray:
        """Times with a zone are compared in UTC, but a day ends by the hospital's clock."""
        if self.known_times.dt.tz is None:
            return end_of_day(days)
        local = as_days(column.local_dates(self.time_zone))
        return days + (end_of_day(local) - local)

    def need(self, place: str, setting: str) -> None:
        if getattr(self, setting) is None:
            meaning = "prediction time, so that nothing later reaches the model" if setting == "time" else setting
            raise kmm.KmmError(f"{place} needs each sample's {meaning}. Name that column in data.{setting}.")
        self.table.require([getattr(self, setting)], f"{place} needs data.{setting}")


def required_ids(table: RawTable, name: str) -> pd.Series:
    ids = table[name].ids()
    table[name].refuse(ids.isna(), "this identifier is missing. Fill it in or remove the row.")
    return ids


def unique_ids(table: RawTable, name: str, stays: np.ndarray | None = None) -> pd.Series:
    """Return the ids, which only rows with one number in the sorted `stays` may share."""
    ids = required_ids(table, name)
    if (repeated := ids.duplicated() & (stays is None or np.diff(stays, prepend=-1) > 0)).any():
        first = table.rows[np.argmax(ids == ids[repeated].iloc[0])]
        table[name].refuse(repeated, f"this id repeats that of row {first}. Each sample needs one row and its own id.")
    return ids


def locate(request: Request, file: str) -> Path:
    """New samples' other files may also lie beside them, whatever folders the recipe's lay in."""
    path = request.folder / os.path.expanduser(file)  # noqa: PTH111  (Path.expanduser raises on a name like ~x.csv)
    beside = (request.samples.parent if isinstance(request.samples, Path) else request.folder) / path.name
    return beside if request.purpose != "train" and not path.exists() and beside.exists() else path


def has_table(request: Request, file: str) -> bool:
    """Beside new samples in a mapping, a file in the working directory would be other patients'."""
    if request.frames is not None and (file in request.frames or request.purpose != "train"):
        return file in request.frames
    return locate(request, file).exists()


def table_at(request: Request, file: str) -> Path | pd.DataFrame:
    """Return the DataFrame that replaces this file, or else where the file is."""
    if request.frames is not None and not has_table(request, file):
        raise kmm.KmmError(f"The data have no table {file!r}, which this recipe reads. Add it under that key.")
    return request.frames[file] if request.frames and file in request.frames else locate(request, file)


def loosely(ids: pd.Index) -> pd.Index:
    """Return identifiers without what typing and spreadsheets most often change."""
    return ids.str.lower().str.lstrip("0")


def named(names: Iterable[str | bool | None]) -> list[str]:
    """Return the settings that name a column."""
    return [name for name in names if isinstance(name, str)]


def type_of(values: pd.Series) -> ColumnType:
    if values.dtype.kind == "M":
        return "dates"
    return "numbers" if values.dtype.kind == "f" else "text"


def clock_of(times: pd.Series) -> str:
    """Say what kind of times these are. Only times of one kind can be compared."""
    if times.dtype.kind != "M":
        return "plain numbers"
    return "dates without a time zone" if times.dt.tz is None else "dates with a time zone"


def comparable(table: RawTable, name: str, reference: pd.Series) -> pd.Series:
    """Return a column's times, which must be of the same kind as `reference`."""
    times = _times(table[name], type_of(reference))
    if clock_of(times) != clock_of(reference) and times.notna().any() and reference.notna().any():
        raise kmm.KmmError(
            f"{table.name}, column {name!r} holds {clock_of(times)}, but the samples' times are "
            f"{clock_of(reference)}. Write both alike."
        )
    return times


def _times(column: Column, expected: ColumnType | None) -> pd.Series:
    """Where numbers are expected, 20240131 is one."""
    return pd.Series(column.numbers()) if expected == "numbers" and column.kind == "numbers" else column.times()
