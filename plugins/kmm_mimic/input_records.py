"""What reading one input gives."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import pandas as pd

import kmm


class InputRecords(NamedTuple):
    """The input's records, what was left out by reason, and how many of those came after the prediction time.

    In a reason, `{moment}` stands for what the report calls that time.
    """

    records: kmm.Records
    counts: Mapping[str, int]
    late: int = 0


class Linked(NamedTuple):
    """The same for films or notes that are not yet records: `items` has a row for each, in order, with its `sample`."""

    items: pd.DataFrame
    counts: Mapping[str, int]
    late: int = 0

    def keep(self, marked: Any, others: str) -> "Linked":
        """Keep the marked items, and count the rest as `others`."""
        return Linked(self.items[marked], {**self.counts, others: int((~marked).sum())}, self.late)

    def as_records(self, kind: str, columns: list[str], samples: int, matrix: Any = None) -> InputRecords:
        records = kmm.Records.of(kind, self.items[columns], self.items["sample"], samples, matrix)
        return InputRecords(records, self.counts, self.late)
