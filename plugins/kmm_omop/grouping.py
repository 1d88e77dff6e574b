"""Grouping a stream of records by person, through a file. Unlike a sort, it takes linear time and little memory."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

_PARTS = 256


def whole_persons(stream: pa.RecordBatchReader, persons: int, rows: int, file: Path) -> Iterator[pa.Table]:
    """Yield tables that each hold all the records of a range of keys, in the order of those ranges.

    Args:
        stream: Records in any order, whose `key` numbers the persons from 0.
        persons: How many keys there are.
        rows: A table grows until it has this many.
        file: Where the records are kept meanwhile.
    """
    pieces: list[list[int]] = [[] for _ in range(_PARTS)]
    with pa.ipc.new_file(str(file), stream.schema, options=pa.ipc.IpcWriteOptions(compression="lz4")) as writer:
        for number, (part, piece) in enumerate(_cut(stream, persons)):
            writer.write_batch(piece)
            pieces[part].append(number)
    with pa.OSFile(str(file)) as opened:
        reader, waiting = pa.ipc.open_file(opened), list[pa.RecordBatch]()
        for numbers in pieces:
            waiting += map(reader.get_batch, numbers)
            if sum(map(len, waiting)) >= rows:
                yield pa.Table.from_batches(waiting)
                waiting = []
        if waiting:
            yield pa.Table.from_batches(waiting)


def _cut(batches: Iterable[pa.RecordBatch], persons: int) -> Iterator[tuple[int, pa.RecordBatch]]:
    for batch in batches:
        parts = (batch["key"].to_numpy().astype(np.int64) * _PARTS // persons).astype(np.uint8)
        grouped, sizes = batch.take(np.argsort(parts, kind="stable")), np.bincount(parts)
        starts = np.cumsum(sizes) - sizes
        for part in np.flatnonzero(sizes):
            yield int(part), grouped.slice(starts[part], sizes[part])
