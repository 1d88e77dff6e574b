"""A column's cells, read as identifiers, text or categories."""

from __future__ import annotations

import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike

from kmm.base.errors import KmmError
from kmm.base.privacy import FEW_PATIENTS
from kmm.base.text import TEXT
from kmm.files.grid import STRING
from kmm.files.numbers import beyond_ascii, matches, rewrite, spell
from kmm.files.origin import Origin

MOST_CHARACTERS = 1_000_000
YES = frozenset({"1", "true", "yes", "y", "t", "ja", "j", "waar"})
NO = frozenset({"0", "false", "no", "n", "f", "nee", "onwaar"})
EMPTY = pa.array([""], STRING)
MISSING = pa.array(["", "?", "na", "n/a", "nan", "nat", "null", "#n/a", "<na>", "\\n"], STRING)
# These are missing only among numbers and dates.
NO_NUMBER = pa.array(["-", ".", "\N{EN DASH}", "\N{EM DASH}"], STRING)
_NULL = pa.scalar(None, STRING)


@dataclass(frozen=True, eq=False)
class Cells:
    """A column's cells as the file has them, with each one's row for messages."""

    name: str
    values: pa.Array
    rows: np.ndarray
    origin: Origin
    value_labels: Mapping[str, str] = field(default_factory=dict)

    def take(self, positions: np.ndarray) -> Self:
        return replace(self, values=self.values.take(positions), rows=self.rows[positions])

    def refuse(self, bad: ArrayLike, problem: str) -> None:
        """Raise an error that names the first of the cells that `bad` marks, if there is one."""
        if len(positions := np.flatnonzero(bad)):
            more = f" (and {len(positions) - 1} more)" if len(positions) > 1 else ""
            raise KmmError(f"{self.origin.name}, row {self.rows[positions[0]]}{more}, column {self.name!r}: {problem}")

    def cells(self) -> pd.Series:
        """Return the cells without their padding. Only an empty one is missing."""
        return self._spread(without(self.distinct.dictionary, EMPTY))

    def text(self) -> pd.Series:
        """Return the cells with one spelling of accents, spaces and line breaks."""
        cells = self._labelled(self._present)
        too_long = np.asarray(pc.utf8_length(cells).fill_null(0)) > MOST_CHARACTERS
        self.refuse(too_long[self._codes], f"this text has more than {MOST_CHARACTERS:,} characters. Shorten it.")
        cells = rewrite(cells, beyond_ascii(cells), lambda cell: unicodedata.normalize("NFC", cell))
        return self._spread(pc.replace_substring(pc.replace_substring_regex(cells, r"\r\n?", "\n"), "\xa0", " "))

    def ids(self) -> pd.Series:
        """Return identifiers, which keep their case and leading zeros. `12.0` is `12`."""
        self.refuse(
            matches(self._present, r"\d([.,]\d+)?e\+\d+")[self._codes],
            "a spreadsheet has rounded this identifier. Export the column as text.",
        )
        return self._spread(pc.replace_substring_regex(self._present, r"^(\d+)[.,]0+$", r"\1"))

    def categories(self, missing: bool = True) -> pd.Series:
        """Return labels in lower case without a final period, and numbers in one spelling. A code gives its label.

        Without `missing`, only an empty cell is missing: as a laboratory code, `NA` is sodium.
        """
        if missing:
            return self._spread(self._categories)
        return self._spread(self._spelled(without(self.distinct.dictionary, EMPTY)))

    def answers(self, cure: str) -> np.ndarray:
        """Mark the cells that say yes. The others must say no or be missing."""
        labels = self.categories()
        self.refuse(labels.notna() & ~labels.isin(YES | NO), f"this value is neither yes nor no. {cure}")
        return labels.isin(YES).to_numpy(bool)

    @cached_property
    def distinct(self) -> pa.DictionaryArray:
        """The cells as text without padding. Each distinct one is then read only once."""
        values = self.values.dictionary_decode() if pa.types.is_dictionary(self.values.type) else self.values
        if pa.types.is_floating(values.type):
            distinct = values.cast(pa.float64()).fill_null(np.nan).dictionary_encode()
            spelled = np.asarray(distinct.dictionary).astype(values.type.to_pandas_dtype())
            cells = pa.array([spell(float(x)) if x.is_integer() else str(x) for x in spelled], STRING)
            cells = without(cells, pa.array(["nan"], STRING))
        else:
            try:
                distinct = values.cast(STRING).fill_null("").dictionary_encode()
            except pa.ArrowException:
                raise KmmError(
                    f"{self.origin.name}, column {self.name!r} holds {values.type}. Give one value in each cell."
                ) from None
            cells = pc.utf8_trim_whitespace(distinct.dictionary)
        return pa.DictionaryArray.from_arrays(distinct.indices, cells.fill_null(""))

    @cached_property
    def _codes(self) -> np.ndarray:
        """Each row's position among the distinct cells."""
        return np.asarray(self.distinct.indices)

    @cached_property
    def _frequencies(self) -> np.ndarray:
        """How many rows hold each distinct cell."""
        return np.bincount(self._codes, minlength=len(self.distinct.dictionary))

    @cached_property
    def _present(self) -> pa.Array:
        """The distinct cells, with null for those that mean missing."""
        return without(self.distinct.dictionary, MISSING)

    @cached_property
    def _categories(self) -> pa.Array:
        return self._spelled(without(self.distinct.dictionary, EMPTY), MISSING)

    def _spelled(self, distinct: pa.Array, gaps: pa.Array | None = None) -> pa.Array:
        """Return each distinct cell as a category. Labels among `gaps` are missing."""
        cells = self._labelled(distinct)
        if not self.value_labels and self._present.null_count < len(cells):
            self.origin.note(self.name, coded=bool(matches(self._present.drop_null(), r"-?\d+([.,]0+)?").all()))
        return one_spelling(cells if gaps is None else without(cells, gaps))

    def _spread(self, distinct: pa.Array) -> pd.Series:
        return distinct.take(self.distinct.indices).to_pandas(types_mapper=lambda _: TEXT)

    def _labelled(self, distinct: pa.Array) -> pa.Array:
        """Replace codes by their labels."""
        self._note_labels()
        return translate(distinct, self.value_labels) if self.value_labels else distinct

    def _note_labels(self) -> None:
        if labels := self.value_labels:
            common = one_spelling(self.distinct.dictionary.filter(self._frequencies >= FEW_PATIENTS)).to_pylist()
            shared = {code: label for code, label in labels.items() if code.casefold() in common}
            self.origin.note(self.name, value_labels=shared)


