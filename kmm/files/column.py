"""One column of a table, read as identifiers, text, categories, numbers or dates."""

from __future__ import annotations

import unicodedata
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from kmm.data.records import TEXT
from kmm.errors import KmmError
from kmm.files.dates import DATE_LIKE, parse_dates, zoned
from kmm.files.grid import STRING
from kmm.files.numbers import beyond_ascii, matches, parse_numbers, rewrite, spell

MOST_CHARACTERS = 1_000_000
YES = frozenset({"1", "true", "yes", "y", "t", "ja", "j", "waar"})
NO = frozenset({"0", "false", "no", "n", "f", "nee", "onwaar"})
_MISSING = r"|\?|na|n/a|nan|nat|null|#n/a|<na>|\\n"
_NO_NUMBER = r"[-.\x{2013}\x{2014}]"
_CODE = r"[a-z]{1,3}\d[\da-z.]*"
_QUANTITY = r"^(?P<before>[$€£]? ?)[+-]?\d[\d.,]*(?P<after> ?[\pL%°€][\pL\d/%²]{0,9}|)$"

Readings = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True, eq=False)
class Origin:
    """What a file's columns share. `peek` returns some cells of them all; `counts` gathers what was set aside."""

    name: str
    peek: Callable[[], pa.Array]
    separator: str | None = None
    decimal: str | None = None
    date_format: str | None = None
    counts: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Column:
    """A column's cells as the file has them, with each one's row for messages."""

    name: str
    values: pa.Array
    rows: np.ndarray
    origin: Origin

    def take(self, positions: np.ndarray) -> Self:
        return replace(self, values=self.values.take(positions), rows=self.rows[positions])

    def refuse(self, bad: Any, problem: str) -> None:
        """Raise an error that names the first of the cells that `bad` marks, if there is one."""
        if len(found := np.flatnonzero(bad)):
            more = f" (and {len(found) - 1} more)" if len(found) > 1 else ""
            raise KmmError(f"{self.origin.name}, row {self.rows[found[0]]}{more}, column {self.name!r}: {problem}")

    def cells(self) -> pd.Series:
        """Return the cells without their padding. Only an empty one is missing."""
        return self._spread(_without(self._distinct.dictionary, ""))

    def text(self) -> pd.Series:
        """Return the cells with one spelling of accents, spaces and line breaks."""
        too_long = np.asarray(pc.utf8_length(self._present).fill_null(0)) > MOST_CHARACTERS
        self.refuse(too_long[self._codes], f"this text has more than {MOST_CHARACTERS:,} characters. Shorten it.")
        cells = rewrite(self._present, beyond_ascii(self._present), lambda cell: unicodedata.normalize("NFC", cell))
        return self._spread(pc.replace_substring(pc.replace_substring_regex(cells, r"\r\n?", "\n"), "\xa0", " "))

    def ids(self) -> pd.Series:
        """Return identifiers, which keep their case and leading zeros. `12.0` is `12`."""
        self.refuse(
            matches(self._present, r"\d([.,]\d+)?e\+\d+")[self._codes],
            "a spreadsheet has rounded this identifier. Export the column as text.",
        )
        return self._spread(pc.replace_substring_regex(self._present, r"^(\d+)[.,]0+$", r"\1"))

    def categories(self, missing: bool = True) -> pd.Series:
        """Return labels in lower case without a final period, and numbers in one spelling.

        Without `missing`, only an empty cell is missing: as a laboratory code, `NA` is sodium.
        """
        cells = self._present if missing else _without(self._distinct.dictionary, "")
        cells = rewrite(cells, beyond_ascii(cells), lambda cell: unicodedata.normalize("NFKC", cell).casefold())
        cells = pc.replace_substring_regex(pc.ascii_lower(cells), r"\s+", " ")
        if pc.any(pc.ends_with(cells, ".")).as_py():  # merely compiling this pattern takes a millisecond
            cells = pc.replace_substring_regex(cells, r"(\pL)\.$", r"\1")
        decimals = matches(cells, r"-?(0|[1-9]\d*)([.,]\d+(e[+-]?\d+)?|e[+-]\d+)")
        return self._spread(rewrite(cells, decimals, lambda cell: spell(float(cell.replace(",", ".")))))

    def answers(self, cure: str) -> np.ndarray:
        """Mark the cells that say yes. The others must say no or be missing."""
        labels = self.categories()
        self.refuse(labels.notna() & ~labels.isin(YES | NO), f"this value is neither yes nor no. {cure}")
        return labels.isin(YES).to_numpy(bool)

    def numbers(self, cure: str = "Correct it or leave it empty.") -> np.ndarray:
        """Return float64, with NaN for what is missing. Values too large for a model count as missing too."""
        numbers = self._plain_numbers()
        if numbers is None:
            present = np.asarray(_without(self._present, _NO_NUMBER).is_valid())
            self.refuse((present & ~self._numeric)[self._codes], f"this is not a number. {cure}")
            numbers = self._settle(
                self._number_readings,
                self._decimal_mark,
                mixed="this number's decimal mark is not that of the rest of the column. Correct it.",
                unclear="the mark in this number may stand for decimals or for thousands. "
                'Set data.decimal to "." or ",", or write the number without a thousands mark.',
            )
        infinite = np.abs(numbers) > np.finfo(np.float32).max
        if infinite.any():
            self.origin.counts[f"{self.name}: infinite values, read as missing"] = int(infinite.sum())
        return np.where(infinite, np.nan, numbers)

    def dates(self) -> pd.Series:
        """Return datetime64: in UTC if the cells name a time zone, and without a zone otherwise."""
        if self._plain_dates is not None:
            return self._plain_dates.to_pandas()
        cells = _without(self._present, _NO_NUMBER)
        present, has_zone = np.asarray(cells.is_valid()), zoned(cells)
        readings = parse_dates(cells, self.origin.date_format)
        self.refuse(
            (present & np.isnat(readings[0]) & np.isnat(readings[1]))[self._codes],
            "this is not a date that kmm can read. Write it as 2024-01-31, or set data.date_format, as in '%d/%m/%y'.",
        )
        self._refuse_fewer(has_zone, present & ~has_zone, "only some of the dates name a time zone. Make them alike.")
        dates = self._settle(
            readings,
            lambda: _only_possible(parse_dates(self.origin.peek())),
            mixed="this date's day and month are not in the order of the rest of the column. Correct it.",
            unclear="this date may start with its day or with its month. "
            "Set data.date_format to '%d/%m/%Y' or '%m/%d/%Y', or write it as 2024-01-31.",
        )
        return pd.Series(dates).dt.tz_localize("UTC" if has_zone.any() else None)

    def times(self) -> pd.Series:
        """Return dates, or float64 if the column holds plain numbers."""
        if self._plain_dates is not None:
            return self.dates()
        compact = matches(self._present, r"(19|2[01])\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])")
        if self._most(self._numeric) and not self._all(compact):
            return pd.Series(self.numbers())
        return self.dates()

    @cached_property
    def kind(self) -> Literal["numbers", "mostly numbers", "dates", "categories"]:
        """What the cells look like. Numbers with leading zeros, or among codes such as V27, are categories."""
        if pa.types.is_dictionary(self.values.type) or pa.types.is_nested(self.values.type):
            return "categories"
        if pa.types.is_floating(self.values.type) or pa.types.is_integer(self.values.type):
            return "numbers"
        if pa.types.is_timestamp(self.values.type) or self._most(matches(self._present, DATE_LIKE)):
            return "dates"
        if matches(self._present, r"0\d+").any():
            return "categories"
        numeric = self._numeric | (matches(self._present, _NO_NUMBER) & self._numeric.any())
        if self._all(numeric):
            return "numbers"
        codes = matches(self._present, _CODE)
        if codes.sum() > 1 and self._all(numeric | codes):
            return "categories"
        units = pc.extract_regex(self._present, _QUANTITY)
        quantities = np.asarray(units.is_valid()) & ~self._numeric
        one_unit = all(len(part.filter(quantities).unique()) == 1 for part in units.flatten())
        return "mostly numbers" if self._most(self._numeric | (quantities & one_unit)) else "categories"

    def recognised(self) -> pd.Series:
        """Return numbers or dates if that is all the column holds, and text otherwise."""
        if self.kind == "dates":
            return self.dates().dt.tz_localize(None)
        return pd.Series(self.numbers()) if self.kind == "numbers" else self.text()

    @cached_property
    def _distinct(self) -> pa.DictionaryArray:
        """The cells as text without padding. Each distinct one is then read only once."""
        values = self.values.dictionary_decode() if pa.types.is_dictionary(self.values.type) else self.values
        if pa.types.is_floating(values.type):
            distinct = values.cast(pa.float64()).fill_null(np.nan).dictionary_encode()
            spelled = np.asarray(distinct.dictionary).astype(values.type.to_pandas_dtype())
            cells = pa.array([spell(float(x)) if x.is_integer() else str(x) for x in spelled], STRING)
        else:
            try:
                distinct = values.cast(STRING).fill_null("").dictionary_encode()
            except pa.ArrowException as error:
                raise KmmError(
                    f"{self.origin.name}, column {self.name!r} holds {values.type}. Give one value in each cell."
                ) from error
            cells = pc.utf8_trim_whitespace(distinct.dictionary)
        return pa.DictionaryArray.from_arrays(distinct.indices, cells)

    @cached_property
    def _codes(self) -> np.ndarray:
        return np.asarray(self._distinct.indices)

    @cached_property
    def _present(self) -> pa.Array:
        """The distinct cells, with null for those that mean missing."""
        return _without(self._distinct.dictionary, _MISSING)

    @cached_property
    def _number_readings(self) -> Readings:
        # Notes are not worth parsing.
        short = pc.less(pc.binary_length(self._present), 64)
        return parse_numbers(pc.if_else(short, self._present, None))

    @cached_property
    def _numeric(self) -> np.ndarray:
        return ~(np.isnan(self._number_readings[0]) & np.isnan(self._number_readings[1]))

    def _spread(self, distinct: pa.Array) -> pd.Series:
        return distinct.take(self._codes).to_pandas(types_mapper=lambda _: TEXT)

    def _all(self, marked: np.ndarray) -> bool:
        return bool((marked | np.asarray(self._present.is_null())).all())

    def _most(self, marked: np.ndarray) -> bool:
        return 2 * marked[self._codes].sum() >= max(np.asarray(self._present.is_valid())[self._codes].sum(), 1)

    @cached_property
    def _plain_dates(self) -> pa.Array | None:
        """Cast the column if it holds timestamps or only ISO dates."""
        if pa.types.is_timestamp(self.values.type):
            return self.values.cast(pa.timestamp("us", self.values.type.tz and "UTC"), safe=False)
        if self.values.type == STRING and self.origin.date_format is None:
            with suppress(pa.ArrowInvalid):
                # A failed cast costs more than a good one, so a few cells go first.
                self.values[:10].cast(pa.timestamp("us"))
                return self.values.cast(pa.timestamp("us"))
        return None

    @property
    def _decimal_points(self) -> bool:
        """Whether `1.234` surely has decimals. Where commas separate cells, points never separate thousands."""
        return self.origin.separator == "," or (self.origin.separator is None and self.origin.decimal != ",")

    def _plain_numbers(self) -> np.ndarray | None:
        """Cast the column if nothing in it can need a second reading."""
        if not (self._decimal_points or pa.types.is_primitive(self.values.type)):
            return None
        with suppress(pa.ArrowException):
            return self.values.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
        return None

    def _decimal_mark(self) -> int | None:
        """Decide a column of numbers like 1.234: 0 for a decimal point, 1 for a decimal comma."""
        points = not matches(self._present, ".*,.*").any()
        if points and self._decimal_points:
            return 0
        if self.origin.decimal:
            return ".,".index(self.origin.decimal)
        elsewhere = _only_possible(parse_numbers(self.origin.peek()))
        return 0 if elsewhere is None and points and self.origin.separator != ";" else elsewhere

    def _settle(self, readings: Readings, decide: Callable[[], int | None], mixed: str, unclear: str) -> np.ndarray:
        """Choose the reading that fits the whole column. If both do and they differ, ask `decide`."""
        first, second = (~pd.isna(reading) for reading in readings)
        self._refuse_fewer(first & ~second, second & ~first, mixed)
        choice = _only_possible(readings)
        differ = first & second & (readings[0] != readings[1])
        if choice is None and differ.any() and (choice := decide()) is None:
            self.refuse(differ[self._codes], unclear)
        return readings[choice or 0][self._codes]

    def _refuse_fewer(self, some: np.ndarray, others: np.ndarray, problem: str) -> None:
        self.refuse(min(some[self._codes], others[self._codes], key=np.count_nonzero), problem)


def _without(cells: pa.Array, pattern: str) -> pa.Array:
    return pc.if_else(matches(cells, pattern), None, cells)


def _only_possible(readings: Readings) -> int | None:
    """Return which reading some cells demand, if no cell demands the other."""
    first, second = (~pd.isna(reading) for reading in readings)
    demanded = [(first & ~second).any(), (second & ~first).any()]
    return demanded.index(True) if sum(demanded) == 1 else None
