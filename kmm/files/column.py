"""One column of a table, read as numbers or dates, and what its cells look like."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from kmm.files.cells import MOST_CHARACTERS, NO, NO_NUMBER, YES, Cells, translate, without
from kmm.files.dates import DATE_LIKE, parse_dates, utc_offsets, zoned
from kmm.files.grid import STRING
from kmm.files.measurements import Measurements, take_apart
from kmm.files.missing_codes import suspected_codes
from kmm.files.notation import Mark, size_of
from kmm.files.numbers import leading_zeros, matches, parse_numbers
from kmm.files.origin import MARKS, ORDERS, Choice, Readings, demanded, only
from kmm.files.plain import PlainNumbers, plain_numbers
from kmm.files.units import Measured, check_units
from kmm.files.zones import refuse_lost_midnights

__all__ = ["MOST_CHARACTERS", "NO", "YES", "Column"]

_LARGEST = float(np.finfo(np.float32).max)
_CODE = r"[a-z]{1,3}\d[\da-z.]*"
# No other cell can be read as a number or a date.
_NUMBER_OR_DATE = r"(?s)[^a-z].*|.*\d\d\d\d.*|inf|infinity|true|false"


@dataclass(frozen=True, eq=False)
class Column(Cells):
    """A column, which is typed only when it is asked for: as `ids`, `text`, `categories`, `numbers` or `dates`.

    Take one from a `RawTable`. Each way of reading it raises a `KmmError` that names the first cell which does not fit.

    Attributes:
        name: Its name, as the file spells it.
        values: Its cells, as an Arrow array.
        rows: Each cell's row, for messages.
        origin: What the file's columns share.
        value_labels: Each code's label, as in `{"1": "Male"}`, from an SPSS or Stata file or from `usual`.
        missing_numbers: The numbers that were declared missing.
        neighbours: Returns the columns on either side, in the rows of the whole file.

    Example:
        >>> import pandas as pd
        >>> from kmm.toolkit.sources import read_table
        >>> read_table(pd.DataFrame({"crp": ["07", "<0.5", "12.5 H", "not done"]}))["crp"].numbers().tolist()
        [7.0, 0.5, 12.5, nan]
    """

    missing_numbers: tuple[float, ...] = ()
    neighbours: Callable[[], list[Cells]] = list

    def numbers(self, cure: str = "Correct it or leave it empty.", measured: Measured | None = None) -> np.ndarray:
        """Return float64, with NaN for what is missing or too large for a model.

        `<0.02` is 0.02, a flag or the column's one unit is dropped, and words for no result are missing.
        With `measured`, each code of a long file has its own unit.
        """
        numbers = self._plain_numbers()
        padded = self._plain.padded if self._plain else None
        if numbers is None and self.origin.usual_for(self.name).yes_no:
            numbers = self._answers_as_numbers()
        if numbers is None:
            numbers = self._measured_numbers(cure, measured)
        if padded is None and (self.values.type == STRING or pa.types.is_dictionary(self.values.type)):
            padded = leading_zeros(self.distinct.dictionary_decode())
        self._count("numbers with a leading zero, read without it", padded or 0)
        infinite = np.abs(numbers) > _LARGEST
        self._count("infinite values, read as missing", infinite.sum())
        # Most codes were blanked when the column was loaded. These show only now: 9.999, or 999 with a unit.
        declared = np.isin(numbers, self.missing_numbers)
        self._count("codes for missing with a unit or a thousands mark, read as missing", declared.sum())
        numbers = np.where(infinite | declared, np.nan, numbers)
        yes_no = ((numbers == 0) | (numbers == 1) | np.isnan(numbers)).all()
        self.origin.note(self.name, size=size_of(numbers), yes_no=bool(yes_no))
        self._note_labels()
        return numbers

    def suspected_missing_codes(self, numbers: np.ndarray | None = None) -> list[float]:
        """Return the codes such as -1 and 999 that stand apart from the rest of the column's `numbers`."""
        if self.kind != "numbers":
            return []
        labelled = parse_numbers(pa.array(list(self.value_labels), STRING))[0] if self.value_labels else ()
        return suspected_codes(self.numbers() if numbers is None else numbers, labelled)

    def dates(self) -> pd.Series:
        """Return datetime64: in UTC if the cells name a time zone, and without a zone otherwise."""
        if self._plain_dates is not None:
            return self._plain_dates.to_pandas()
        cells = without(self._present, NO_NUMBER)
        present, has_zone = np.asarray(cells.is_valid()), zoned(cells)
        readings = parse_dates(cells, self.origin.date_format)
        self.refuse(
            (present & np.isnat(readings[0]) & np.isnat(readings[1]))[self._codes],
            "this is not a date that kmm can read. Write it as 2024-01-31, or set data.date_format, as in '%d/%m/%y'.",
        )
        self._refuse_fewer(has_zone, present & ~has_zone, "only some of the dates name a time zone. Make them alike.")
        dates, order = self._settle(
            readings,
            ORDERS,
            lambda: self.origin.order_for(self.name),
            mixed="this date's day and month are not in the order of the rest of the column. Correct it.",
            unclear="this date may start with its day or with its month. "
            "Set data.date_format to '%d/%m/%Y' or '%m/%d/%Y', or write it as 2024-01-31.",
        )
        self.origin.note(self.name, order=order)
        return pd.Series(dates).dt.tz_localize("UTC" if has_zone.any() else None)

    def local_dates(self, time_zone: str | None) -> pd.Series:
        """Return dates without a zone, by each cell's own clock. Cells in UTC go by `time_zone`, or ask for it."""
        dates = self.dates()
        if dates.dt.tz is None:
            return dates
        if pa.types.is_timestamp(self.values.type) and self.values.type.tz:
            own = pc.local_timestamp(self.values).cast(pa.timestamp("us"), safe=False).to_pandas()
        else:
            own = dates.dt.tz_localize(None) + utc_offsets(self._present)[self._codes]
        in_utc = own == dates.dt.tz_localize(None)
        if time_zone:
            return own.mask(in_utc, dates.dt.tz_convert(time_zone).dt.tz_localize(None))
        refuse_lost_midnights(f"{self.origin.name}, column {self.name!r}", own[in_utc])
        return own

    def times(self) -> pd.Series:
        """Return dates, or float64 if the column holds plain numbers."""
        if self._plain_dates is not None:
            return self.dates()
        compact = matches(self._present, r"(19|2[01])\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])")
        if self._most(self._measurements.plain) and not self._all(compact):
            return pd.Series(self.numbers())
        return self.dates()

    @cached_property
    def kind(self) -> Literal["numbers", "mostly numbers", "dates", "categories"]:
        """What the cells look like. Codes that have labels, are padded with zeros, or include V27 are categories."""
        if pa.types.is_dictionary(self.values.type) or pa.types.is_nested(self.values.type) or self._mostly_labelled():
            return "categories"
        if pa.types.is_floating(self.values.type) or pa.types.is_integer(self.values.type):
            return "numbers"
        if self.values.type == STRING:
            if self._plain and not self._plain.padded:
                return "numbers"
            words_alone = not self.value_labels and not matches(self._present, _NUMBER_OR_DATE).any()
            if words_alone and self._present.null_count < len(self._present):
                return "categories"
        if pa.types.is_timestamp(self.values.type) or self._most(matches(self._present, DATE_LIKE)):
            return "dates"
        if self._padded():
            return "categories"
        measurements = self._measurements
        if not measurements.numeric.any():
            return "numbers" if self._present.null_count == len(self._present) else "categories"
        others = without(self._present.filter(~measurements.plain), NO_NUMBER).drop_null()
        if len(others) > 1 and matches(others, _CODE).all():
            return "categories"
        if not len(others):
            return "numbers"
        if measurements.all_numbers:
            return "mostly numbers" if self._shifted().any() else "numbers"
        return "mostly numbers" if measurements.mostly_numbers else "categories"

    def recognised(self) -> pd.Series:
        """Return numbers or dates if that is all the column holds, and text otherwise."""
        if self.kind == "dates":
            return self.dates().dt.tz_localize(None)
        return pd.Series(self.numbers()) if self.kind == "numbers" else self.text()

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

    def _mostly_labelled(self) -> bool:
        """Whether the labels name the column's values, and not just a few special ones of a quantity."""
        if not self.value_labels:
            return False
        cells = self._present.drop_null()
        return 2 * pc.is_in(cells, pa.array(list(self.value_labels), STRING)).true_count > len(cells)

    def _padded(self) -> bool:
        """Whether zeros pad the cells to a width as a rule, as in postal codes, and not just by a slip."""
        padded = matches(self._present, r"0\d+")
        if not padded.any():
            return False
        width = pc.min(pc.utf8_length(self._present.filter(padded))).as_py()
        # A lone 0 often stands for no code.
        narrower = matches(self._present, rf"\d{{1,{width - 1}}}([.,]\d+)?") & ~matches(self._present, "0")
        rows, exceptions = self._frequencies[padded].sum(), self._frequencies[narrower].sum()
        if width == 2 and (exceptions or matches(self._present, r"\d+[.,]\d+").any()):
            return False
        often = padded.sum() >= 3 or (rows >= 2 and 10 * rows >= len(self.values))
        return rows > exceptions and (often or (width >= 4 and not exceptions))

    @cached_property
    def _plain(self) -> PlainNumbers | None:
        return plain_numbers(self.values)

    def _plain_numbers(self) -> np.ndarray | None:
        """Return the numbers if nothing in the column needs a second reading."""
        plain = self._plain
        if plain is None or (plain.unclear and self.origin.decimal_for(self.name, plain.mark) != plain.mark):
            return None
        self.origin.note(self.name, decimal=plain.mark)
        return plain.numbers

    @cached_property
    def _measurements(self) -> Measurements:
        cells = without(self._present, NO_NUMBER)
        if self.value_labels:
            cells = translate(cells, {label: code for code, label in self.value_labels.items()})
        return take_apart(cells, self._frequencies, self.name)

    def _answers_as_numbers(self) -> np.ndarray | None:
        """Read a column of yes and no as 1 and 0. `F` is not taken for no, since it may as well be female."""
        labels = self.categories()
        if not labels.dropna().isin(YES | NO - {"f"}).all():
            return None
        self._count("yes and no, read as 1 and 0", int(labels.dropna().str.isalpha().sum()))
        return np.where(labels.isna(), np.nan, labels.isin(YES))

    def _measured_numbers(self, cure: str, measured: Measured | None) -> np.ndarray:
        measurements = self._measurements
        self._check_words(cure)
        check_units(self, measurements, cure, measured)
        numbers, decimal = self._settle(
            measurements.readings,
            MARKS,
            lambda: self.origin.decimal_for(self.name, _unclear_mark(self._present.filter(measurements.numeric))),
            mixed="this number's decimal mark is not that of the rest of the column. Correct it.",
            unclear="the mark in this number may stand for decimals or for thousands. "
            'Set data.decimal to "." or ",", or write the number without a thousands mark.',
        )
        conversions = {
            "values below or above a limit, read as the limit": measurements.bounded,
            "numbers with a flag, read without it": measurements.flags != "",
            "numbers with a unit, read without it": measurements.units != "",
            "words for no result, read as missing": measurements.no_result | measurements.other_words,
        }
        for conversion, marked in conversions.items():
            self._count(conversion, measurements.rows(marked))
        self.origin.note(self.name, decimal=decimal, words=bool(measurements.other_words.any()))
        return numbers

    def _check_words(self, cure: str) -> None:
        """Training decides whether a column may hold words of its own, so that no row depends on the others."""
        measurements, usual = self._measurements, self.origin.usual_for(self.name)
        allowed_in_training = usual.words and not measurements.replaced_by_words
        allowed = allowed_in_training if usual.size else measurements.words_are_no_result
        wrong = measurements.unreadable if allowed else measurements.unreadable | measurements.other_words
        self.refuse(wrong[self._codes], f"this is not a number. {cure}")
        self.refuse(self._shifted(), "this word belongs to the next column. Check whether the row has shifted.")

    def _shifted(self) -> np.ndarray:
        """Mark the words that are usual in the next column, in rows where that column holds something unusual."""
        worded = self._measurements.other_words[self._codes]
        shifted = np.zeros(len(worded), bool)
        for neighbour in self.neighbours() if worded.any() else []:
            labels = neighbour.categories().fillna("").set_axis(neighbour.rows)
            elsewhere = labels.drop(self.rows[worded])
            if elsewhere.nunique() <= len(elsewhere) / 5:
                belongs_there = self.categories()[worded].isin(elsewhere).to_numpy(bool)
                shifted[worded] |= belongs_there & ~labels[self.rows[worded]].isin(elsewhere).to_numpy(bool)
        return shifted

    def _settle(
        self,
        readings: Readings,
        notations: tuple[Choice, Choice],
        decide: Callable[[], object],
        mixed: str,
        unclear: str,
    ) -> tuple[np.ndarray, object]:
        """Return the reading that fits the whole column, and its notation. If both fit and differ, ask `decide`."""
        first, second = (~pd.isna(reading) for reading in readings)
        self._refuse_fewer(first & ~second, second & ~first, mixed)
        choice: object = only(demanded(readings, notations))
        differ = first & second & (readings[0] != readings[1])
        if choice is None and differ.any() and (choice := decide()) is None:
            self.refuse(differ[self._codes], unclear)
        return readings[1 if choice == notations[1] else 0][self._codes], choice

    def _refuse_fewer(self, some: np.ndarray, others: np.ndarray, problem: str) -> None:
        self.refuse(min(some[self._codes], others[self._codes], key=np.count_nonzero), problem)

    def _count(self, what: str, rows: int) -> None:
        if rows:
            self.origin.counts[f"{self.name}: {what}"] = int(rows)


def _unclear_mark(cells: pa.Array) -> Mark | None:
    """Return the one mark that stands before three digits in these numbers."""
    return only([mark for mark in MARKS if matches(cells, rf".*\d[{mark}]\d{{3}}.*").any()])
