"""Opening a source's tables, with a record of which were read and how they are written."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import pandas as pd

from kmm.toolkit.sources import Notation, RawTable, Request, read_table, table_digest


@dataclass(frozen=True)
class ReadOptions:
    """What the recipe says about all of its files. The fields are those of `read_table`."""

    decimal: str | None = None
    date_format: str | None = None
    encoding: str | None = None
    missing: Mapping[str, Collection[object]] = field(default_factory=dict)

    @property
    def order(self) -> str | None:
        """Whether `date_format` starts with the day or with the month."""
        start = re.match(r"%([dm])\W?%[dm]", self.date_format or "")
        return start and {"d": "day first", "m": "month first"}[start[1]]

    def yielding_to(self, shown: Notation, usual: Notation) -> Self:
        """Drop what the training data needed, where a new file's own cells show another notation."""
        options = self
        if _overruled(self.decimal, shown.decimals, usual.decimals):
            options = replace(options, decimal=None)
        if _overruled(self.order, shown.orders, usual.orders):
            options = replace(options, date_format=None)
        return options


def _overruled(setting: str | None, shown: Collection[str], usual: Collection[str]) -> bool:
    return setting in usual and setting not in shown and not set(shown) <= set(usual)


@dataclass(frozen=True)
class _Opened:
    place: str
    file: str
    counts: Mapping[str, int]
    notation: Callable[[], Notation]


class TableOpener:
    """Opens tables, and keeps their digests, counts and notations.

    Only a run records digests, so none are taken for a prediction. `usual` holds the training data's notations by
    place, which settle what new data leave open. `files` is the source's `table_files`, by which frames are named.
    """

    def __init__(
        self,
        request: Request,
        options: ReadOptions | None = None,
        usual: Mapping[str, Notation] | None = None,
        files: Mapping[str, str] | None = None,
    ) -> None:
        self._purpose, self._options = request.purpose, options or ReadOptions()
        self._usual = usual or {}
        frames = request.frames or {}
        self._frame_names = {id(frames[file]): name for name, file in (files or {}).items() if file in frames}
        self.digests: dict[str, str] = {}
        self.unseen_columns = set(self._options.missing)
        self._opened: list[_Opened] = []

    def open(
        self, source: Path | pd.DataFrame, expected: list[str], place: str = "", sheet: str | None = None
    ) -> RawTable:
        """Open the table that `place` names, such as `samples` or `inputs.labs`. Without one, no notation is kept."""
        usual = None if self._purpose == "train" else self._usual.get(place, Notation())
        called = f"the table {self._frame_names[id(source)]}" if id(source) in self._frame_names else "the DataFrame"
        table = read_table(source, expected, sheet=sheet, usual=usual, name=called, **vars(self._options))
        if usual and (self._options.decimal or self._options.date_format):
            options = self._options.yielding_to(table.notation(), usual)
            if options != self._options:
                table = read_table(source, expected, sheet=sheet, usual=usual, name=called, **vars(options))
        self.unseen_columns = {name for name in self.unseen_columns if name not in table}
        notation = table.notation if place else Notation  # which would keep the table's cells in memory
        self._opened.append(_Opened(place, Path(table.name).name, table.counts, notation))
        if self._purpose == "predict":
            return table
        # A file goes by its name, with as many of its folders as tell it from the others.
        parts, digest = Path(table.name).parts, table_digest(source)
        names = ("/".join(parts[-length:]) for length in range(1, len(parts) + 1))
        self.digests[next((name for name in names if self.digests.get(name, digest) == digest), table.name)] = digest
        return table

    def counts(self) -> dict[str, int]:
        """Return what reading converted or set aside. A long file's columns are counted under its input's name."""
        counts: Counter[str] = Counter()
        for opened in self._opened:
            name = opened.place.partition("inputs.")[2]
            for what, count in opened.counts.items():
                if what.startswith(f"{opened.file}: "):
                    counts[what] = count
                else:
                    counts[f"{name}: {what}" if name else what] += count
        return dict(counts)

    def close(self, place: str) -> dict[str, Any] | None:
        """Let go of the table at `place` once it has been read. For training, return its notation for the recipe."""
        position = next((number for number, opened in enumerate(self._opened) if opened.place == place), None)
        if position is None:
            return None
        opened = self._opened[position]
        self._opened[position] = replace(opened, notation=Notation)
        if self._purpose != "train":
            return None
        notation = opened.notation()
        decimals = sorted(filter(None, {*notation.decimals, self._options.decimal}))
        orders = sorted(filter(None, {*notation.orders, self._options.order}))
        notation = notation.model_copy(update={"decimals": tuple(decimals), "orders": tuple(orders)})
        return notation.model_dump(mode="json", exclude_defaults=True)
