"""A table as one matrix, for comparing its rows. Nothing in it depends on the order of the file's rows."""

from __future__ import annotations

import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from kmm.files.dates import DATE_LIKE
from kmm.files.grid import STRING
from kmm.files.table import RawTable

Kind = Literal["number", "date", "label", "prose"]
_GAPS = pa.array(["", "?", ".", "-", "NA", "na", "N/A", "n/a", "NaN", "nan", "NULL", "null", "#N/A"], STRING)
_NULL = pa.scalar(None, STRING)
_LONGEST_LABEL = 44
_MOST_WORDS = 4
_SHORTEST_DATE = 6
_STRAY_WORDS = 0.1
# Whatever is beyond ASCII passes for a letter, since a pattern with all true letters takes milliseconds to compile.
_UNIT = r"[A-Za-z[:^ascii:]][A-Za-z[:^ascii:]\d/%]{0,9}"
_QUANTITY = rf"^[<>≤≥]?=? ?(?P<number>[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?)(?: ?%| {_UNIT})?$"
# Names only break ties: by content alone, a doctor with a specialty looks like a patient with a sex.
_AGE_OR_SEX = re.compile(
    r"(patient |pat |pt )?(age|sex|gender|male|female|alter|geschlecht|leeftijd|geslacht|âge|sexe|edad|sexo|idade|età"
    r"|eta|sesso|wiek|płeć|plec|ålder|alder|kön|køn|kjønn|ikä|sukupuoli|věk|vek|pohlaví|yaş|yas|cinsiyet|usia|umur|tuổi"
    r"|возраст|пол|вік|стать|ηλικία|φύλο|العمر|الجنس|גיל|年龄|年齡|年齢|性别|性別|나이|연령|성별)( years?| yrs?| y)?"
)


@dataclass(frozen=True, eq=False)
class RowMatrix:
    """The columns that vary, with the rows sorted by a hash of their content.

    Attributes:
        names: The columns' names.
        kinds: What each holds.
        values: Columns by rows: numbers as they are, other cells as codes, and NaN for gaps.
        codes: Columns by rows: equal cells have equal codes, from 0. A gap has a code too.
        distinct: How many codes each column has.
        personal: Marks the columns that are named as an age or a sex.
        positions: Where each row stands in the table.
    """

    names: list[str]
    kinds: np.ndarray
    values: np.ndarray
    codes: np.ndarray
    distinct: np.ndarray
    personal: np.ndarray
    positions: np.ndarray

    def __len__(self) -> int:
        return len(self.positions)

    def take(self, rows: np.ndarray) -> RowMatrix:
        return _sorted_matrix(self.names, list(self.kinds), list(self.values[:, rows]), self.positions[rows])

    def listed(self, columns: Collection[int]) -> str:
        """Name some columns for a sentence."""
        names = [self.names[column] for column in sorted(columns)]
        return ", ".join(names[:6]) + (f" and {len(names) - 6:,} more" if len(names) > 6 else "")


def matrix_of(table: RawTable, skip: Collection[str]) -> RowMatrix:
    """Read every column but those in `skip`. No cell is ever refused."""
    skipped = [table[name] for name in skip if name in table]
    names, kinds, columns = [], [], []
    for column in table:
        if column not in skipped:
            with suppress(pa.ArrowException):  # vectors and other cells that cannot be spelled
                kind, values = _read(column.values)
                names.append(column.name)
                kinds.append(kind)
                columns.append(values)
    return _sorted_matrix(names, kinds, columns, np.arange(len(table)))


