"""Opening a source's tables, with a record of which were read."""

from pathlib import Path

import pandas as pd

from kmm.toolkit.sources import RawTable, Request, read_table, table_digest


class Shelf:
    """Opens tables in one notation, and keeps their digests and counts but not their content.

    Only a run records digests, so none are taken for a prediction.
    """

    def __init__(self, request: Request, decimal: str | None = None, date_format: str | None = None) -> None:
        self._hashing = request.purpose != "predict"
        self.decimal, self.date_format = decimal, date_format
        self.digests: dict[str, str] = {}
        self._counts: list[dict[str, int]] = []

    def open(self, source: Path | pd.DataFrame, expected: list[str], sheet: str | None = None) -> RawTable:
        table = read_table(source, expected, sheet=sheet, decimal=self.decimal, date_format=self.date_format)
        self._counts.append(table.counts)
        if not self._hashing:
            return table
        # A file goes by its name, with as many of its folders as tell it from the others.
        parts, digest = Path(table.name).parts, table_digest(source)
        names = ("/".join(parts[-length:]) for length in range(1, len(parts) + 1))
        self.digests[next((name for name in names if self.digests.get(name, digest) == digest), table.name)] = digest
        return table

    def counts(self) -> dict[str, int]:
        return {what: count for counts in self._counts for what, count in counts.items()}
