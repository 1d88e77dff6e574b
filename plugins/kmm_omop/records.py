"""Giving each sample its events and notes, a batch of persons at a time."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

import kmm
from kmm.toolkit.files import TEXT
from kmm.toolkit.sources import MOST_RECORDS, Timeline, Visible, as_days, end_of_day
from kmm_omop.database import CdmDatabase, as_frame
from kmm_omop.queries import Query, events_query, notes_query
from kmm_omop.visits import Coding

EVENTS_AT_ONCE = 500_000
NOTES_AT_ONCE = 10_000


class RecordReader:
    """Reads inputs for the samples.

    Args:
        database: The tables.
        samples: Each sample's `person_id` and prediction `time`.
        coding: When a visit's codes can first be seen, if there is a table of visits.

    Attributes:
        counts: What was left out or cut, by input.
        late: For each input, how many records were withheld.
    """

    def __init__(self, database: CdmDatabase, samples: pd.DataFrame, coding: Coding | None) -> None:
        self._database, self._coding = database, coding
        keys, self._persons = pd.factorize(samples["person_id"].to_numpy(np.int64))
        self._order = np.argsort(keys, kind="stable")
        self._keys, self._cutoffs = keys[self._order], as_days(samples["time"])[self._order]
        numbers = np.arange(len(self._persons), dtype=np.int32)
        database.register("chosen", pd.DataFrame({"person_id": self._persons, "key": numbers}))
        self.counts: Counter[str] = Counter()
        self.late: Counter[str] = Counter()

    def events(self, name: str, tables: Sequence[str], last_days: int | None) -> kmm.Records:
        lengths = np.zeros(len(self._keys), np.int64)
        # These grow in place, where joining the batches' arrays would hold every record twice.
        hours, days, values, codes = bytearray(), bytearray(), bytearray(), _Codes()
        for rows in self._batches(events_query(self._database, tables), EVENTS_AT_ONCE) if tables else ():
            self.counts[f"{name}: records without a concept, left out"] += rows["code"].null_count
            rows = rows.filter(rows["code"].is_valid()) if rows["code"].null_count else rows
            self.counts[f"{name}: values such as < 5, read as the bound"] += pc.sum(rows["bound"]).as_py() or 0
            seen = self._visible(name, rows, lengths, last_days=last_days)
            self.counts[f"{name}: records before the last {last_days} days"] += seen.old
            hours += seen.hours.data
            days += seen.day.data
            read = rows["value"].to_numpy()
            self.counts[f"{name}: infinite values, read as missing"] += int(np.isinf(read).sum())
            values += np.where(np.isinf(read), np.float32("nan"), read)[seen.records].data
            codes.extend(rows["code"], seen.records)
        columns = {
            "hours": np.frombuffer(hours, np.float32),
            "day": np.frombuffer(days, np.float32),
            "code": codes.finish(),
            "value": np.frombuffer(values, np.float32),
        }
        frame = pd.DataFrame(columns, copy=False)
        return self._records("events", frame, lengths)

    def notes(self, name: str, last: int | None) -> kmm.Records:
        lengths, texts = np.zeros(len(self._keys), np.int64), [pd.Series(dtype=TEXT)]
        for rows in self._batches(notes_query(self._database), NOTES_AT_ONCE) if "note" in self._database else ():
            written = rows.filter(pc.not_equal(pc.utf8_trim_whitespace(rows["text"]), ""))
            self.counts[f"{name}: notes without a text"] += len(rows) - len(written)
            seen = self._visible(name, written, lengths, last=last)
            self.counts[f"{name}: records before the last {last}"] += seen.old
            texts.append(as_frame(written.select(["text"]).take(seen.records))["text"])
        return self._records("text", pd.concat(texts, ignore_index=True).to_frame("text"), lengths)

    def _batches(self, query: Query, rows: int) -> Iterator[pa.Table]:
        return self._database.by_person(query.records, query.batch, len(self._persons), rows)

    def _visible(
        self, name: str, rows: pa.Table, lengths: np.ndarray, last: int | None = None, last_days: int | None = None
    ) -> Visible:
        """Pair these rows with their persons' samples, and write the number of each one's records into `lengths`."""
        keys, made = rows["key"].to_numpy(), as_days(rows["made"].to_pandas())
        first, stop = np.searchsorted(self._keys, [keys[0], keys[-1] + 1]) if len(keys) else (0, 0)
        timeline = Timeline(keys, made, self._stored(rows, keys, made))
        seen = timeline.visible(self._keys[first:stop], self._cutoffs[first:stop], last, last_days)
        lengths[first:stop] = np.bincount(seen.samples, minlength=stop - first)
        if lengths[:stop].sum() > MOST_RECORDS:
            raise kmm.KmmError(f"inputs.{name} would hold more than {MOST_RECORDS:,} records. Keep fewer with `last`.")
        self.late[name] += seen.late
        self.counts[f"{name}: records with no time, withheld"] += seen.undated
        return seen

    def _stored(self, rows: pa.Table, keys: np.ndarray, made: np.ndarray) -> np.ndarray:
        stored = end_of_day(made)
        may_wait = np.flatnonzero(rows["waits"].is_valid().to_numpy() & ~np.isnan(made))
        if self._coding and len(may_wait):
            records = as_frame(rows.select(["visit_id", "waits"]).take(may_wait)).rename(columns={"waits": "billed"})
            records = records.assign(person_id=self._persons[keys[may_wait]], made=made[may_wait])
            stored[may_wait] = self._coding.stored(records.assign(dated=stored[may_wait]))
        return stored

    def _records(self, kind: str, frame: pd.DataFrame, lengths: np.ndarray) -> kmm.Records:
        records = kmm.Records(kmm.Records.offsets_of(lengths), kind, frame)
        return records.take(np.argsort(self._order)) if (np.diff(self._order) < 0).any() else records


class _Codes:
    """A column of codes that grows in place, with two bytes for each record while they suffice."""

    def __init__(self) -> None:
        self._numbers: dict[str, int] = {}
        self._bytes = bytearray()
        self._type: type[np.integer] = np.int16

    def extend(self, codes: pa.ChunkedArray, rows: np.ndarray) -> None:
        encoded = codes.combine_chunks().dictionary_encode()
        own, used = pd.factorize(encoded.indices.to_numpy()[rows])
        shared = [self._numbers.setdefault(code, len(self._numbers)) for code in encoded.dictionary.take(used).tolist()]
        if len(self._numbers) > np.iinfo(self._type).max:
            self._bytes = bytearray(np.frombuffer(self._bytes, self._type).astype(np.int32).data)
            self._type = np.int32
        self._bytes += np.array(shared, self._type)[own].data

    def finish(self) -> pd.Categorical:
        """Return the column, with its codes numbered in alphabetical order."""
        names = pd.Categorical(list(self._numbers), pd.Index(sorted(self._numbers), object))
        numbers = np.frombuffer(self._bytes, self._type)
        for part in np.array_split(numbers, len(numbers) // EVENTS_AT_ONCE + 1):
            part[:] = names.codes[part]
        return pd.Categorical.from_codes(numbers, dtype=names.dtype)
