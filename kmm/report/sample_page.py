"""The page about one sample. Unlike a run's report, it holds patient data."""

from __future__ import annotations

import base64
import io
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from kmm.base.errors import KmmError
from kmm.base.writing import require_own, write_text
from kmm.report import wording
from kmm.report.publishing import templates

if TYPE_CHECKING:
    from pathlib import Path

    from PIL import Image

# An image has GRID cells each way, and is covered in overlapping windows of WINDOW cells each way.
GRID, WINDOW = 8, 2
_FIRST_LINE = "<!doctype html><!-- kmm explain: patient data -->"
_MOST_BARS = 15
# The page says so if no word or region has this share of the largest effect.
_SLIGHT = 0.1
_LEAST_SCALE = 1e-5  # so that rounding errors stay pale


class Notes(NamedTuple):
    """An input's notes, and the effects of its words.

    Attributes:
        pieces: Each note as what lies between its words and, at the odd places, the words.
        effects: A row for each case-folded word that was tried, and a column for each of the prediction's.
        untried: How many distinct words were taken out only in groups.
    """

    input: str
    pieces: Sequence[Sequence[str]]
    effects: pd.DataFrame
    untried: int


class Picture(NamedTuple):
    """An image, and the `effects` of its windows by the row and column of their first cell."""

    input: str
    title: str
    image: Image.Image
    effects: pd.DataFrame

    @property
    def places(self) -> list[str]:
        """Each window's centre, in words."""
        centres = (np.array(self.effects.index.tolist()) + WINDOW / 2) / GRID
        return [f"{self.title}, {down:.0%} down and {across:.0%} across" for down, across in centres]

    def cells(self, column: str) -> np.ndarray:
        """Return each cell's mean effect over the windows that cover it."""
        sums, counts = np.zeros((2, GRID, GRID))
        for (top, left), effect in self.effects[column].items():
            sums[top : top + WINDOW, left : left + WINDOW] += effect
            counts[top : top + WINDOW, left : left + WINDOW] += 1
        return sums / counts

    def address(self) -> str:
        """The image as a data URL, without the header of its file."""
        self.image.save(content := io.BytesIO(), "JPEG", quality=90, comment=b"")
        return f"data:image/jpeg;base64,{base64.b64encode(content.getvalue()).decode()}"


class Sample(NamedTuple):
    """All that the page shows.

    Attributes:
        predicted: The prediction, by column. The page opens on the `leading` one.
        absent: The inputs that the sample lacks.
        values: The newest row of each table.
        effects: The table of `kmm.explain`, with its `column`.
    """

    id: str
    model: str
    outcome: Mapping[str, Any]
    predicted: Mapping[str, float]
    leading: str
    flags: str
    simulated: bool
    absent: Sequence[str]
    values: Mapping[str, pd.Series]
    effects: pd.DataFrame
    notes: Sequence[Notes]
    pictures: Sequence[Picture]


def require_page(path: Path) -> None:
    """Refuse a path that is not for a page, or whose file is no earlier page of this kind."""
    if path.suffix.lower() not in (".html", ".htm"):
        raise KmmError(f"The page is HTML, so its name should end in .html, but is {path}.")
    require_own(path, _FIRST_LINE)


def write_sample_page(path: Path, sample: Sample) -> None:
    """Write one file that needs no other, for its owner's eyes alone."""
    sections = [_Section(sample, column) for column in sample.predicted]
    page = templates().get_template("sample.html").render(sample=sample, sections=sections, grid=GRID)
    write_text(path, f"{_FIRST_LINE}\n{wording.printable(page)}", private=True)


class _Section:
    """One column of the prediction, ready for the template. A `scale` is the effect of a full bar or darkest shade."""

    def __init__(self, sample: Sample, column: str) -> None:
        self.column, self._sample = column, sample
        self._effects = sample.effects[sample.effects["column"] == column]
        self._largest = self.scale(self._effects["effect"])
        self.predicted = wording.number(sample.predicted[column], _digits(self._largest))

    @staticmethod
    def scale(effects: Any) -> float:
        return max(float(np.abs(np.asarray(effects)).max(initial=0)), _LEAST_SCALE)

    @staticmethod
    def signed(effect: float, scale: float) -> str:
        return wording.number(round(effect, _digits(scale)), _digits(scale), signed=True)

    def is_slight(self, scale: float) -> bool:
        return scale < _SLIGHT * self._largest

    def inputs(self) -> list[dict[str, Any]]:
        rows = self._effects[(self._effects["level"] == "input") & ~self._effects["input"].isin(self._sample.absent)]
        return self._bars(_strongest(rows), self._largest)

    def parts(self) -> Iterator[tuple[str, str, list[dict[str, Any]], int]]:
        """Yield each input and level with its bars, and how many were left out. Variables have no order."""
        for (name, level), rows in self._effects[self._effects["level"] != "input"].groupby(["input", "level"]):
            if len(rows) > 1 or level in ("variable", "day"):
                shown = _strongest(rows)[:_MOST_BARS]
                shown = shown if level in ("variable", "summary") else shown.sort_index()
                yield name, level, self._bars(shown, self._largest), len(rows) - len(shown)

    def words(self, notes: Notes, scale: float) -> list[dict[str, Any]]:
        effects = notes.effects[self.column].loc[lambda effects: effects.round(_digits(scale)) != 0]
        rows = pd.DataFrame({"input": notes.input, "part": effects.index, "effect": effects.to_numpy()})
        return self._bars(_strongest(rows)[:_MOST_BARS], scale)

    def _bars(self, rows: pd.DataFrame, scale: float) -> list[dict[str, Any]]:
        return [
            {
                "part": row.part,
                "value": self._value(row.input, row.part),
                "effect": self.signed(row.effect, scale),
                "share": row.effect / scale,
            }
            for row in rows.itertuples()
        ]

    def _value(self, name: str, variable: str) -> str:
        value = self._sample.values.get(name, {}).get(variable, "")
        return "missing" if pd.isna(value) else f"{value:g}" if isinstance(value, float) else str(value)


def _strongest(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.sort_values("effect", key=np.abs, ascending=False, kind="stable")


def _digits(scale: float) -> int:
    """The decimals that give `scale` three figures."""
    return int(np.clip(2 - np.floor(np.log10(scale)), 0, 6))
