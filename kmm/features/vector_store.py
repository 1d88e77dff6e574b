"""Running a frozen pretrained encoder once for each distinct note or film, and keeping what it gives."""

from __future__ import annotations

import hashlib
import os
import uuid
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from filelock import FileLock

from kmm.base.cache import cached_folder, file_digest
from kmm.base.errors import KmmError
from kmm.base.terminal import progress
from kmm.base.writing import atomic, writing
from kmm.cohorts.prepared import Array
from kmm.cohorts.records import Records
from kmm.roles.encoding import Extractor

# Where an item's vectors start, and how many it has before any are cut.
_ENTRY = np.dtype([("key", "S64"), ("start", "<i8"), ("count", "<i8")])
# The work in one block, in characters of text: a minute or two on a CPU, which is the most that a killed run loses.
_BLOCK = 400_000
_MANY_BYTES = 64 << 20
# Where the weights lie, and how they would be fine-tuned, changes no vector.
_NOT_IN_A_KEY = ("weights", "trainable")


class _Kind(NamedTuple):
    column: str
    items: str
    least_work: int


class _Span(NamedTuple):
    """An item's first row, and how many vectors it has."""

    start: int
    length: int


_KINDS = {
    "text": _Kind(column="text", items="notes", least_work=400),
    "image": _Kind(column="path", items="images", least_work=1600),
}


def extract(encoder: Extractor, records: Records, *, cache: bool = True) -> Records:
    """Return the vectors of these notes or films. Without `cache`, nothing about them is written to disk.

    A sample keeps at most `encoder.limit` vectors: the first ones of its newest records. The matrix may also hold
    other cohorts' vectors, so only the rows that the frame names belong to these samples.
    """
    kind, limit = _KINDS[records.kind], encoder.limit
    # Each record gives at least one vector, so those that are too old to be kept need not be computed.
    recent = _newer(records, np.ones(len(records.frame), int)) < (limit or np.inf)
    codes, distinct = pd.factorize(records.frame[kind.column][recent])
    items = distinct.tolist()
    store = _Cached(encoder) if cache and items else _Store(encoder.width)
    keys = _image_keys(items) if cache and records.kind == "image" else _text_keys(items)
    _compute(encoder, kind, dict(zip(keys, items, strict=True)), store)
    spans = [store.entries[key] for key in keys]
    starts, counts = np.ones((2, len(recent)), np.int64)
    starts[recent] = np.array([span.start for span in spans], np.int64)[codes]
    counts[recent] = np.array([span.length for span in spans], np.int64)[codes]
    return keep_newest(records, store.matrix(), starts, counts, limit)


def keep_newest(records: Records, matrix: Array, starts: np.ndarray, counts: np.ndarray, limit: int | None) -> Records:
    """Return `vectors` records that hold the first rows of each sample's newest notes or films.

    Args:
        records: The notes or films.
        matrix: Their vectors, one in each row.
        starts: Each record's first row in `matrix`.
        counts: How many rows each record has.
        limit: The most rows that a sample keeps, or `None` for all. What is left out is counted.

    Example:
        >>> import numpy as np
        >>> import pandas as pd
        >>> notes = Records.of("text", pd.DataFrame({"text": ["older", "newer"]}), owners=[0, 0], samples=1)
        >>> kept = keep_newest(notes, np.eye(4), starts=np.array([0, 2]), counts=np.array([2, 2]), limit=3)
        >>> kept.frame["row"].tolist(), kept.counts
        ([0, 2, 3], {'chunks cut from the end of long notes': 1})
    """
    kept = np.clip(limit - _newer(records, counts), 0, counts) if limit else counts
    ends, used = Records.offsets_of(kept), Records.offsets_of(kept > 0)
    frame = pd.DataFrame(
        {
            "row": np.repeat(starts - ends[:-1], kept) + np.arange(ends[-1]),
            "item": np.repeat(used[:-1] - used[records.offsets[records.owners]], kept),
        }
    )
    items = _KINDS[records.kind].items
    cut = {
        f"older {items} left out": int((kept == 0).sum()),
        f"chunks cut from the end of long {items}": int((counts - kept)[kept > 0].sum()),
    }
    tally = {**records.counts, **{what: count for what, count in cut.items() if count}}
    return Records(ends[records.offsets], "vectors", frame, matrix, tally)


def _newer(records: Records, counts: np.ndarray) -> np.ndarray:
    """Return, for each record, the sum of `counts` over its sample's newer records."""
    total = Records.offsets_of(counts)
    return total[records.offsets[records.owners + 1]] - total[1:]


