"""Measurements as laboratories report them: `<0.02`, `5.2 H`, `5.2 mmol/L` and `not done`."""

import re
import unicodedata
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from kmm.files.numbers import matches, parse_numbers, with_ascii_signs
from kmm.files.origin import Readings

_PARTS = (
    r"^(?P<bound>[<>]=?|=[<>]|[≤≥≦≧⩽⩾]|) *(?P<currency>[$€£¥]?) ?"
    r"(?P<number>[+-]?[.,]?\d(?:[\d.,']| \d{3})*(?:[eE][+-]?\d+)?) *(?P<rest>.*)$"
)
_FLAG = r"(?:[(\[]?(?:HH?|LL?|(?i:high|low))[)\]]?[*!]*|\([hlA]\)|[*!↑↓]+)"
_FLAGGED = re.compile(rf"(?:(?P<before>{_FLAG})(?: +|$))?(?P<unit>.*?)(?P<after> +{_FLAG}|[*!↑↓]+)?")
_UNIT = re.compile(r"([x×*]? ?10[\^*e]?\d+ ?/|/?[^\W\d_]|[%‰°$€£¥])[\w%°/^*.,·()\[\]-]{0,20}( [\w/.,]{1,12})?")  # noqa: RUF001
# Beside these units, a lone L or H is more likely litres or hours than a flag.
_VOLUME_OR_TIME = r"[mdcu]l|cc|s|sec|mins?|minutes?|d|days?"
# An l or O that was typed for a digit is no word, and neither is a grade such as ++.
_WORD = r"[^\pN+<>≤≥]+"
_MISTYPED_DIGITS = r"[-lio.,]+"
_LONE_UNIT = r"[(\[]?([kmcdnpuµμ]?([gml]|mol|eq|i?u)(/\pL+)*|mm ?hg|bpm|%|°[cf]|years?|days?|months?|units?)[)\]]?"
# These stand for no result in any column of numbers. Other words do so where the column's content shows it.
_NO_RESULT = (
    r"#\pL[\pL/0]*[!?]|[?*./_\x{2013}\x{2014}-]{2,}|n\.? ?[ad]\.?|n/d|unk|unknown|missing|pending|cancell?ed|qns"
    r"|not (done|measured|tested|available|recorded|performed|assessed|known|applicable|collected)"
    r"|no (result|data|sample)|ha?emoly[sz](ed|is)|clotted|insufficient( sample)?"
)
_MOST_WORDS = 8
_MOST_GRADES = 10
_MOST_UNITS = 3
_MOST_ENDINGS = 1000


@dataclass(frozen=True, eq=False)
class Measurements:
    """The distinct cells of a column, each taken apart by itself. Every array has one entry for each.

    Attributes:
        readings: The number in the cell, with a decimal point and with a decimal comma.
        frequencies: How many rows hold the cell, or 0 if it is missing.
        plain: The cell is a number and nothing else.
        bounded: The number is a limit, as in `<0.02`.
        flags: A flag such as `H`, or "".
        units: The unit in one spelling, or "".
        no_result: The cell is one of the usual ways to say so.
        other_words: The cell is any other phrase without digits.
    """

    readings: Readings
    frequencies: np.ndarray
    plain: np.ndarray
    bounded: np.ndarray
    flags: np.ndarray
    units: np.ndarray
    no_result: np.ndarray
    other_words: np.ndarray

    @cached_property
    def numeric(self) -> np.ndarray:
        return _readable(self.readings)

    @cached_property
    def unreadable(self) -> np.ndarray:
        return (self.frequencies > 0) & ~(self.numeric | self.no_result | self.other_words)

    @cached_property
    def distinct_units(self) -> list[str]:
        """The units, the most frequent first."""
        with_unit = self.units != ""
        units, positions = np.unique(self.units[with_unit], return_inverse=True)
        return list(units[np.argsort(-np.bincount(positions, self.frequencies[with_unit]), kind="stable")])

    @cached_property
    def unit(self) -> str | None:
        """The unit that at least half of the numbers have."""
        commonest = self.distinct_units[:1]
        if commonest and 2 * self.rows(self.units == commonest[0]) >= self.rows(self.numeric):
            return commonest[0]
        return None

    def in_another_unit(self, unit: str | None) -> np.ndarray:
        other = (self.units != "") & (self.units != unit)
        if unit and re.fullmatch(_VOLUME_OR_TIME, unit):
            return other | ((self.units == "") & ((self.flags == "L") | (self.flags == "H")))
        return other

    @cached_property
    def many_valued(self) -> bool:
        """Whether the exact numbers are a quantity, and not the few grades of a scale such as 1, 2, 3, >3."""
        exact = np.unique(np.fmin(*self.readings)[self.numeric & ~self.bounded])
        fractions = np.count_nonzero(exact[np.isfinite(exact)] % 1)
        return bool(len(exact) > _MOST_GRADES or fractions > max(1, self.other_words.sum()))

    @cached_property
    def words_are_no_result(self) -> bool:
        """Whether the other words are a few phrases among a quantity. Only one or two may outnumber the numbers."""
        most = _MOST_WORDS if self.rows(self.other_words) < self.rows(self.numeric) else 2
        return self.many_valued and self.other_words.sum() <= most

    @property
    def replaced_by_words(self) -> bool:
        """Whether too many cells are other words for each to be a result that failed."""
        phrases, rows, numbers = self.other_words.sum(), self.rows(self.other_words), self.rows(self.numeric)
        if numbers:
            return phrases > _MOST_WORDS and rows > numbers
        return rows >= (5 if phrases > 1 else 10)

    @property
    def all_numbers(self) -> bool:
        """Whether every cell is a number in one unit, or says that there is none."""
        if self.unreadable.any() or self.in_another_unit(self.unit).any():
            return False
        if self.other_words.any():
            return self.words_are_no_result
        return self.many_valued or (not self.bounded.any() and self._most(self.numeric))

    @property
    def mostly_numbers(self) -> bool:
        if self.many_valued and len(self.distinct_units) <= _MOST_UNITS:
            return self._most(self.numeric | self.no_result | (self.other_words & self.words_are_no_result))
        return self._most(self.numeric & ~self.bounded if len(self.distinct_units) == 1 else self.plain)

    def rows(self, marked: np.ndarray) -> int:
        return int(self.frequencies[marked].sum())

    def _most(self, marked: np.ndarray) -> bool:
        return 2 * self.rows(marked) >= self.frequencies.sum()


