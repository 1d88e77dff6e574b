"""What one column holds, judged by its cells and then by its name."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
import pyarrow.compute as pc

from kmm.files.cells import MISSING, without
from kmm.files.column import Column
from kmm.runs.starter.images import IMAGE, ImageFolder
from kmm.runs.starter.vocabulary import CODED, IDENTIFIER, MEASURED, PATIENT, TIME, has, is_only

Use = Literal["number", "category", "text", "image", "split", "site", "id", "identifier", "unused"]

_MOST_CODES = 10
_MOST_NAMED_CODES = 100
_FEWEST_IDENTIFIERS = 20
_CELLS_READ = 2000
# Chinese, Japanese, Thai, Lao, Burmese and Khmer put no spaces between words.
_UNSPACED = "[\u3040-\u30ff\u3400-\u9fff\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff]"
_DATES = (
    "it holds dates. To use them, name the prediction time in data.time, and add this column to a table's columns "
    "and dates"
)


@dataclass(frozen=True, eq=False)
class Guess:
    """A column's use, and why. An `id` is an `identifier` that no two rows share.

    Attributes:
        numbers: The values of a column of numbers, even if they are codes, with NaN for what is missing.
        missing: The numbers that seem to stand for a missing value.
        pattern: Where an image lies, with `{}` for the cell.
    """

    use: Use
    why: str
    numbers: np.ndarray | None = None
    missing: tuple[float, ...] = ()
    pattern: str = "{}"

    def with_caution(self, caution: str) -> Self:
        return replace(self, why=f"{self.why}. CHECK: {caution}")


def guess(column: Column, images: ImageFolder) -> Guess:
    """Judge a column of a file that lies beside `images`. One that cannot be read raises a `KmmError`."""
    if column.kind == "dates":
        return Guess("unused", _DATES)
    guessed = _of_numbers(column, images) if column.kind == "numbers" else _of_labels(column, images)
    if guessed.use in ("id", "identifier"):
        column.ids()  # refuses what a spreadsheet has rounded
    return guessed


def _of_numbers(column: Column, images: ImageFolder) -> Guess:
    numbers = column.numbers()
    present = numbers[~np.isnan(numbers)]
    values = np.unique(present)
    if constant := _as_constant(len(values), len(present), len(numbers)):
        return constant
    whole = not (values % 1).any()
    if whole and len(values) > min(_MOST_NAMED_CODES, len(present) / 5) and (image := _as_image(column, images)):
        return image
    if whole and (why := _why_identifier(column.name, present, values)):
        return Guess("id" if len(values) == len(numbers) else "identifier", why, numbers)

    missing = tuple(column.suspected_missing_codes(numbers))
    numbers = np.where(np.isin(numbers, missing), np.nan, numbers)
    values, counts = np.unique(numbers[~np.isnan(numbers)], return_counts=True)
    if len(values) == 1:
        return Guess("category", "it has one value, or none", numbers, missing)
    if (values % 1).any():
        return Guess("number", "it has decimals", numbers, missing)
    use, why = _count_or_code(column.name, values, counts)
    return Guess(use, why, numbers, missing)


def _as_constant(distinct: int, present: int, rows: int) -> Guess | None:
    if distinct == 0:
        return Guess("unused", "it is empty")
    return Guess("unused", "it is the same in every row") if distinct == 1 and present == rows else None


def _why_identifier(name: str, present: np.ndarray, values: np.ndarray) -> str | None:
    """Say why whole numbers name rows or people, if they do."""
    many = len(values) > min(_MOST_NAMED_CODES, len(present) / 5)
    if (many and is_only(name, IDENTIFIER)) or (len(values) > 2 and is_only(name, PATIENT)):
        return "it is named as an identifier, and has many values"
    if len(values) < _FEWEST_IDENTIFIERS or values[0] < 0:
        return None
    if len(values) == len(present):
        # Of measurements that lie this close together, about so many would coincide.
        expected_ties = (0.5 / np.diff(values)).sum()
        if expected_ties > min(15, 0.4 * len(values)) or (np.diff(present) > 0).all():
            return "its whole numbers never repeat, as measurements would"
    same_length = len(f"{values[0]:.0f}") == len(f"{values[-1]:.0f}")
    if same_length and values[0] >= 1e5 and (values % 10 > 0).mean() > 0.5 and values[-1] < 1.5 * values[0]:
        return "its long numbers lie close together, as serial numbers do"
    return None


def _count_or_code(name: str, values: np.ndarray, counts: np.ndarray) -> tuple[Use, str]:
    """Tell whole numbers that measure from those that name classes. `counts` holds the rows at each value."""
    if values.tolist() == [0, 1]:
        return "number", "it is 0 or 1"
    few = len(values) <= min(_MOST_NAMED_CODES, max(_MOST_CODES, counts.sum() / 5))
    coded = is_only(name, CODED) and not has(name, TIME)
    if few and coded and (values[0] <= 1 or len(values) <= 2 * _MOST_CODES):
        return "category", "its few whole numbers are named as codes"
    if has(name, MEASURED):
        return "number", "it is named as a count or a measurement"
    if values[0] not in (0, 1) or values[-1] > 1.5 * len(values) + 1 or len(values) > 4 * _MOST_CODES:
        return "number", "its whole numbers do not run 1, 2, 3 as codes do"
    if len(values) > _MOST_CODES:
        if values[0] == 1 and _ragged(counts):
            return "category", "neighbouring values are far from equally common, as with codes"
        return "number", "it has many values, like a count or a scale"
    if values[0] == 0 and len(values) > 2 and not _ragged(counts) and counts[-1] < counts.max() / 2:
        return "number", "it starts at 0 and tails off, like a count"
    if len(values) > 5 and not _ragged(counts) and counts.min() < counts.max() / 3:
        return "number", "its values rise to one peak, like a scale"
    return "category", "its few whole numbers look like codes"


def _ragged(counts: np.ndarray) -> bool:
    """Whether some values are far rarer than others on both sides of them, beyond chance."""
    rim = np.minimum(np.maximum.accumulate(counts), np.maximum.accumulate(counts[::-1])[::-1])
    dips = (counts < 0.75 * rim) & (rim - counts > 3 * np.sqrt(rim + counts))
    return bool(dips.sum() >= max(1, len(counts) / 7))


def _of_labels(column: Column, images: ImageFolder) -> Guess:
    column.text()  # refuses a cell that is too long
    labels = column.categories()
    cells = labels.dropna()
    values = cells.unique()
    distinct = len(values)
    if constant := _as_constant(distinct, len(cells), len(labels)):
        return constant
    if len(cells) == len(labels) and {"train", "test"} <= set(values[:4]) <= {"train", "validation", "test"}:
        return Guess("split", "it divides the rows into training and test")
    if image := _as_image(column, images):
        return image

    some = Counter(cells.iloc[:: len(cells) // _CELLS_READ + 1].tolist())
    spaces = [cell.count(" ") + len(re.findall(_UNSPACED, cell)) / 2 for cell in some]
    length = np.average(spaces, weights=list(some.values())) + 1
    with_digit = sum(count for cell, count in some.items() if re.search("[0-9]", cell))
    many = distinct > min(_MOST_NAMED_CODES, len(cells) / 5)
    named = (many and is_only(column.name, IDENTIFIER)) or (distinct > 2 and is_only(column.name, PATIENT))
    # Only what has a digit can be an id, which is copied to the predictions. Anything else may be a name.
    serial = length < 2.5 and with_digit > 0.9 * some.total()
    unrepeated = distinct >= _FEWEST_IDENTIFIERS and distinct > 0.9 * len(cells)
    if (named and length < 5) or (serial and unrepeated and length < 1.5 and column.kind == "categories"):
        why = "it is named as an identifier, and has many values" if named else "its codes hardly ever repeat"
        return Guess("id" if serial and distinct == len(labels) else "identifier", why)
    if column.kind == "mostly numbers":
        plain = cells[cells.str.fullmatch(r"[-+\d.,]+")]
        if distinct > _MOST_CODES and (
            plain.nunique() > min(2 * _MOST_CODES, len(cells) / 5) or len(plain) < len(cells) / 2
        ):
            column.numbers()  # names the first cell that is not a number
        return Guess("category", f"it has {distinct} codes, not all of them numbers")
    wordy = length >= 12 or (length >= 5 and distinct > min(_MOST_NAMED_CODES, len(cells) / 10))
    if wordy or (length >= 2 and distinct > min(_MOST_NAMED_CODES, len(cells) / 2)):
        return Guess("text", f"free text of about {length:.0f} words")
    return Guess("category", f"it has {distinct:,} labels" if distinct > 1 else "it has one value, or none")


def _as_image(column: Column, images: ImageFolder) -> Guess | None:
    """Recognise paths of images, and names that lack only a folder or an extension."""
    distinct = pc.replace_substring(without(column.distinct.dictionary, MISSING).drop_null().unique(), "\\", "/")
    some = distinct[:100].to_pylist()
    has_extension = 2 * sum(bool(IMAGE.fullmatch(cell)) for cell in some) >= len(some)
    patterns = ["{}"] if has_extension else []
    if re.fullmatch(r"\w[\w.-]{0,150}", first := some[0]):
        patterns += images.patterns(first, has_extension)
    for pattern in patterns:
        if all(images.exists(pattern.replace("{}", cell)) for cell in distinct.to_pylist()):
            return Guess("image", "every cell names an image that is there", pattern=pattern)
    return Guess("unused", "it names images, but not all of them are there") if has_extension else None