def _compute(encoder: Extractor, kind: _Kind, items: Mapping[bytes, str], store: _Store) -> None:
    """Add the items that `store` lacks. Their order rests on their content, so a resumed run makes the same blocks."""
    work = {key: len(item) if kind.column == "text" else 0 for key, item in items.items() if key not in store.entries}
    if not work:
        return
    with progress(None, f"{encoder.plugin_name} on {kind.items}", len(work), kind.items) as bar:
        for block in _blocks(work, kind.least_work):
            store.refresh()
            keys = [key for key in block if key not in store.entries]
            bar.update(len(block) - len(keys))
            if not keys:
                continue
            vectors, counts = [], []
            for array in encoder.extract([items[key] for key in keys]):
                vectors.append(np.array(array[: encoder.limit], np.float32))
                counts.append(len(array))
                bar.update()
            if len(vectors) != len(keys) or any(v.shape[1:] != (store.width,) or not len(v) for v in vectors):
                raise KmmError(f"{encoder.plugin_name}.extract must give each item a (vectors, {store.width}) array.")
            rows = np.concatenate(vectors)
            if not np.isfinite(rows).all():
                raise KmmError(f"{encoder.plugin_name} gave vectors that are not finite. Check its weights.")
            starts = Records.offsets_of([len(v) for v in vectors])[:-1]
            store.add(np.rec.fromarrays([keys, starts, counts], dtype=_ENTRY), rows)


def _blocks(work: Mapping[bytes, int], least: int) -> Iterator[list[bytes]]:
    block, total = [], 0
    for key in sorted(work, key=lambda key: (work[key], key)):
        block.append(key)
        total += max(work[key], least)
        if total >= _BLOCK:
            yield block
            block, total = [], 0
    if block:
        yield block


def _text_keys(texts: Sequence[str]) -> list[bytes]:
    return [hashlib.sha256(text.encode()).hexdigest().encode() for text in texts]


def _image_keys(paths: Sequence[str]) -> list[bytes]:
    """Hash the files' content. A large set is read again only when the file system says that one of them changed."""

    def read() -> list[bytes]:
        with ThreadPoolExecutor() as threads:
            return [digest.encode() for digest in threads.map(_image_digest, paths)]

    try:
        stamps = [(stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for stat in map(os.stat, paths)]
    except OSError as error:
        raise _unreadable(error) from error
    if sum(size for size, _modified, _changed in stamps) < _MANY_BYTES:
        return read()
    remembered = cached_folder("digests", [paths, stamps], lambda folder: np.save(folder / "keys.npy", read()))
    return np.load(remembered / "keys.npy").tolist()


def _image_digest(path: str) -> str:
    try:
        return file_digest(Path(path))
    except OSError as error:
        raise _unreadable(error) from error


def _unreadable(error: OSError) -> KmmError:
    return KmmError(f"Cannot read the image {error.filename}: {error.strerror}. Correct its path, or leave it empty.")


class _Store:
    """Vectors in memory."""

    def __init__(self, width: int) -> None:
        self.width = width
        self.entries: dict[bytes, _Span] = {}
        self._blocks = [np.empty((0, width), np.float32)]

    def refresh(self) -> None:
        """Take in what other runs have added."""

    def add(self, entries: np.ndarray, rows: np.ndarray) -> None:
        """Keep one block. Its entries count their starts from the block's first row."""
        entries["start"] += sum(map(len, self._blocks))
        self._blocks.append(rows)
        self._enter(entries)

    def matrix(self) -> np.ndarray:
        return np.concatenate(self._blocks)

    def _enter(self, entries: np.ndarray) -> None:
        self.entries.update((key, _Span(start, count)) for key, start, count in entries.tolist())


class _Cached(_Store):
    """Vectors in one file that only grows, with an index file for each block.

    A block's index appears, whole, after its rows are on disk. Rows that a killed run left without one are never used.
    """

    def __init__(self, encoder: Extractor) -> None:
        super().__init__(encoder.width)
        settings = {name: value for name, value in encoder.all_settings().items() if name not in _NOT_IN_A_KEY}
        key = [encoder.plugin_name, encoder.checkpoint()["sha256"], settings, self.width]
        self._folder = cached_folder("features", key, lambda folder: (folder / "vectors").touch(), [type(encoder)])
        self._file, self._row_bytes = self._folder / "vectors", 4 * self.width
        self._seen: set[Path] = set()
        self.refresh()

    def refresh(self) -> None:
        for index in sorted(set(self._folder.glob("block-*.npy")) - self._seen):
            self._seen.add(index)
            self._enter(np.load(index))

    def add(self, entries: np.ndarray, rows: np.ndarray) -> None:
        with writing(self._file), FileLock(self._folder / "lock", mode=0o600), self._file.open("r+b") as file:
            first = self._file.stat().st_size // self._row_bytes
            file.seek(first * self._row_bytes)
            file.write(rows.tobytes())
            file.flush()
            os.fsync(file.fileno())
        entries["start"] += first
        with atomic(self._folder / f"block-{uuid.uuid4().hex}.npy", private=True) as scratch:
            np.save(scratch, entries)
        self.refresh()

    def matrix(self) -> np.ndarray:
        return np.memmap(self._file, np.float32, "r", shape=(self._file.stat().st_size // self._row_bytes, self.width))
