"""One shard of a MEDS data set, and what each kind of input takes from it."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

import kmm
from kmm.toolkit.files import TEXT
from kmm.toolkit.sources import ALWAYS, RawTable, Timeline, Visible, as_days, end_of_day
from kmm_tables.editions import Edition
from kmm_tables.results import LONGEST_WORDS

BIRTH, AGE = "MEDS_BIRTH", "MEDS_AGE"
_NOTE = r"(?i)(?:^|[^a-z])(?:note|report|summary)s?(?:[^a-z]|$)"
_SECOND = 1 / 86400


def has_code(codes: pd.Series, names: Sequence[str]) -> np.ndarray:
    """Mark each code that is one of `names`, or starts with one and `/`. In a name, `*` stands for any characters."""
    pattern = "|".join(re.escape(name).replace(r"\*", ".*") for name in names)
    return codes.str.fullmatch(f"(?:{pattern})(?:/.*)?", na=False).to_numpy(bool)


@dataclass(frozen=True)
class ShardContext:
    """What holds for every shard.

    Attributes:
        keys: Each sample's subject, as a number from 0.
        cutoffs: Each sample's prediction time, in days.
        edition: The rules of reading.
        notes: The codes of notes, if the recipe names them.
        has_text: Whether an input takes the notes, so that they are no answers of events.
        discharge: The code that ends a stay, if a task sets the prediction times.
        time_zone: The hospital's zone, by whose clock a task goes.
        counts: What was left out or cut, by input.
        late: For each input, how many records were withheld.
    """

    keys: np.ndarray
    cutoffs: np.ndarray
    edition: Edition
    notes: Sequence[str] | None
    has_text: bool
    discharge: str | None
    time_zone: str | None
    counts: Counter[str] = field(default_factory=Counter)
    late: Counter[str] = field(default_factory=Counter)


class Shard:
    """The rows of the subjects who have a sample. Each method gives a row for each record and `sample` that sees it."""

    def __init__(self, table: RawTable, owners: np.ndarray, context: ShardContext) -> None:
        self._table, self._owners, self._context = table, owners, context

    def events(self, name: str, spec: kmm.Events) -> pd.DataFrame:
        codes = self._table[spec.code].cells()
        self._table[spec.code].refuse(codes.isna(), "the code is missing. Fill it in or remove the row.")
        values = self._table[spec.value].numbers() if spec.value else self._numbers if spec.value is None else np.nan
        birth = codes == BIRTH if self._context.edition == 1 else has_code(codes, [BIRTH])
        events = self._times(spec).assign(code=codes, value=values, birth=birth)
        if self._context.edition > 1 and "text_value" in self._table:
            events = pd.concat([events, self._answers(name, events)])

        births, times, values = (events[column].to_numpy() for column in ("birth", "time", "value"))
        made = np.where(births, np.nan, times)
        seen = self._visible(events.assign(time=made), last_days=spec.last)
        self._count(name, seen, f"records before the last {spec.last} days")
        rows, now = seen.records, self._context.cutoffs[seen.samples]
        return pd.DataFrame(
            {
                "sample": seen.samples,
                "made": made[rows],
                "day": seen.day,
                "hours": seen.hours,
                "code": events["code"].mask(births, AGE).astype("category").array.take(rows),
                "value": np.where(births[rows], (now - times[rows]) / 365.25, values[rows]).astype(np.float32),
            }
        )

    def notes(self, name: str, spec: kmm.Text) -> pd.DataFrame:
        rows = np.flatnonzero(self._is_note)
        texts = self._table["text_value"].take(rows).text() if len(rows) else pd.Series(dtype=TEXT)
        notes = self._times(spec).take(rows).assign(text=texts.array).dropna(subset="text").sort_values("text")
        seen = self._visible(notes, last=spec.last)
        self._count(name, seen, f"records before the last {spec.last}")
        return pd.DataFrame({"sample": seen.samples, "text": notes["text"].array.take(seen.records)})

    def column(self, name: str) -> pd.DataFrame:
        """Give each sample the newest `cell` of this code: its number, its text, the code's later parts, or yes."""
        rows = np.flatnonzero(has_code(self._codes, [BIRTH if name == AGE else name]))
        codes, numbers = self._codes.take(rows), self._numbers[rows]
        cells = pd.Series(numbers.astype(np.float32).astype(str), rows, TEXT).where(~np.isnan(numbers))
        parts = codes.str.removeprefix(name).str.lstrip("/").replace("", "yes")
        values = self._usual_times.take(rows).assign(
            cell=cells.fillna(self._texts.take(rows)).fillna(parts), unit=codes.where(~np.isnan(numbers))
        )
        values = values.sort_values("cell")
        seen = self._visible(values, last=1)
        newest = values.take(seen.records).assign(sample=seen.samples)
        if name == AGE:
            newest["cell"] = ((self._context.cutoffs[seen.samples] - newest["time"]) / 365.25).round(4).astype(TEXT)
        self._context.counts[f"{name}: values before the last"] += seen.old
        return newest[["sample", "cell", "unit"]]

    @cached_property
    def _codes(self) -> pd.Series:
        return self._table["code"].cells()

    @cached_property
    def _numbers(self) -> np.ndarray:
        table = self._table
        return table["numeric_value"].numbers() if "numeric_value" in table else np.full(len(table), np.nan)

    @cached_property
    def _texts(self) -> pd.Series:
        table = self._table
        return table["text_value"].cells() if "text_value" in table else pd.Series(index=range(len(table)), dtype=TEXT)

    @cached_property
    def _is_note(self) -> np.ndarray:
        written = self._texts.notna().to_numpy()
        if self._context.notes is not None:
            return written & has_code(self._codes, self._context.notes)
        named = self._codes.str.contains(_NOTE, na=False)
        return written & np.isnan(self._numbers) & (named | (self._texts.str.len() > LONGEST_WORDS)).to_numpy(bool)

    @cached_property
    def _usual_times(self) -> pd.DataFrame:
        return self._times(kmm.Events())

    def _times(self, spec: kmm.Events | kmm.Text) -> pd.DataFrame:
        """Return each row's `time`, and when it became `available`, in days."""
        times = self._days(spec.time or "time")
        available = np.fmax(times, self._days(spec.available)) if spec.available else times
        if discharge := self._context.discharge:
            # The coding of a stay is dated at its discharge, for want of the real time.
            discharges, moments = has_code(self._codes, [discharge]), pd.MultiIndex.from_arrays([self._owners, times])
            coded = moments.isin(moments[discharges & (times % 1 > 0)]) & ~discharges
            available = np.where(coded, np.fmax(times + _SECOND, end_of_day(available)), end_of_day(available))
        return pd.DataFrame({"time": times, "available": available})

    def _days(self, name: str) -> np.ndarray:
        """A task goes by the hospital's clock, at whose midnight a date lies. A label file is compared in UTC."""
        column = self._table[name]
        return as_days(column.local_dates(self._context.time_zone) if self._context.discharge else column.dates())

    def _answers(self, name: str, events: pd.DataFrame) -> pd.DataFrame:
        """Return an event `CODE//text` for each short text that stands in place of a number."""
        texts = self._table["text_value"].categories(missing=False)
        texts = texts.mask(self._is_note) if self._context.has_text else texts
        beside_number = texts.notna() & events["value"].notna()
        too_long = ~beside_number & (texts.str.len() > LONGEST_WORDS)
        worded = texts.notna() & ~beside_number & ~too_long
        counts = self._context.counts
        counts[f"{name}: text values beside a number, which is used instead"] += int(beside_number.sum())
        counts[f"{name}: text values of over {LONGEST_WORDS} characters, left out"] += int(too_long.sum())
        return events[worded].assign(code=events["code"][worded] + "//" + texts[worded], birth=False)

    def _visible(self, records: pd.DataFrame, last: int | None = None, last_days: int | None = None) -> Visible:
        """`records` is indexed by the shard's rows."""
        available = records["available"].fillna(ALWAYS).to_numpy()
        timeline = Timeline(self._owners[records.index], records["time"].to_numpy(), available)
        return timeline.visible(self._context.keys, self._context.cutoffs, last, last_days)

    def _count(self, name: str, seen: Visible, cut: str) -> None:
        self._context.late[name] += seen.late
        self._context.counts[f"{name}: {cut}"] += seen.old