def _sorted_matrix(names: list[str], kinds: list[Kind], columns: list[np.ndarray], positions: np.ndarray) -> RowMatrix:
    bits = [values.view(np.uint64) for values in columns]
    varying = [place for place, cells in enumerate(bits) if (cells != cells[:1]).any()]
    content = np.zeros(len(positions), np.uint64)
    for place in varying:
        content = (content ^ content >> 29 ^ bits[place]) * np.uint64(0x9E3779B97F4A7C15)
    order = np.argsort(content)
    values = np.empty((len(varying), len(order)))
    codes = np.empty(values.shape, np.int32)
    for row, place in enumerate(varying):
        values[row] = columns[place][order]
        codes[row] = pd.factorize(values[row].view(np.int64))[0]
    names = [names[place] for place in varying]
    personal = [bool(_AGE_OR_SEX.fullmatch(re.sub(r"[\W_]+", " ", name.casefold()).strip())) for name in names]
    return RowMatrix(
        names=names,
        kinds=np.array(kinds, str)[varying],
        values=values,
        codes=codes,
        distinct=codes.max(axis=1, initial=-1) + 1,
        personal=np.array(personal, bool),
        positions=positions[order],
    )


def pairs_within(groups: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    """Pair rows with the next of their group, and return at most `most` pairs, evenly spread."""
    rows = np.flatnonzero(np.bincount(groups)[groups] > 1)
    # Sorts by group and then by row, each in its half of one integer.
    rows = np.sort(groups[rows].astype(np.int64) << 32 | rows) & 0xFFFFFFFF
    starts = np.flatnonzero(groups[rows[:-1]] == groups[rows[1:]])
    starts = starts[:: len(starts) // most + 1]
    return rows[starts], rows[starts + 1]


def evidence(observed: np.ndarray, chance: np.ndarray) -> np.ndarray:
    """The bits by which one pair speaks for an `observed` share of agreement that is above `chance`."""
    chance = np.clip(chance, 1e-9, 1 - 1e-9)
    observed = np.clip(observed, chance, 1 - 1e-9)
    return observed * np.log2(observed / chance) + (1 - observed) * np.log2((1 - observed) / (1 - chance))


def _read(cells: pa.Array) -> tuple[Kind, np.ndarray]:
    if not pa.types.is_temporal(cells.type):
        with suppress(pa.ArrowException):
            cells[:20].cast(pa.float64(), safe=False)  # a failed cast costs more than a good one
            plain = _floats(cells)
            if _unrounded(plain):
                return "number", plain
    encoded = cells.cast(STRING).fill_null("").dictionary_encode()
    distinct, codes = pc.utf8_trim_whitespace(encoded.dictionary), np.asarray(encoded.indices)
    distinct = pc.if_else(pc.is_in(distinct, _GAPS), _NULL, distinct)
    numbers = _numbers(distinct)
    if numbers is not None and _unrounded(numbers):
        return "number", numbers[codes]
    ranks = np.where(distinct.is_valid(), pc.rank(distinct, tiebreaker="dense"), np.nan)
    length = pc.mean(pc.binary_length(distinct)).as_py()
    if length > _LONGEST_LABEL or pc.mean(pc.count_substring(distinct, " ")).as_py() >= _MOST_WORDS:
        return "prose", ranks[codes]
    long_enough = length >= _SHORTEST_DATE / 2
    if long_enough and pc.mean(pc.match_substring_regex(distinct, DATE_LIKE, ignore_case=True)).as_py() > 0.5:
        return "date", ranks[codes]
    return "label", ranks[codes]


def _numbers(distinct: pa.Array) -> np.ndarray | None:
    """Read cells that are nearly all numbers. Only equality and order matter, so any comma is a decimal mark."""
    distinct = pc.replace_substring(distinct, ",", ".")
    with suppress(pa.ArrowInvalid):
        distinct[:10].cast(pa.float64())
        return _floats(distinct)
    numbers = pc.extract_regex(distinct, _QUANTITY).flatten()[0]
    words = numbers.null_count - distinct.null_count
    return _floats(numbers) if words <= _STRAY_WORDS * len(distinct) else None


def _unrounded(numbers: np.ndarray) -> bool:
    """Long identifiers lose digits as floats."""
    return not (np.abs(numbers) >= 2**53).any()


def _floats(cells: pa.Array) -> np.ndarray:
    numbers = cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    return np.where(np.isfinite(numbers), numbers + 0.0, np.nan)  # adding zero makes -0.0 equal to 0.0, bit for bit