def take_apart(cells: pa.Array, frequencies: np.ndarray, name: str) -> Measurements:
    """Take apart the distinct cells of the column `name`. Missing ones are null, and `frequencies` counts rows."""
    frequencies = np.where(np.asarray(cells.is_valid()), frequencies, 0)
    # Notes are not worth parsing.
    cells = with_ascii_signs(pc.if_else(pc.less(pc.binary_length(cells), 64), cells, None))
    readings = parse_numbers(cells)
    plain = _readable(readings)
    bounded, no_result, other_words = np.zeros((3, len(cells)), bool)
    flags, units = np.full((2, len(cells)), "")
    if len(others := np.flatnonzero(np.asarray(cells.is_valid()) & ~plain)):
        cells = cells.take(others)
        no_result[others] = matches(cells, _NO_RESULT)
        # A repeated header and a row of units are no results that failed.
        heading = np.asarray(pc.equal(cells, name)) | matches(cells, _LONE_UNIT)
        other_words[others] = matches(cells, _WORD) & ~(matches(cells, _MISTYPED_DIGITS) | heading | no_result[others])
        bound, currency, number, rest = (part.fill_null("") for part in pc.extract_regex(cells, _PARTS).flatten())
        endings = pc.binary_join_element_wise(currency, rest, pa.scalar("", rest.type)).dictionary_encode()
        if len(endings.dictionary) <= _MOST_ENDINGS:
            flag, unit = np.array([_flag_and_unit(end) for end in endings.dictionary.to_pylist()], object).T
            flag, unit = flag[np.asarray(endings.indices)], unit[np.asarray(endings.indices)]
            numbers = parse_numbers(number)
            measured = _readable(numbers) & pd.notna(unit)
            for reading, values in zip(readings, numbers, strict=True):
                reading[others[measured]] = values[measured]
            bounded[others] = measured & ~matches(bound, "")
            flags, units = flags.astype(object), units.astype(object)
            flags[others[measured]], units[others[measured]] = flag[measured], unit[measured]
    return Measurements(readings, frequencies, plain, bounded, flags, units, no_result, other_words)


def spell_unit(unit: str) -> str:
    """Return one spelling of a unit, in which `µmol/L` is `umol/l`."""
    unit = unicodedata.normalize("NFKC", unit.replace("º", "°")).casefold()
    return unit.replace("\N{GREEK SMALL LETTER MU}", "u").replace(" ", "").removesuffix(".")


def _flag_and_unit(ending: str) -> tuple[str, str | None]:
    """Split what follows a number. The unit is `None` if that is neither a flag nor a unit."""
    parts = _FLAGGED.fullmatch(ending)
    if parts is None or (parts["unit"] and not _UNIT.fullmatch(unicodedata.normalize("NFKC", parts["unit"]))):
        return "", None
    return (parts["before"] or parts["after"] or "").strip(), spell_unit(parts["unit"])


def _readable(readings: Readings) -> np.ndarray:
    return ~(np.isnan(readings[0]) & np.isnan(readings[1]))
