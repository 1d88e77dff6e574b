"""Reading the patients' course from a table of stays, for a task."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

import kmm
from kmm.toolkit.files import TEXT, log
from kmm.toolkit.sources import History, RawTable, Request, TimeUnit, as_days, overlapping, read_table
from kmm_tables.linking import ALMOST_A_SAMPLE
from kmm_tables.samples import ReadLog, clock_of, comparable, has_table, loosely, named
from kmm_tables.selection import moment_of
from kmm_tables.stays import TableTask, is_number

# A discharge this long after the last admission is a placeholder, such as 9999-12-31, or a slip.
_LONGEST_LAST_STAY = pd.Timedelta(days=365).as_unit("us")
_MICROSECONDS_A_DAY = 86_400_000_000


@dataclass(eq=False)
class Course:
    """The rows of `table` as a task's entries, whose ids are their positions. The column `key` says whose each is."""

    table: RawTable
    task: TableTask
    key: str | None
    time_unit: TimeUnit
    time_zone: str | None
    request: Request
    open: Callable[[str, list[str], str], RawTable]
    read_log: ReadLog

    def history(self) -> History:
        numbers = pd.Series(range(len(self.table))).astype(TEXT)
        patients = self.table[str(self.key)].ids().fillna("") if self.key in self.table else numbers
        start, end, until = map(self._own_dates, ("admitted", "discharged", "followed_until"))
        admissions = self._admissions(pd.DataFrame({"patient": patients, "start": start}))
        died, death = self._deaths(end if self.task.stays.get("discharged") else until)
        if not self.task.plugin.of_stays:
            death = death.groupby(patients).transform("min")
        if self.request.purpose != "predict":
            until = self._followed_until(until, death, admissions["start"], end)
        if self.task.of_readmission:
            overlaps = overlapping(patients, start, end).sum()
            self.read_log.count("stays that overlap another of the patient's: kept, but not its readmission", overlaps)
        entries = {"id": numbers, "patient": patients, "start": start, "end": end, "died": died, "death": death}
        return History(pd.DataFrame(entries | {"followed_until": until}), admissions, self._events)

    def as_written(self, dates: pd.Series) -> pd.Series:
        """Return a task's times as the kind of times that the table has."""
        if self._admitted.dtype.kind == "M":
            return dates.dt.tz_localize(self._admitted.dt.tz)
        unit = round(as_days(pd.Series([1]), self.time_unit)[0] * _MICROSECONDS_A_DAY)
        return (dates - pd.Timestamp(0).as_unit("us")) / np.timedelta64(unit, "us")

    @cached_property
    def _admitted(self) -> pd.Series:
        """The admissions, like which every other time must be written."""
        return self.table[self.task.stays["admitted"]].times()

    def _as_dates(self, times: pd.Series) -> pd.Series:
        """A task takes dates, so plain numbers count from 1970."""
        if times.dtype.kind == "M":
            return times.dt.tz_localize(None).astype("datetime64[us]")
        days = as_days(times, self.time_unit)
        if (np.abs(days) > 1e7).any():
            raise kmm.KmmError(
                f"{self.task.place}: the times are too large to be {self.time_unit}. Set data.time_unit."
            )
        return pd.Series((days * _MICROSECONDS_A_DAY).round().astype("datetime64[us]"))

    def _dates(self, table: RawTable, name: str) -> pd.Series:
        return self._as_dates(comparable(table, name, self._admitted))

    def _own_dates(self, key: str) -> pd.Series:
        if self.task.stays.get(key) not in self.table:
            return pd.Series(pd.NaT, range(len(self.table)), "datetime64[us]")
        return self._dates(self.table, self.task.stays[key])

    def _admissions(self, own: pd.DataFrame) -> pd.DataFrame:
        """Return every admission that could be a return. One without a time could be anyone's, so it is refused."""
        if self.request.purpose == "predict":
            return own
        admitted, missing = self.task.stays["admitted"], "the admission time is missing. Fill it in or remove the row."
        if self.task.of_readmission:
            self.table[admitted].refuse(own["start"].isna(), missing)
        if not (file := self.task.stays.get("file")):
            return own
        table = self._other(file, [admitted], "readmission")
        further = pd.DataFrame(
            {"patient": table[str(self.key)].ids().fillna(""), "start": self._dates(table, admitted)}
        )
        table[admitted].refuse(further["start"].isna(), missing)
        return pd.concat([own, further], ignore_index=True)

    def _other(self, file: str, columns: list[str], notation_place: str) -> RawTable:
        if self.key not in self.table:
            raise kmm.KmmError(f"{self.task.place} joins {file} by the column in data.patient or data.id. Name one.")
        table = self.open(file, named([self.key, *columns]), notation_place)
        table.require(named([self.key, *columns]), self.task.place)
        return table

    def _deaths(self, end: pd.Series) -> tuple[pd.Series, pd.Series]:
        """Return who had died by the day of `end`, and the time of death. The column holds yes and no, or dates."""
        if self.task.stays.get("died") not in self.table:
            return pd.Series(False, end.index), end.where(end.isna())
        column = self.table[self.task.stays["died"]]
        if column.kind != "dates":
            died = pd.Series(column.answers("Correct it, or give the date of death."))
            if not self.task.plugin.of_stays:
                column.refuse(died & end.isna(), "the time of this death is unknown. Give dates of death instead.")
            return died, end.where(died)
        death = self._as_dates(column.dates())
        local = column.local_dates(self.time_zone)
        day_start = death - (local - local.dt.normalize())
        # A death that is dated only by the day on which the stay ended is that end.
        that_day = (day_start <= end) & (end < day_start + np.timedelta64(1, "D"))
        return day_start <= end, death.mask(that_day & (death == day_start), end)

    def _followed_until(self, own: pd.Series, death: pd.Series, starts: pd.Series, ends: pd.Series) -> pd.Series:
        column, given = self.task.stays.get("followed_until"), self.task.stays.get("end")
        if column:
            self.read_log.statements.append(f"Each patient is followed until their {column!r}.")
        if column and not given:
            unknown = (
                f"the end of follow-up is missing. Fill it in, or give the data's last day in {self.task.place}.end."
            )
            self.table[column].refuse(own.isna() & death.isna(), unknown)
            return own.fillna(death)
        if given:
            last = self._given_end(given)
        elif self.task.plugin.of_stays:
            # Dates of death do not count: they often come from a registry that runs longer than the admissions.
            last = pd.concat([starts, ends[ends <= starts.max() + _LONGEST_LAST_STAY]]).max()
        else:
            raise kmm.KmmError(
                f"data.task needs to know until when an event would have been recorded. Name that column in "
                f"{self.task.place}.followed_until, or give the data's last day in {self.task.place}.end."
            )
        shown = self.as_written(pd.Series([last], dtype="datetime64[us]"))[0]
        self.read_log.statements.append(
            f"The data end {f'on {shown.date()}' if isinstance(shown, pd.Timestamp) else f'at {shown:g}'}"
            f"{'' if given else f', their last date ({self.task.place}.end sets another)'}."
        )
        return own.where(own < last, last)

    def _given_end(self, end: str) -> pd.Timestamp:
        """A date without a time of day includes the whole of that day."""
        if self._admitted.dtype.kind == "M" and (moment := moment_of(end, whole_day=True)) is not None:
            return pd.Timestamp(moment)
        if self._admitted.dtype.kind != "M" and is_number(end):
            return self._as_dates(pd.Series([float(end)]))[0]
        raise kmm.KmmError(
            f"{self.task.place}.end is {end!r:.80}, but the samples' times are {clock_of(self._admitted)}."
        )

    def _events(self, codes: Sequence[str]) -> pd.DataFrame:
        if not (events := self.task.stays.get("events")):
            raise kmm.KmmError(
                f"data.task looks for the codes {', '.join(codes)}. Say where, as in {self.task.place}.events: "
                "{file: diagnoses.csv, code: icd, time: date}."
            )
        file, code, time = events["file"], events.get("code", "code"), events.get("time", "time")
        if self.request.purpose == "predict" and not has_table(self.request, file):
            log.warning("There is no file %s, so patients who have already had the event are scored too.", file)
            return pd.DataFrame({"patient": [], "time": []})
        table = self._other(file, [code, time], "events")
        # Read as cells are, the codes match in any case and padding.
        wanted = read_table(pd.DataFrame({"codes": pd.array(codes, TEXT)}))["codes"].categories(missing=False)
        cells = table[code].categories(missing=False)
        patients, times = table[str(self.key)].ids(), self._dates(table, time)
        marked = cells.isin(wanted)
        table[time].refuse(marked & times.isna(), "this event has no time, so it cannot be told from an earlier one.")
        if self.request.purpose == "train":
            for absent in np.array(codes)[~wanted.isin(cells)]:
                self.read_log.warnings.append(f"No row of {file} has the task's code {str(absent)!r}.")
        self._check_keys(table, patients, marked)
        return pd.DataFrame({"patient": patients, "time": times})[marked]

    def _check_keys(self, table: RawTable, patients: pd.Series, marked: pd.Series) -> None:
        """An event that misses its patient would make a negative of them."""
        known = pd.Index(self.table[str(self.key)].ids().dropna().unique())
        strangers = marked & ~patients.isin(known)
        near = strangers & loosely(pd.Index(patients)).isin(loosely(known))
        table[str(self.key)].refuse(near, ALMOST_A_SAMPLE)
        self.read_log.count("events of the task that belong to no sample", strangers.sum())
