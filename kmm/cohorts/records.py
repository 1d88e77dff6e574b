"""One input's raw data."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from kmm.base.text import TEXT

_COLUMN_TYPES: dict[str, dict[str, Any]] = {
    "table": {},
    "events": {"day": np.float32, "code": "category", "value": np.float32, "hours": np.float32},
    "text": {"text": TEXT},
    "image": {"path": TEXT},
    "vectors": {"row": np.int64, "item": np.int64},
}


@dataclass(frozen=True, eq=False)
class Ragged:
    """Items that belong to samples: sample `i` owns `offsets[i]:offsets[i + 1]`, oldest first, and may own none."""

    offsets: np.ndarray

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.offsets)

    @property
    def owners(self) -> np.ndarray:
        """Each item's sample."""
        return np.repeat(np.arange(len(self)), self.lengths)

    @staticmethod
    def offsets_of(lengths: Any) -> np.ndarray:
        return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])

    def positions(self, samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the positions of these samples' items, and the offsets that divide them."""
        starts = self.offsets[samples]
        lengths = self.offsets[samples + 1] - starts
        offsets = self.offsets_of(lengths)
        return np.repeat(starts - offsets[:-1], lengths) + np.arange(offsets[-1]), offsets


@dataclass(frozen=True, eq=False)
class Records(Ragged):
    """One row of `frame` per record. A sample with no record lacks the input.

    The frame's columns depend on the kind:

    - `table`: the user's own, float64 for numbers and `TEXT` for categories, NaN where missing. With `history`, a
      sample's earlier rows come before its own.
    - `events`: `day` (float32 calendar days before the prediction day, which is 0), `code` (category), `value`
      (float32; NaN for an event that merely happened) and `hours` (float32 hours before the prediction time), which a
      source that knows only days leaves out. Both times are NaN for what holds at all times.
    - `text`: `text`, never blank.
    - `image`: `path`, absolute. For an image that a prediction was given in memory, it is a `data:` URL.
    - `vectors`: `row`, the vector's position in `matrix`, and `item`, which numbers the sample's notes or films from
      0, since one note gives a vector per chunk.

    Attributes:
        offsets: Sample `i` has the records `offsets[i]:offsets[i + 1]`, oldest first.
        kind: One of the kinds above.
        frame: The records.
        matrix: For `vectors`, the array that holds them.
        counts: What a preparer dropped, filled or cut short in making these records.

    Example:
        >>> import kmm
        >>> import pandas as pd
        >>> notes = pd.DataFrame({"text": ["stable", "fever", "better"]})
        >>> kmm.Records.of("text", notes, owners=[0, 2, 2], samples=3).lengths.tolist()
        [1, 0, 2]
    """

    kind: str
    frame: pd.DataFrame
    matrix: Any = None
    counts: Mapping[str, int] = field(default_factory=dict)

    @classmethod
    def of(cls, kind: str, frame: pd.DataFrame, owners: Any, samples: int, matrix: Any = None) -> Self:
        """Group `frame` by `owners`, each record's sample number. A sample's records keep their order."""
        owners = np.asarray(owners, np.int64)
        if (owners[1:] < owners[:-1]).any():
            frame = frame.take(np.argsort(owners, kind="stable"))
        return cls(cls.offsets_of(np.bincount(owners, minlength=samples)), kind, frame.reset_index(drop=True), matrix)

    @classmethod
    def absent(cls, kind: str, samples: int) -> Self:
        """Return an input that none of so many samples has. A table then has no columns."""
        frame = pd.DataFrame({column: pd.Series(dtype=dtype) for column, dtype in _COLUMN_TYPES[kind].items()})
        return cls.of(kind, frame, [], samples, np.empty((0, 0), np.float32) if kind == "vectors" else None)

    @property
    def hours(self) -> np.ndarray:
        """Each event's hours before the prediction time. Where the source gave only days, each counts as 24."""
        return self.frame["hours"].to_numpy() if "hours" in self.frame else self.frame["day"].to_numpy() * 24

    @property
    def newest(self) -> pd.DataFrame:
        """Each sample's last record, which is empty if it has none."""
        last = np.where(self.lengths > 0, self.offsets[1:] - 1, -1)
        return self.frame.reset_index(drop=True).reindex(last).reset_index(drop=True)

    def take(self, samples: np.ndarray) -> Self:
        """Return these samples' records."""
        positions, offsets = self.positions(samples)
        return replace(self, offsets=offsets, frame=self.frame.take(positions).reset_index(drop=True))

    def hashes(self) -> np.ndarray:
        """Hash each sample's records, whatever the columns' order, the text's case or an image's folder."""
        frame = self.frame
        if self.kind == "image":
            frame = frame["path"].str.replace(r".*[/\\]", "", regex=True).to_frame()
        elif self.kind == "vectors" and len(frame):
            frame = pd.DataFrame(self.matrix[frame["row"].to_numpy()][:, :8])
        total = np.zeros(len(frame), np.uint64)
        for name in sorted(frame):
            values = frame[name].str.lower() if frame[name].dtype == TEXT else frame[name]
            total = total * np.uint64(1_000_003) + pd.util.hash_pandas_object(values, index=False).to_numpy()
        mixed = pd.util.hash_array(total)  # so that values cannot cancel in a sample's sum
        return np.diff(np.append(np.uint64(0), mixed.cumsum())[self.offsets])

    def where(self, keep: np.ndarray) -> Self:
        """Return the same samples with only the records that `keep` marks."""
        offsets = self.offsets_of(keep)[self.offsets]
        return replace(self, offsets=offsets, frame=self.frame[keep].reset_index(drop=True))


def columns_of(frame: pd.DataFrame) -> dict[str, Any]:
    """Return a table's columns by name: numbers as float64 arrays, and categories as Series.

    The numbers are taken as one block, which is far quicker on a wide table than asking for each.

    Args:
        frame: The `frame` of a table's records.

    Example:
        >>> import pandas as pd
        >>> columns_of(pd.DataFrame({"age": [61, 74], "sex": ["f", "m"]}))["age"]
        array([61., 74.])
    """
    block = frame.select_dtypes(["number", "bool"])
    numbers = dict(zip(block.columns.tolist(), block.to_numpy(float).T, strict=True))
    return {name: numbers[name] if name in numbers else frame[name] for name in frame.columns.tolist()}
