"""Giving each sample its events and notes, a batch of persons at a time."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

import kmm
from kmm.toolkit.files import TEXT
from kmm.toolkit.sources import MOST_RECORDS, Timeline, Visible, as_days, end_of_day
from kmm_omop.database import Database, as_frame
from kmm_omop.queries import events_query, notes_query
from kmm_omop.visits import Coding

EVENTS_AT_ONCE = 250_000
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

    def __init__(self, database: Database, samples: pd.DataFrame, coding: Coding | None) -> None:
        self._database, self._coding = database, coding
        keys, self._persons = pd.factorize(samples["person_id"].to_numpy(np.int64))
        self._order = np.argsort(keys, kind="stable")
        self._keys, self._cutoffs = keys[self._order], as_days(samples["time"])[self._order]
        numbers = np.arange(len(self._persons), dtype=np.int32)
        database.register("chosen", pd.DataFrame({"person_id": self._persons, "key": numbers}))
        self.counts: Counter[str] = Counter()
        self.late: Counter[str] = Counter()

    def events(self, name: str, tables: Sequence[str], last_days: int | None) -> kmm.Records:
        lengths, numbers = np.zeros(len(self._keys), np.int64), dict[str, int]()
        parts = {column: [np.empty(0, np.float32)] for column in ("hours", "day", "value")}
        parts["code"] = [np.empty(0, np.int16)]
        batches = self._database.batches(events_query(self._database, tables), EVENTS_AT_ONCE) if tables else ()
        for rows in _whole_persons(batches):
            self.counts[f"{name}: records without a concept, left out"] += rows["code"].null_count
            rows = rows.filter(rows["code"].is_valid()) if rows["code"].null_count else rows
            self.counts[f"{name}: values such as < 5, read as the bound"] += pc.sum(rows["bound"]).as_py() or 0
            seen = self._visible(name, rows, lengths, last_days=last_days)
            self.counts[f"{name}: records before the last {last_days} days"] += seen.old
            parts["hours"].append(seen.hours)
            parts["day"].append(seen.day)
            parts["value"].append(rows["value"].to_numpy()[seen.records])
            parts["code"].append(_numbered(rows["code"], seen.records, numbers))
        # One column is joined at a time, and its parts are let go, so that no second copy of all is ever held.
        codes = pd.Categorical.from_codes(np.concatenate(parts.pop("code")), pd.Index(list(numbers), object))
        columns = {"code": codes.reorder_categories(sorted(numbers))}
        del codes
        columns |= {column: np.concatenate(parts.pop(column)) for column in list(parts)}
        frame = pd.DataFrame({column: columns[column] for column in ("hours", "day", "code", "value")}, copy=False)
        return self._records("events", frame, lengths)

    def notes(self, name: str, last: int | None) -> kmm.Records:
        lengths, texts = np.zeros(len(self._keys), np.int64), [pd.Series(dtype=TEXT)]
        batches = self._database.batches(notes_query(self._database), NOTES_AT_ONCE) if "note" in self._database else ()
        for rows in _whole_persons(batches):
            written = rows.filter(pc.not_equal(pc.utf8_trim_whitespace(rows["text"]), ""))
            self.counts[f"{name}: notes without a text"] += len(rows) - len(written)
            seen = self._visible(name, written, lengths, last=last)
            self.counts[f"{name}: records before the last {last}"] += seen.old
            texts.append(as_frame(written.select(["text"]).take(seen.records))["text"])
        return self._records("text", pd.concat(texts, ignore_index=True).to_frame("text"), lengths)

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


def _whole_persons(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
    """Cut a stream that is sorted by `key` anew, so that no person is in two batches."""
    waiting: list[pa.RecordBatch] = []
    for batch in filter(len, batches):
        keys = batch["key"].to_numpy()
        if last_person := int(np.searchsorted(keys, keys[-1])):
            yield pa.Table.from_batches([*waiting, batch[:last_person]])
            waiting = []
        waiting.append(batch[last_person:])
    if waiting:
        yield pa.Table.from_batches(waiting)


def _numbered(codes: pa.ChunkedArray, rows: np.ndarray, numbers: dict[str, int]) -> np.ndarray:
    """Return the numbers of these rows' codes, in the smallest type that holds them. New codes join `numbers`."""
    encoded = codes.combine_chunks().dictionary_encode()
    own, used = pd.factorize(encoded.indices.to_numpy()[rows])
    shared = [numbers.setdefault(code, len(numbers)) for code in encoded.dictionary.take(used).to_pylist()]
    return np.array(shared, np.int16 if len(numbers) < 2**15 else np.int32)[own]