def without(cells: pa.Array, words: pa.Array) -> pa.Array:
    """Replace by null the cells that are among `words`, in any case."""
    return pc.if_else(pc.is_in(pc.ascii_lower(cells), words), _NULL, cells)


def one_spelling(cells: pa.Array) -> pa.Array:
    """Return the cells in lower case without a final period, and numbers without needless decimals."""
    cells = rewrite(cells, beyond_ascii(cells), lambda cell: unicodedata.normalize("NFKC", cell).casefold())
    cells = pc.replace_substring_regex(pc.ascii_lower(cells), r"\s+", " ")
    if pc.any(pc.ends_with(cells, ".")).as_py():  # merely compiling this pattern takes a millisecond
        cells = pc.replace_substring_regex(cells, r"(\pL)\.$", r"\1")
    decimals = matches(cells, r"-?(0|[1-9]\d*)([.,]\d+(e[+-]?\d+)?|e[+-]\d+)")
    return rewrite(cells, decimals, lambda cell: spell(float(cell.replace(",", "."))))


def translate(cells: pa.Array, replacements: Mapping[str, str]) -> pa.Array:
    """Replace the cells that are a key of `replacements`, in any spelling."""
    positions = pc.index_in(one_spelling(cells), one_spelling(pa.array(list(replacements), STRING)))
    return pc.coalesce(pa.array(list(replacements.values()), STRING).take(positions), cells)
